//! The controllers of replicas, daemons and disruption budgets.

use std::rc::Rc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_api::keys;
use tenon_inventory::Kind;

use crate::server::{Record, Server, text};

/// The name of the one DaemonSet.
pub const DAEMON: &str = "agent";

#[derive(Debug)]
pub struct Workload {
    pub name: String,
    pub replicas: usize,
    pub cpus: i64,
    pub grace_seconds: i64,
    pub do_not_disrupt: bool,
    /// Like a StatefulSet, it gives a new pod the name of the one that it replaces.
    pub reuses_names: bool,
    pub created: usize,
}

fn metadata(app: &str, owner_kind: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": owner_kind, "name": app, "uid": app, "controller": true});
    json!({"labels": {"app": app}, "ownerReferences": [owner]})
}

impl Workload {
    pub(super) fn scale(&mut self, server: &mut Server, now: Timestamp) {
        let is_active = |pod: &&Rc<Record>| pod.app() == self.name && !pod.is_deleting();
        let active: Vec<_> = server.all(Kind::Pod).filter(is_active).cloned().collect();
        active.iter().skip(self.replicas).for_each(|pod| server.delete(pod, None, now));
        if active.len() >= self.replicas {
            return;
        }
        let numbers = if self.reuses_names { 0..self.replicas } else { self.created..self.created + self.replicas };
        self.created = numbers.end;
        let names = numbers.map(|number| format!("{}-{number}", self.name));
        let free = names.filter(|name| server.get(Kind::Pod, name).is_none());
        for name in free.take(self.replicas - active.len()).collect::<Vec<_>>() {
            server.create(Kind::Pod, &name, &self.pod(), now);
        }
    }

    fn pod(&self) -> Value {
        let mut metadata = metadata(&self.name, if self.reuses_names { "StatefulSet" } else { "ReplicaSet" });
        if self.do_not_disrupt {
            metadata["annotations"] = json!({keys::DO_NOT_DISRUPT: "true"});
        }
        let container = json!({"name": "main", "resources": {"requests": {"cpu": self.cpus.to_string()}}});
        let spec = json!({"containers": [container], "terminationGracePeriodSeconds": self.grace_seconds});
        json!({"metadata": metadata, "spec": spec})
    }
}

pub fn daemon_set() -> Value {
    let spec = json!({"containers": [{"name": "main"}], "terminationGracePeriodSeconds": 2});
    json!({"spec": {"template": {"metadata": {"labels": {"app": DAEMON}}, "spec": spec}}})
}

/// A daemon tolerates a cordon, and no other taint that repels pods.
pub fn run_daemons(server: &mut Server, now: Timestamp) {
    let Some(daemons) = server.get(Kind::DaemonSet, DAEMON).cloned() else { return };
    let is_tolerated =
        |taint: &Value| taint["effect"] == "PreferNoSchedule" || taint["key"] == "node.kubernetes.io/unschedulable";
    for node in server.list(Kind::Node).iter().filter(|node| node.taints().iter().all(is_tolerated)) {
        let name = format!("{DAEMON}-{}", node.name());
        if server.get(Kind::Pod, &name).is_none() {
            let mut pod = json!({"metadata": metadata(DAEMON, "DaemonSet"), "spec": daemons.spec("template")["spec"]});
            pod["spec"]["nodeName"] = node.name().into();
            server.create(Kind::Pod, &name, &pod, now);
        }
    }
}

pub fn count_budgets(server: &mut Server) {
    for budget in server.list(Kind::PodDisruptionBudget) {
        let healthy = server.healthy_pods(text(&budget.spec("selector")["matchLabels"]["app"]));
        let desired = budget.spec("minAvailable").as_u64().unwrap_or(0);
        let status = json!({
            "observedGeneration": budget.metadata("generation"),
            "currentHealthy": healthy,
            "desiredHealthy": desired,
            "disruptionsAllowed": healthy.saturating_sub(desired),
        });
        if budget.json["status"] != status {
            server.edit(Kind::PodDisruptionBudget, budget.name(), &json!({"status": status}));
        }
    }
}

impl Server {
    pub(crate) fn healthy_pods(&self, app: &str) -> u64 {
        self.all(Kind::Pod).filter(|pod| pod.app() == app && pod.is_ready() && !pod.is_deleting()).count() as u64
    }
}
