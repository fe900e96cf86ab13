//! What Karpenter leaves behind when it stops.

use serde_json::json;
use tenon_api::keys;
use tenon_inventory::Kind;

use super::world::World;

#[test]
fn a_node_that_was_chosen_for_disruption_but_not_deleted_returns_to_service() {
    let mut world = World::new();
    let [node] = world.claims_for(["web"]);
    world.join(&node, json!({}));
    world.make_ready(&node);
    world.edit(Kind::Pod, "web", json!({"spec": {"nodeName": node}}));
    let mut conditions = world.get(Kind::NodeClaim, &node)["status"]["conditions"].as_array().unwrap().clone();
    let since = &conditions[0]["lastTransitionTime"];
    conditions
        .push(json!({"type": "DisruptionReason", "status": "True", "reason": "Empty", "lastTransitionTime": since}));
    let [ours, other] = [keys::DISRUPTED_TAINT, "other"].map(|key| json!({"key": key, "effect": "NoSchedule"}));

    world.edit(Kind::Node, &node, json!({"spec": {"taints": [ours, other]}}));
    world.edit(Kind::NodeClaim, &node, json!({"status": {"conditions": conditions}}));
    world.wait(1);

    assert_eq!(world.get(Kind::Node, &node)["spec"]["taints"], json!([other]));
    assert_eq!(world.reason(Kind::NodeClaim, &node, "DisruptionReason"), None);
    assert_eq!(world.reason(Kind::NodeClaim, &node, "Ready"), Some("Ready"));
}
