use serde_json::json;
use tenon_inventory::Kind;
use tenon_model::Resources;
use tenon_provider::Instance;

use super::world::World;
use crate::{ProviderCall, Reply, Request};

impl World {
    fn launch_like(&mut self, model: Instance) {
        self.sabotage = Box::new(move |_, request| {
            let Request::Provider(ProviderCall::Create(claim, _)) = request else { return None };
            let provider_id = format!("test://{}", claim.name).into();
            Some(Reply::Create(Ok(Instance { provider_id, ..model.clone() }.into())))
        });
    }

    fn fleet<const N: usize>(&mut self, pods: [&str; N]) -> [String; N] {
        let nodes = self.claims_for(pods);
        for (pod, node) in pods.iter().zip(&nodes) {
            self.join(node, json!({}));
            self.make_ready(node);
            let metadata = json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}});
            self.edit(Kind::Pod, pod, json!({"metadata": metadata, "spec": {"nodeName": node}}));
            self.edit(Kind::Node, node, json!({"metadata": {"labels": {"karpenter.sh/nodepool": "pool"}}}));
        }
        self.wait(60);
        nodes
    }

    /// The pool's weight and its limit on nodes, as the last plan saw them.
    fn health(&self) -> (i32, Option<i64>) {
        let pool = &self.snapshots.last().unwrap().pools[0];
        (pool.weight, pool.limits.entry("nodes"))
    }
}

#[test]
fn a_broken_node_is_replaced_after_its_toleration_whatever_runs_on_it() {
    let mut world = World::new();
    let [broken, _] = world.fleet(["a", "b"]);
    world.set_ready(&broken, "Unknown");
    world.wait(1799);
    assert!(world.get(Kind::NodeClaim, &broken)["metadata"]["deletionTimestamp"].is_null());
    world.wait(10);
    assert!(world.get(Kind::NodeClaim, &broken).is_null());
    assert_eq!(world.names(Kind::Pod), ["b"]);
}

#[test]
fn repair_is_held_while_over_a_fifth_of_the_pool_is_broken() {
    let mut world = World::new();
    let [first, second, ..] = world.fleet(["a", "b", "c", "d", "e"]);
    world.set_ready(&first, "Unknown");
    world.set_ready(&second, "Unknown");
    world.wait(3600);
    assert!(world.terminated().is_empty());
    assert!(world.events.iter().any(|event| event.reason.as_str() == "NodeRepairBlocked"));
    world.set_ready(&second, "True");
    world.wait(310);
    assert_eq!(world.terminated(), [format!("test://{first}")]);
}

#[test]
fn a_pool_whose_nodes_never_join_is_tried_last_and_then_probed_with_one_node() {
    let mut world = World::new();
    world.claims_for(["web"]);
    world.wait(903);
    assert_eq!(world.health(), (-1, None));
    world.delete(Kind::Pod, "web");
    world.names(Kind::NodeClaim).iter().for_each(|claim| world.delete(Kind::NodeClaim, claim));
    world.wait(600);
    world.restart(true);
    world.wait(2);
    let [probe] = world.claims_for(["a"]);
    assert_eq!(world.health(), (0, Some(1)));
    world.claims_for(["b"]);
    assert_eq!(world.health(), (-1, None));
    world.join(&probe, json!({}));
    world.make_ready(&probe);
    world.wait(15);
    world.restart(true);
    world.wait(2);
    world.claims_for(["c"]);
    assert_eq!(world.health(), (0, None));
}

#[test]
fn one_bad_machine_does_not_demote_its_pool() {
    let mut world = World::new();
    let [bad, good] = world.claims_for(["a", "b"]);
    world.join(&good, json!({}));
    world.wait(905);
    assert!(world.get(Kind::NodeClaim, &bad).is_null());
    assert_eq!(world.health(), (0, None));
}

#[test]
fn startup_taints_that_were_all_cleared_before_registration_stay_off() {
    let mut world = World::new();
    world.set_in_template(json!({"startupTaints": [{"key": "storage", "effect": "NoExecute"}]}));
    world.launch_like(Instance { boots_with_startup_taints: true, ..Instance::default() });
    let [node] = world.claims_for(["web"]);
    world.restart(true);
    world.join(&node, json!({}));
    assert_eq!(world.taints_of(&node), json!([]));
}

#[test]
fn a_claim_made_by_hand_gets_a_node_that_is_checked_against_the_promise() {
    let mut world = World::new();
    let capacity = Resources::from_quantities([("cpu", "10".parse().unwrap())]);
    world.launch_like(Instance { capacity, ..Instance::default() });
    let class = json!({"group": "test.io", "kind": "Class", "name": "class"});
    let spec = json!({"nodeClassRef": class, "requirements": [], "resources": {"requests": {"cpu": "1"}}});
    world.edit(Kind::NodeClaim, "mine", json!({"spec": spec}));
    world.wait(0);
    world.join("mine", json!({"status": {"capacity": {"cpu": "8"}}}));
    world.make_ready("mine");
    assert_eq!(world.reason(Kind::NodeClaim, "mine", "Ready"), Some("Ready"));
    assert_eq!(world.reason(Kind::NodeClaim, "mine", "ConsistentStateFound"), Some("ConsistencyCheckFailed"));
    world.edit(Kind::Node, "mine", json!({"status": {"capacity": {"cpu": "9"}}}));
    world.wait(0);
    assert_eq!(world.reason(Kind::NodeClaim, "mine", "ConsistentStateFound"), Some("ConsistentStateFound"));
    world.delete(Kind::NodeClaim, "mine");
    world.wait(6);
    assert_eq!(world.terminated(), ["test://mine"]);
}

#[test]
fn two_nodes_with_one_provider_id_are_reported_and_left_alone() {
    let mut world = World::new();
    let [claim] = world.claims_for(["web"]);
    world.edit(Kind::Node, "twin", json!({"spec": {"providerID": format!("test://{claim}")}}));
    world.join(&claim, json!({}));
    assert_eq!(world.reason(Kind::NodeClaim, &claim, "Registered"), Some("MultipleNodesFound"));
    assert_eq!(world.writes_to(Kind::Node), []);
}

#[test]
fn a_node_that_its_kubelet_creates_again_is_registered_again() {
    let mut world = World::new();
    let node = world.running_node();
    world.edit(Kind::Node, &node, json!({"metadata": {"finalizers": null}}));
    world.delete(Kind::Node, &node);
    world.join(&node, json!({}));
    assert_eq!(world.get(Kind::Node, &node)["spec"]["taints"], json!([]));
    assert_eq!(world.get(Kind::Node, &node)["metadata"]["finalizers"], json!(["karpenter.sh/termination"]));
    assert_eq!(world.get(Kind::Node, &node)["metadata"]["labels"]["karpenter.sh/initialized"], "true");
}

#[test]
fn pod_events_are_recorded_at_most_every_ten_seconds_and_not_for_daemons_or_a_restart() {
    let mut world = World::new();
    world.edit(Kind::NodePool, "pool", json!({"spec": {"disruption": {"consolidateAfter": "1h"}}}));
    let node = world.running_node();
    let recorded = |world: &World| world.get(Kind::NodeClaim, &node)["status"]["lastPodEventTime"].clone();
    let first = json!(world.now);
    world.wait(2);
    world.edit(Kind::Pod, "web", json!({"status": {"phase": "Succeeded"}}));
    world.wait(7);
    assert_eq!(recorded(&world), first);
    world.wait(1);
    assert_eq!(recorded(&world), json!(world.now));

    world.edit(Kind::Pod, "next", json!({"spec": {"nodeName": node}}));
    world.wait(60);
    let last = recorded(&world);
    let metadata = json!({"ownerReferences": [{"kind": "DaemonSet", "name": "agent", "controller": true}]});
    world.edit(Kind::Pod, "agent", json!({"metadata": metadata, "spec": {"nodeName": node}}));
    world.wait(60);
    world.restart(true);
    world.wait(60);
    assert_eq!(recorded(&world), last);
}

#[test]
fn pod_events_are_recorded_every_two_minutes_until_the_pool_counts_from_them() {
    let mut world = World::new();
    let node = world.running_node();
    let recorded = |world: &World| world.get(Kind::NodeClaim, &node)["status"]["lastPodEventTime"].clone();
    let first = json!(world.now);
    world.wait(2);
    world.edit(Kind::Pod, "second", json!({"spec": {"nodeName": node}}));
    world.wait(117);
    assert_eq!(recorded(&world), first);
    world.wait(1);
    assert_eq!(recorded(&world), json!(world.now));

    world.wait(30);
    world.edit(Kind::Pod, "third", json!({"spec": {"nodeName": node}}));
    world.wait(30);
    world.edit(Kind::NodePool, "pool", json!({"spec": {"disruption": {"consolidateAfter": "30s"}}}));
    world.wait(0);
    assert_eq!(recorded(&world), json!(world.now));
    assert_eq!(world.reason(Kind::NodeClaim, &node, "Consolidatable"), None);
}
