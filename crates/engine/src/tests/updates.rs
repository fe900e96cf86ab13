use serde_json::json;
use tenon_inventory::Kind;

use super::world::World;
use crate::{Output, ProviderCall, Reply, Request};

fn is_update(call: &ProviderCall) -> bool {
    matches!(call, ProviderCall::Update(..))
}

#[test]
fn an_instance_is_updated_once_its_node_has_registered_and_then_in_each_round() {
    let mut world = World::new();
    world.sabotage = Box::new(|_, request| {
        let is_asked = matches!(request, Request::Provider(call) if is_update(call));
        is_asked.then(|| Reply::Update(Ok([("test.io/tagged".into(), "true".into())].into())))
    });
    let [node] = world.claims_for(["a"]);
    world.edit(Kind::NodeClaim, &node, json!({"status": {"imageID": "image-1"}}));
    world.wait(400);
    assert_eq!(world.count_calls(is_update), 0);
    world.join(&node, json!({"status": {"nodeInfo": {"kubeletVersion": "v1.34.1"}, "capacity": {"cpu": "2"}}}));
    assert_eq!(world.get(Kind::NodeClaim, &node)["metadata"]["annotations"]["test.io/tagged"], "true");
    world.edit(Kind::Pod, "a", json!({"spec": {"nodeName": node}}));
    world.wait(60);
    world.requests.clear();
    world.wait(300);
    assert!(world.writes_to(Kind::NodeClaim).is_empty());
    let asked = world.requests.iter().filter_map(|(_, request)| match request {
        Request::Provider(ProviderCall::Update(claim, class) | ProviderCall::Drift(claim, class)) => {
            Some((claim, class))
        }
        _ => None,
    });
    assert_eq!(asked.clone().count(), 2);
    for (claim, class) in asked {
        let seen = claim.node.as_ref().unwrap();
        assert_eq!((claim.image_id.as_deref(), seen.kubelet_version.as_str()), (Some("image-1"), "v1.34.1"));
        assert_eq!((seen.capacity.get("cpu"), seen.labels["karpenter.sh/registered"].as_str()), (2000, "true"));
        assert!(!class.uid.is_empty() && class.status["conditions"].is_array());
    }
}

#[test]
fn updates_take_turns_and_one_that_hangs_delays_no_deletion() {
    let mut world = World::new();
    let nodes = world.claims_for(["a", "b", "c"]);
    nodes.iter().for_each(|node| world.join(node, json!({})));
    assert_eq!(world.count_calls(is_update), 1);
    world.now += jiff::SignedDuration::from_secs(1);
    let mut unanswered = 0;
    for output in world.engine.run(world.now) {
        match output {
            Output::Request(_, Request::Provider(call)) if is_update(&call) => unanswered += 1,
            other => world.carry_out(other),
        }
    }
    nodes.iter().for_each(|node| world.delete(Kind::NodeClaim, node));
    world.wait(30);
    assert!(nodes.iter().all(|node| world.get(Kind::NodeClaim, node).is_null()));
    assert_eq!((unanswered, world.count_calls(is_update)), (1, 1));
}
