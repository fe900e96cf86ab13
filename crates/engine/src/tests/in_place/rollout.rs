use serde_json::{Value, json};
use tenon_api::keys;
use tenon_inventory::Kind;

use super::{World, labelled, tainted, taints};
use crate::Reply;

const PODS: [&str; 3] = ["a", "b", "c"];

impl World {
    /// Three nodes with one pod each, of which one may be disrupted at a time.
    fn before_a_rollout() -> (Self, [String; 3]) {
        let mut world = Self::new();
        world.reviewer = Box::new(|_, _| Default::default());
        world.annotate_pool("tenon.sh/in-place", "true");
        world.edit_template(tainted(&["gpu:NoSchedule"]));
        world.edit(Kind::NodePool, "pool", json!({"spec": {"disruption": {"consolidateAfter": "1h"}}}));
        world.set_budgets(json!([{"nodes": "1"}]));
        world.wait(1);
        let nodes = world.claims_for(PODS);
        for (pod, node) in PODS.iter().zip(&nodes) {
            world.join(node, json!({}));
            world.make_ready(node);
            world.edit(Kind::Pod, pod, json!({"spec": {"nodeName": node}}));
        }
        world.wait(30);
        (world, nodes)
    }

    fn set_budgets(&mut self, budgets: Value) {
        self.edit(Kind::NodePool, "pool", json!({"spec": {"disruption": {"budgets": budgets}}}));
    }

    fn reached(&self, nodes: &[String; 3]) -> Vec<usize> {
        (0..3).filter(|index| self.taints_of(&nodes[*index]) == taints(&["gpu:NoExecute"])).collect()
    }
}

#[test]
fn a_node_uses_up_the_budget_until_its_pods_are_gone_even_across_a_restart() {
    let (mut world, nodes) = World::before_a_rollout();
    world.edit_template(tainted(&["gpu:NoExecute"]));
    world.edit_template(labelled(json!({"team": "b"})));
    let mut done = Vec::new();
    for count in 1..=3 {
        world.wait(30);
        world.restart(true);
        world.wait(30);
        let reached = world.reached(&nodes);
        assert_eq!(reached.len(), count);
        assert!(world.reviews.last().unwrap().1.pools["pool"].budgets.iter().all(|left| left.nodes == 0));
        for (index, node) in nodes.iter().enumerate() {
            assert_eq!(world.get(Kind::Node, node)["metadata"]["labels"]["team"], "b");
            assert_eq!(world.is_settled(node), reached.contains(&index));
            assert!(reached.contains(&index) || world.taints_of(node) == taints(&["gpu:NoSchedule"]));
        }
        let newest = reached.iter().find(|index| !done.contains(*index)).unwrap();
        world.delete(Kind::Pod, PODS[*newest]);
        done = reached;
    }
    world.wait(30);
    assert!(world.reviews.last().unwrap().1.pools["pool"].budgets.iter().all(|left| left.nodes == 1));
    world.assert_nothing_ever_drifted();
}

#[test]
fn a_rollout_waits_for_a_schedule_a_pause_and_protection() {
    let (mut world, nodes) = World::before_a_rollout();
    let protection = |value| json!({"metadata": {"annotations": {keys::DO_NOT_DISRUPT: value}}});
    world.edit(Kind::Node, &nodes[0], protection("true"));
    world.edit(Kind::Pod, "b", protection("true"));
    world.set_budgets(json!([{"nodes": "0", "reasons": ["Drifted"], "schedule": "0 0 * * *", "duration": "10m"}]));
    world.edit_template(tainted(&["gpu:NoExecute"]));
    world.wait(500);
    assert!(world.reached(&nodes).is_empty());
    world.wait(100);
    assert_eq!(world.reached(&nodes), [2]);

    world.annotate_pool("tenon.sh/pause-disruption", "true");
    world.edit(Kind::Node, &nodes[0], protection("false"));
    world.wait(60);
    assert_eq!(world.reached(&nodes), [2]);
    world.annotate_pool("tenon.sh/pause-disruption", "false");
    world.wait(10);
    assert_eq!(world.reached(&nodes), [0, 2]);
    world.assert_nothing_ever_drifted();
}

#[test]
fn only_a_toleration_without_a_time_limit_spares_the_budget() {
    for (seconds, reached) in [(None, 3), (Some(60), 1)] {
        let (mut world, nodes) = World::before_a_rollout();
        let tolerations = json!([{"key": "gpu", "operator": "Exists", "tolerationSeconds": seconds}]);
        PODS.iter().for_each(|pod| world.edit(Kind::Pod, pod, json!({"spec": {"tolerations": tolerations}})));
        world.edit_template(tainted(&["gpu:NoExecute"]));
        world.wait(2);
        assert_eq!(world.reached(&nodes).len(), reached);
    }
}

#[test]
fn a_patch_whose_outcome_is_unknown_counts_against_the_budget() {
    let (mut world, _) = World::before_a_rollout();
    let lost = || Reply::Write(Err(crate::ApiError { status: None, message: String::new() }));
    world.sabotage = Box::new(move |target, _| (target.kind == Kind::Node).then(lost));
    world.requests.clear();
    world.edit_template(tainted(&["gpu:NoExecute"]));
    world.wait(60);
    let writes = world.writes_to(Kind::Node);
    assert!(writes.len() > 1 && writes.iter().all(|(node, _)| *node == writes[0].0));
}
