//! Snapshots of small running fleets.

use serde_json::{Value, json};

use super::{Desk, pod, pool};

pub const HOUR_AGO: &str = "2026-01-31T08:00:00Z";
pub const MINUTE_AGO: &str = "2026-01-31T08:59:00Z";

pub fn condition(name: &str) -> Value {
    json!({"type": name, "status": "True", "reason": name, "message": "", "lastTransitionTime": HOUR_AGO})
}

/// One pool, whose budget allows everything.
pub struct Fleet(pub Vec<Value>);

impl Fleet {
    pub fn new() -> Self {
        let mut pool = pool(&["1", "2", "4", "8"]);
        pool["spec"]["disruption"] = json!({"consolidateAfter": "0s", "budgets": [{"nodes": "100%"}]});
        pool["status"] = json!({"conditions": [condition("Ready")]});
        Self(vec![pool])
    }

    /// Adds a Node, its claim `claim-NAME`, and a pod `NAME-0`, `NAME-1` and so on for each request of CPU.
    pub fn node(self, name: &str, cpus: u32, pods: &[&str]) -> Self {
        self.node_as("on-demand", name, cpus, pods)
    }

    pub fn node_as(mut self, capacity_type: &str, name: &str, cpus: u32, pods: &[&str]) -> Self {
        let labels = json!({
            "karpenter.sh/nodepool": "default", "karpenter.sh/capacity-type": capacity_type,
            "karpenter.sh/registered": "true", "karpenter.sh/initialized": "true",
            "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "topology.kubernetes.io/zone": "test-zone-a",
            "karpenter.kwok.sh/instance-cpu": cpus.to_string(),
            "node.kubernetes.io/instance-type": format!("c-{cpus}x-amd64-linux"),
        });
        let metadata = |name: &str| json!({"name": name, "labels": labels, "creationTimestamp": HOUR_AGO});
        let (id, class) = (format!("kwok://{name}"), &self.0[0]["spec"]["template"]["spec"]["nodeClassRef"]);
        let conditions = ["Launched", "Registered", "Initialized", "Ready"].map(condition);
        self.0.push(json!({
            "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata(&format!("claim-{name}")),
            "spec": {"nodeClassRef": class, "requirements": [], "expireAfter": "720h"},
            "status": {"providerID": id, "nodeName": name, "conditions": conditions},
        }));
        let size = json!({"cpu": format!("{}m", cpus * 1000 - 100), "memory": format!("{}Gi", 2 * cpus), "pods": "16"});
        self.0.push(json!({
            "apiVersion": "v1", "kind": "Node", "metadata": metadata(name), "spec": {"providerID": id},
            "status": {"capacity": size, "conditions": [condition("Ready")]},
        }));
        for (index, cpu) in pods.iter().enumerate() {
            let mut pod = pod(&format!("{name}-{index}"), cpu);
            (pod["metadata"]["namespace"], pod["metadata"]["labels"]) = (json!("default"), json!({"app": name}));
            let owner = json!({"kind": "ReplicaSet", "name": pod["metadata"]["name"], "controller": true});
            pod["metadata"]["ownerReferences"] = json!([owner]);
            pod["spec"]["nodeName"] = json!(name);
            pod["status"] = json!({"phase": "Running", "startTime": HOUR_AGO});
            self.0.push(pod);
        }
        self
    }

    /// Sets a field of the object with this name. The path's parts are separated by spaces.
    pub fn set(mut self, name: &str, path: &str, value: impl Into<Value>) -> Self {
        let object = self.0.iter_mut().find(|object| object["metadata"]["name"] == name).unwrap();
        *path.split(' ').fold(object, |parent, key| &mut parent[key]) = value.into();
        self
    }

    pub fn pod_budget(mut self, name: &str, app: &str, allowed: u32) -> Self {
        self.0.push(json!({
            "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"namespace": "default", "name": name},
            "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}},
            "status": {"disruptionsAllowed": allowed},
        }));
        self
    }

    pub fn pending(mut self, name: &str, cpu: &str) -> Self {
        let mut pod = pod(name, cpu);
        let refused = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        pod["metadata"]["namespace"] = json!("default");
        pod["status"] = json!({"phase": "Pending", "conditions": [refused]});
        self.0.push(pod);
        self
    }

    /// A desk whose `cluster.json` is this fleet.
    pub fn desk(&self) -> Desk {
        let start = json!({"apiVersion": "tenon.sh/v1", "kind": "Snapshot", "takenAt": "2026-01-31T09:00:00Z"});
        let end = json!({"apiVersion": "tenon.sh/v1", "kind": "SnapshotEnd"});
        let (desk, items) = (Desk::new(), [&[start], &self.0[..], &[end]].concat());
        desk.write("cluster.json", json!({"apiVersion": "v1", "kind": "List", "items": items}));
        desk
    }

    /// The output, with each run of white space as one space.
    pub fn run(&self, args: &str) -> String {
        let text = self.desk().exits(0, &format!("{args} -f cluster.json"));
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}
