//! What the planner is told about a pod's owner and budget.

use serde_json::json;
use tenon_inventory::Kind;

use crate::support::*;

#[test]
fn only_the_replicas_of_a_service_have_an_owner() {
    for (kind, is_service) in [("ReplicaSet", true), ("StatefulSet", true), ("CloneSet", true), ("Job", false)] {
        let pod = snapshot([with(pending("web-0", json!({})), owned_by(kind, "web"))]).pending.remove(0);
        assert_eq!(pod.owner.map(|owner| owner.to_string()), is_service.then(|| format!("{kind} web")));
    }
}

#[test]
fn a_pod_that_must_share_a_node_knows_its_budget() {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {}});
    let spec = json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    let budget = json!({"spec": {"selector": {}}, "status": {"disruptionsAllowed": 2}});
    let pod = snapshot([pending("web-0", spec), named(Kind::PodDisruptionBudget, "web", budget)]).pending.remove(0);
    assert_eq!(pod.budget.map(|budget| (budget.name.name.to_string(), budget.allowed)), Some(("web".to_owned(), 2)));
}
