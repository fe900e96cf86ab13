//! What an edit in place would do to a running node.

use serde_json::{Value, json};

use super::{folder, parsed, plan_in, stdout};

fn pool(spec: Value) -> Value {
    let mut pool = crate::run::pool("default");
    pool["metadata"]["annotations"] = json!({"tenon.sh/in-place": "true"});
    pool["spec"]["template"]["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
    pool
}

/// A node as Karpenter leaves it, from a template with a label that the edit drops.
fn cluster() -> String {
    let mut old = pool(json!({}));
    old["spec"]["template"]["metadata"] = json!({"labels": {"k8s.example/team": "a"}});
    let hash = serde_json::from_value::<tenon_api::NodePool>(old.clone()).unwrap().hash();
    let labels = json!({
        "karpenter.sh/nodepool": "default", "karpenter.sh/initialized": "true", "k8s.example/team": "a",
        "kubernetes.io/os": "linux", "karpenter.kwok.sh/instance-cpu": "2",
    });
    let annotations = json!({"karpenter.sh/nodepool-hash": hash, "karpenter.sh/nodepool-hash-version": "v3"});
    let metadata = json!({"name": "one", "labels": labels, "annotations": annotations});
    let claim = json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata,
        "spec": old["spec"]["template"]["spec"], "status": {"providerID": "kwok://one"},
    });
    let node = json!({
        "apiVersion": "v1", "kind": "Node", "metadata": metadata,
        "spec": {"providerID": "kwok://one"}, "status": {"capacity": {"cpu": "2", "pods": "10"}},
    });
    let pod = |name: &str, tolerations: Value| {
        let spec = json!({"nodeName": "one", "containers": [{"name": "main"}], "tolerations": tolerations});
        let owners = json!([{"kind": "ReplicaSet", "name": name, "controller": true}]);
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "ownerReferences": owners}, "spec": spec})
    };
    let pods = [pod("stays", json!([{"key": "gpu", "operator": "Exists"}])), pod("goes", json!([]))];
    [old, claim, node].iter().chain(&pods).map(|object| format!("---\n{object}\n")).collect()
}

#[test]
fn a_new_no_execute_taint_lists_its_pods_and_replaces_no_node() {
    let edit = pool(json!({"taints": [{"key": "gpu", "effect": "NoExecute"}]})).to_string();
    let folder = folder(&[("cluster.yaml", cluster().as_bytes()), ("edit.yaml", edit.as_bytes())]);
    let plan = |more: &[&str]| plan_in(&folder, &[&["-f", "cluster.yaml", "--with", "edit.yaml"], more].concat());

    let json = parsed(&plan(&["-o", "json"]));
    let eviction = json!({"node": "one", "taints": ["gpu:NoExecute"], "pods": ["default/goes"], "protected": false});
    assert_eq!((&json["evict"], &json["remove"]), (&json!([eviction]), &json!([])));
    assert!(stdout(&plan(&[])).contains("one (gpu:NoExecute): default/goes"));
    assert!(stdout(&plan(&["-o", "html"])).contains("<b>one</b> (gpu:NoExecute): default/goes"));
    assert_eq!(parsed(&plan(&["-o", "json", "--feature-gates", "TaintPropagation=false"]))["evict"], json!([]));
}
