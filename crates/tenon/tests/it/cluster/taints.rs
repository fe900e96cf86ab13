//! `tenon explain node/NAME` on where taints came from.

use serde_json::{Value, json};

use super::{assert_says, fleet::Fleet};

fn taints(keys: &[&str]) -> Value {
    keys.iter().map(|key| json!({"key": key, "effect": "NoSchedule"})).collect()
}

#[test]
fn a_pool_s_node_names_the_giver_of_each_taint() {
    let on_node = ["own", "cni", "dropped", "typed", "new", "listed", "node.kubernetes.io/disk-pressure", "other"];
    let effective = json!({
        "pool": {"taints": taints(&["own", "dropped"]), "startupTaints": taints(&["cni"])},
        "instanceType": {"taints": taints(&["typed"])},
    });
    let fleet = Fleet::new()
        .node("a", 2, &["1"])
        .set("default", "spec template spec taints", taints(&["own", "new", "listed"]))
        .set("default", "spec template spec startupTaints", taints(&["cni"]))
        .set("claim-a", "metadata annotations internal.tenon.sh/effective", effective.to_string())
        .set("a", "spec taints", taints(&on_node))
        .set("a", "metadata annotations internal.tenon.sh/pool-taints", "new:NoSchedule,own:NoSchedule");
    let parts = [
        "Taints: own:NoSchedule, from NodePool default cni:NoSchedule, from NodePool default, as a startup taint",
        "dropped:NoSchedule, from NodeClaim claim-a",
        "typed:NoSchedule, from instance type c-2x-amd64-linux",
        "new:NoSchedule, from its NodePool or instance type",
        "listed:NoSchedule, from someone else",
        "disk-pressure:NoSchedule, from Kubernetes",
        "other:NoSchedule, from someone else",
    ];
    assert_says(&fleet.run("explain node/a"), &parts);

    let plain = || Fleet::new().node("a", 2, &[]);
    assert!(!plain().run("explain node/a").contains("Taints"));
    let by_spec = plain().set("claim-a", "spec taints", taints(&["own"])).set("a", "spec taints", taints(&["own"]));
    assert_says(&by_spec.run("explain node/a"), &["own:NoSchedule, from NodeClaim claim-a"]);
}

#[test]
fn a_node_without_a_pool_names_cluster_api_s_objects() {
    let explain = |sources: &str| {
        let annotations = json!({
            "internal.tenon.sh/taint-sources": sources, "internal.tenon.sh/machine-taints": "gpu:NoSchedule",
            "cluster.x-k8s.io/taints-from-machine": "field:NoSchedule",
        });
        let (metadata, on_node) =
            (json!({"name": "a", "annotations": annotations}), ["gpu", "field", "tenon.sh/uninitialized"]);
        let node =
            json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"taints": taints(&on_node)}});
        Fleet(vec![node]).run("explain node/a")
    };
    let text = explain(r#"{"gpu:NoSchedule": "ClusterClass fleet/base\u001b", "gone:NoSchedule": "Machine fleet/a"}"#);
    assert_says(&text, &["(Unmanaged)", "gpu:NoSchedule, from ClusterClass fleet/base\\u{1b}"]);
    assert_says(&text, &["field:NoSchedule, from its Machine, through Cluster API", "until tenon propagate sets"]);
    assert!(!text.contains("gone"), "{text}");
    assert_says(&explain("{damaged"), &["gpu:NoSchedule, from its Machine, through tenon propagate"]);
}
