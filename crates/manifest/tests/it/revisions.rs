//! Pods made from a workload carry a revision label, as they would in a cluster.

use serde_json::{Value, json};
use tenon_model::{Pod, keys};

use super::snapshot;

const KINDS: [(&str, &str); 2] = [("Deployment", "pod-template-hash"), ("StatefulSet", "controller-revision-hash")];

/// Its pods keep away from those of their own revision.
fn workload(kind: &str, label: &str, name: &str, replicas: u32) -> Value {
    let selector = json!({"matchLabels": {"app": "web"}});
    let term = json!({"topologyKey": keys::HOSTNAME, "labelSelector": selector, "matchLabelKeys": [label]});
    let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{}], "affinity": affinity}});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name},
           "spec": {"replicas": replicas, "selector": selector, "template": template}})
}

/// The pending pods that the named one keeps away from.
fn avoided_by(name: &str, objects: Value) -> Vec<String> {
    let pending = snapshot(&objects.to_string()).unwrap().pending;
    let selector = &pending.iter().find(|pod| pod.name.name == name).unwrap().spec.anti_affinity[0].selector;
    let is_picked = |pod: &&Pod| selector.matches(&pod.name.namespace, &pod.labels);
    let mut names: Vec<_> = pending.iter().filter(is_picked).map(|pod| pod.name.name.to_string()).collect();
    names.sort();
    names
}

#[test]
fn workloads_with_the_same_labels_are_different_revisions() {
    for (kind, label) in KINDS {
        let both = json!([workload(kind, label, "stable", 2), workload(kind, label, "canary", 1)]);
        assert_eq!(avoided_by("stable-0", both), ["stable-0", "stable-1"]);
    }
}

#[test]
fn missing_pods_join_the_revision_of_the_newest_pod() {
    for (kind, label) in KINDS {
        let pod = |name: &str, revision: &str, created: &str| {
            let owner = match kind {
                "Deployment" => json!({"kind": "ReplicaSet", "name": format!("web-{revision}")}),
                _ => json!({"kind": kind, "name": "web"}),
            };
            json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{}]}, "metadata": {"name": name,
                   "labels": {"app": "web", label: revision}, "creationTimestamp": created, "ownerReferences": [owner]}})
        };
        let (old, new) = (pod("web-1", "zzz", "2026-01-01T00:00:00Z"), pod("web-2", "aaa", "2026-01-02T00:00:00Z"));
        assert_eq!(avoided_by("web-0", json!([workload(kind, label, "web", 3), old, new])), ["web-0", "web-2"]);
    }
}
