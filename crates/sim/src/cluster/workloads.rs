//! The controllers of replicas and disruption budgets.

use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tenon_api::keys;
use tenon_inventory::Kind;

use crate::{
    clock::{Timer, seconds},
    server::{Record, Server, text},
};

/// A flapping pod is unready for the first seconds of each period.
const FLAP_PERIOD_SECONDS: i64 = 30;
const FLAP_UNREADY: SignedDuration = seconds(5);

#[derive(Debug, Default)]
pub struct Workload {
    pub name: String,
    pub replicas: usize,
    pub cpus: i64,
    pub grace_seconds: i64,
    pub do_not_disrupt: bool,
    /// Like a StatefulSet, it gives a new pod the name of the one that it replaces.
    pub reuses_names: bool,
    pub ready_after: SignedDuration,
    /// Its first pod's readiness flaps until then.
    pub flaps_until: Timestamp,
    /// The PersistentVolumeClaim that its pod mounts.
    pub claim: Option<&'static str>,
    pub created: usize,
}

pub(super) fn metadata(app: &str, owner_kind: &str) -> Value {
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

    pub(super) fn passes_probe(&self, server: &Server, pod: &Record, started: Timestamp, timer: &mut Timer) -> bool {
        if !timer.has_come(started + self.ready_after) {
            return false;
        }
        let first = server.all(Kind::Pod).find(|other| other.app() == self.name && !other.is_deleting());
        if timer.now >= self.flaps_until || first.is_none_or(|first| first.name() != pod.name()) {
            return true;
        }
        let period = Timestamp::constant(timer.now.as_second() / FLAP_PERIOD_SECONDS * FLAP_PERIOD_SECONDS, 0);
        timer.has_come(period + FLAP_UNREADY) && !timer.has_come(period + seconds(FLAP_PERIOD_SECONDS))
    }

    pub fn pod(&self) -> Value {
        let mut metadata = metadata(&self.name, if self.reuses_names { "StatefulSet" } else { "ReplicaSet" });
        if self.do_not_disrupt {
            metadata["annotations"] = json!({keys::DO_NOT_DISRUPT: "true"});
        }
        let container = json!({"name": "main", "resources": {"requests": {"cpu": self.cpus.to_string()}}});
        let mut spec = json!({"containers": [container], "terminationGracePeriodSeconds": self.grace_seconds});
        if let Some(claim) = self.claim {
            spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
        }
        json!({"metadata": metadata, "spec": spec})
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
