//! Kubelets, and the controllers that look after Nodes.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tenon_api::{ResourceList, keys};
use tenon_inventory::Kind;

use super::{Cluster, LATE_LABEL, Workload};
use crate::{
    clock::{Timer, seconds, stamp},
    cloud::{Cloud, Machine},
    scenario::STARTUP_TAINT,
    server::{Record, Server, text},
};

/// kube-controller-manager's wait for a heartbeat.
const SILENCE: SignedDuration = seconds(50);

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
pub const CORDON: &str = "node.kubernetes.io/unschedulable";

pub fn run(server: &mut Server, machine: &mut Machine, cluster: &Cluster, timer: &mut Timer) {
    let Some(joins) = machine.joins else { return };
    if !machine.has_joined && machine.stopped.is_none() && timer.has_come(joins) {
        machine.has_joined = true;
        server.create(Kind::Node, &machine.name, &node_of(machine, cluster.withheld_millicores, timer.now), timer.now);
    }
    let Some(node) = server.get(Kind::Node, &machine.name).cloned() else { return };
    let readiness = match machine.stopped {
        Some(stopped) if timer.has_come(stopped + SILENCE) => "Unknown",
        None if machine.boot.ready.is_some_and(|delay| timer.has_come(joins + delay)) => "True",
        _ => node.condition("Ready"),
    };
    if readiness != node.condition("Ready") {
        server.edit(Kind::Node, node.name(), &json!({"status": {"conditions": [ready(readiness, timer.now)]}}));
    } else if readiness == "Unknown" && !node.is_deleting() && (cluster.deletes_dead_nodes || !node.has_finalizers()) {
        server.delete(&node, None, timer.now);
    } else {
        let has_started =
            machine.stopped.is_none() && machine.boot.started.is_some_and(|delay| timer.has_come(joins + delay));
        update_taints(server, &node, has_started);
    }
}

fn ready(status: &str, now: Timestamp) -> Value {
    json!({"type": "Ready", "status": status, "lastTransitionTime": stamp(now)})
}

fn node_of(machine: &Machine, withheld_millicores: i64, now: Timestamp) -> Value {
    let instance = &machine.instance;
    let mut labels = instance.labels.clone();
    labels.insert(keys::HOSTNAME.into(), machine.name.as_str().into());
    labels.insert(LATE_LABEL.into(), "true".into());
    let mut allocatable = instance.allocatable.clone();
    allocatable.set(keys::CPU, allocatable.get(keys::CPU) - withheld_millicores);
    let taints = machine.taints.iter().cloned().chain([json!({"key": NOT_READY, "effect": "NoSchedule"})]);
    json!({
        "metadata": {"labels": labels},
        "spec": {"providerID": instance.provider_id, "taints": taints.collect::<Vec<_>>()},
        "status": {
            "capacity": ResourceList::from(&instance.capacity),
            "allocatable": ResourceList::from(&allocatable),
            "conditions": [ready("False", now)],
        },
    })
}

/// Mirrors the Node's state in taints, and lifts the startup taint.
fn update_taints(server: &mut Server, node: &Record, has_started: bool) {
    let has = |key: &str| node.taints().iter().any(|taint| taint["key"] == key);
    let wanted = [
        (NOT_READY, node.condition("Ready") == "False"),
        (UNREACHABLE, node.condition("Ready") == "Unknown"),
        (CORDON, node.spec("unschedulable") == true),
        (STARTUP_TAINT, !has_started && has(STARTUP_TAINT)),
    ];
    if wanted.iter().any(|(key, is_wanted)| has(key) != *is_wanted) {
        let others = node.taints().iter().filter(|taint| wanted.iter().all(|(key, _)| taint["key"] != *key)).cloned();
        let own = wanted.iter().filter(|(_, is_wanted)| *is_wanted);
        let taints: Vec<_> = others.chain(own.map(|(key, _)| json!({"key": key, "effect": "NoSchedule"}))).collect();
        server.edit(Kind::Node, node.name(), &json!({"spec": {"taints": taints}}));
    }
}

/// A live kubelet starts its pods at once, and lets a deleted one use all its grace.
pub fn run_pods(server: &mut Server, cloud: &Cloud, workloads: &[Workload], timer: &mut Timer) {
    for pod in server.list(Kind::Pod) {
        let Some(node) = server.get(Kind::Node, pod.node()) else { continue };
        let is_alive = cloud.machine(text(node.spec("providerID"))).is_some_and(|machine| machine.stopped.is_none());
        if !is_alive {
            if pod.is_ready() && !node.is_ready() {
                server.edit(Kind::Pod, pod.name(), &json!({"status": {"conditions": [ready("False", timer.now)]}}));
            }
        } else if let Some(end) = pod.deletion() {
            if timer.has_come(end) {
                server.delete(&pod, Some(0), timer.now);
            }
        } else {
            let started = text(pod.status("startTime")).parse().unwrap_or(timer.now);
            let workload = workloads.iter().find(|workload| workload.name == pod.app());
            let is_ready = workload.is_none_or(|workload| workload.passes_probe(server, &pod, started, timer));
            let readiness = if is_ready { "True" } else { "False" };
            if readiness != pod.condition("Ready") {
                let conditions = [ready(readiness, timer.now)];
                let status = json!({"phase": "Running", "startTime": stamp(started), "conditions": conditions});
                server.edit(Kind::Pod, pod.name(), &json!({"status": status}));
            }
        }
    }
}
