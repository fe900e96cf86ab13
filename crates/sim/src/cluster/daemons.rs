//! The DaemonSet controller.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_inventory::Kind;

use super::{nodes::CORDON, workloads::metadata};
use crate::server::{Record, Server};

/// A DaemonSet that asks for nothing.
pub const DAEMON: &str = "agent";
/// A DaemonSet that asks for CPU, and selects [`LATE_LABEL`].
pub const LATE_DAEMON: &str = "late";
/// Every Node joins with it, but no pool or catalog has it.
pub const LATE_LABEL: &str = "example.com/joined";

pub fn daemon_set(name: &str) -> Value {
    let mut spec = json!({"containers": [{"name": "main"}], "terminationGracePeriodSeconds": 2});
    if name == LATE_DAEMON {
        spec["nodeSelector"] = json!({LATE_LABEL: "true"});
        spec["containers"][0]["resources"] = json!({"requests": {"cpu": "600m"}});
    }
    json!({"spec": {"template": {"metadata": {"labels": {"app": name}}, "spec": spec}}})
}

/// A daemon tolerates a cordon, and no other taint that repels pods.
pub fn are_tolerated(node: &Record) -> bool {
    node.taints().iter().all(|taint| taint["effect"] == "PreferNoSchedule" || taint["key"] == CORDON)
}

/// The node that a daemon's pod is for.
pub fn node_of(pod: &Record) -> Option<&str> {
    let required = &pod.spec("affinity")["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0].as_str()
}

pub fn run(server: &mut Server, now: Timestamp) {
    for daemons in server.list(Kind::DaemonSet) {
        for node in server.list(Kind::Node).iter().filter(|node| are_tolerated(node)) {
            let name = format!("{}-{}", daemons.name(), node.name());
            if server.get(Kind::Pod, &name).is_none() {
                server.create(Kind::Pod, &name, &pod(&daemons, node), now);
            }
        }
    }
    for pod in server.list(Kind::Pod).iter().filter(|pod| pod.node().is_empty()) {
        if node_of(pod).is_some_and(|node| server.get(Kind::Node, node).is_none()) {
            server.delete(pod, None, now);
        }
    }
}

fn pod(daemons: &Record, node: &Record) -> Value {
    let mut spec = daemons.spec("template")["spec"].clone();
    let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node.name()]}]});
    let required = json!({"nodeSelectorTerms": [term]});
    spec["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
    json!({"metadata": metadata(daemons.name(), "DaemonSet"), "spec": spec})
}
