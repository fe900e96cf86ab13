use serde_json::{Value, json};
use tenon_inventory::{HELD, HELD_UNTIL, HOLD_TAINT, Kind};

use super::world::World;
use crate::{Reply, Request, Write};

const NOT_READY: &str = "node.kubernetes.io/not-ready";

#[derive(Debug, PartialEq)]
enum State {
    Open,
    Tainted,
    CordonedByTenon,
    CordonedBySomeoneElse,
}

impl World {
    fn state(&self, node: &str) -> State {
        let node = self.get(Kind::Node, node);
        let has = |key: &str| node["metadata"]["annotations"][key].is_string();
        let is_tainted = node["spec"]["taints"].to_string().contains(HOLD_TAINT);
        match (is_tainted, has(HELD_UNTIL), node["spec"]["unschedulable"] == true, has(HELD)) {
            (false, false, false, false) => State::Open,
            (true, true, false, false) => State::Tainted,
            (false, false, true, true) => State::CordonedByTenon,
            (false, false, true, false) => State::CordonedBySomeoneElse,
            _ => panic!("{node}"),
        }
    }

    /// Without the hold's.
    pub fn taints_of(&self, node: &str) -> Value {
        let mut taints = self.get(Kind::Node, node)["spec"]["taints"].clone();
        if let Some(taints) = taints.as_array_mut() {
            taints.retain(|taint| taint["key"] != HOLD_TAINT);
        }
        taints
    }

    fn add_daemon_set(&mut self, name: &str, tolerations: Value) {
        self.edit(Kind::DaemonSet, name, json!({"spec": {"template": {"spec": {"tolerations": tolerations}}}}));
    }

    fn bind_daemon(&mut self, name: &str, node: &str) {
        let metadata = json!({"ownerReferences": [{"kind": "DaemonSet", "name": name, "controller": true}]});
        self.edit(Kind::Pod, &format!("{name}-x"), json!({"metadata": metadata, "spec": {"nodeName": node}}));
        self.wait(0);
    }

    /// It is registered for the pod `web`, and not Ready.
    fn booting_node(&mut self) -> String {
        let [node] = self.claims_for(["web"]);
        self.join(&node, json!({}));
        node
    }

    fn is_nominated_for(&self, pod: &str, node: &str) -> bool {
        self.get(Kind::Pod, pod)["status"]["nominatedNodeName"] == node
    }

    fn refuse_node_patches(&mut self, is_refused: fn(&Value) -> bool) {
        self.sabotage = Box::new(move |target, request| match request {
            Request::Write(_, Write::Patch(patch)) if target.kind == Kind::Node && is_refused(patch) => {
                Some(Reply::Write(Err(crate::ApiError { status: Some(422), message: "the policy says no".into() })))
            }
            _ => None,
        });
    }

    fn has_warned(&self, reason: &str) -> bool {
        self.events.iter().any(|event| event.reason.as_str() == reason && event.message.contains("the policy says no"))
    }
}

fn tolerating(key: &str) -> Value {
    json!([{"key": key, "operator": "Exists"}])
}

#[test]
fn a_cordon_on_a_held_node_stands() {
    let mut world = World::new();
    world.add_daemon_set("logs", json!([]));
    let node = world.booting_node();
    world.edit(Kind::Node, &node, json!({"spec": {"unschedulable": true}}));
    world.make_ready(&node);
    assert!(!world.is_nominated_for("web", &node));
    world.wait(600);
    assert_eq!(world.state(&node), State::CordonedBySomeoneElse);
}

#[test]
fn a_node_is_cordoned_only_while_a_daemon_needs_it() {
    let mut world = World::new();
    world.add_daemon_set("proxy", json!([{"operator": "Exists"}]));
    world.add_daemon_set("logs", json!([]));
    let node = world.booting_node();
    assert_eq!(world.state(&node), State::Tainted);

    world.add_daemon_set("network", tolerating(NOT_READY));
    world.wait(25);
    assert_eq!(world.state(&node), State::CordonedByTenon);
    world.bind_daemon("network", &node);
    assert_eq!(world.state(&node), State::Tainted);

    world.make_ready(&node);
    assert_eq!(world.state(&node), State::CordonedByTenon);
    world.bind_daemon("logs", &node);
    assert_eq!(world.state(&node), State::Tainted);
    world.bind_daemon("proxy", &node);
    assert_eq!(world.state(&node), State::Open);
    assert!(world.is_nominated_for("web", &node));
}

#[test]
fn a_node_that_version_1_0_cordoned_is_steered_to_and_opened() {
    let mut world = World::new();
    let node = world.booting_node();
    let annotations = json!({HELD_UNTIL: null, "internal.tenon.sh/held": "2030-01-01T00:03:00Z"});
    let spec =
        json!({"unschedulable": true, "taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]});
    world.edit(Kind::Node, &node, json!({"metadata": {"annotations": annotations}, "spec": spec}));
    world.restart(true);
    world.wait(20);
    world.make_ready(&node);
    assert_eq!((world.state(&node), &world.get(Kind::Node, &node)["spec"]["taints"]), (State::Open, &json!([])));
    assert!(world.is_nominated_for("web", &node));
}

#[test]
fn a_pod_that_tolerates_the_boot_gets_on_at_once_unless_it_tolerates_the_hold_too() {
    for (tolerations, expected) in [(tolerating(NOT_READY), State::Open), (tolerating(""), State::Tainted)] {
        let mut world = World::new();
        world.edit(Kind::Pod, "web", json!({"spec": {"tolerations": tolerations}}));
        let node = world.booting_node();
        assert_eq!(world.is_nominated_for("web", &node), expected == State::Open);
        assert_eq!(world.state(&node), expected);
    }
}

#[test]
fn a_slow_boot_keeps_its_steering() {
    let mut world = World::new();
    let node = world.booting_node();
    world.wait(600);
    assert_eq!(world.state(&node), State::Tainted);
    world.make_ready(&node);
    assert!(world.state(&node) == State::Open && world.is_nominated_for("web", &node));
}

#[test]
fn a_node_that_never_gets_ready_opens_in_the_end_and_its_pods_are_nominated_first() {
    let mut world = World::new();
    let node = world.booting_node();
    let joined = world.now;
    while world.state(&node) != State::Open {
        assert!(world.now.duration_since(joined).as_mins() < 16);
        world.wait(5);
    }
    assert!(world.is_nominated_for("web", &node));
}

#[test]
fn a_hold_that_keeps_a_pod_waiting_is_not_renewed() {
    let mut world = World::new();
    let [node] = world.claims_for(["web"]);
    world.edit(Kind::NodeClaim, &node, json!({"spec": {"resources": {"requests": {"example.com/gpu": "1"}}}}));
    world.join(&node, json!({}));
    world.make_ready(&node);
    world.wait(179);
    assert_eq!(world.state(&node), State::Tainted);
    world.wait(1);
    assert!(world.state(&node) == State::Open && world.is_nominated_for("web", &node));
}

#[test]
fn a_refused_taint_or_cordon_only_ends_the_hold() {
    let policies: [fn(&Value) -> bool; 2] = [
        |patch| patch["spec"]["taints"].to_string().contains(HOLD_TAINT),
        |patch| patch["spec"]["unschedulable"] == true,
    ];
    for is_refused in policies {
        let mut world = World::new();
        world.add_daemon_set("logs", json!([]));
        world.refuse_node_patches(is_refused);
        let node = world.booting_node();
        world.make_ready(&node);
        world.wait(3);
        assert_eq!(world.state(&node), State::Open);
        assert_eq!(world.reason(Kind::NodeClaim, &node, "Initialized"), Some("Initialized"));
        assert!(world.has_warned("HoldRefused"));
    }
}

#[test]
fn a_claim_says_why_its_registration_is_refused_and_still_times_out() {
    let mut world = World::new();
    world.refuse_node_patches(|patch| patch["metadata"]["labels"]["karpenter.sh/registered"].is_string());
    let node = world.booting_node();
    world.wait(60);
    assert_eq!(world.reason(Kind::NodeClaim, &node, "Registered"), Some("RegistrationRefused"));
    let status = world.get(Kind::NodeClaim, &node)["status"].to_string();
    assert!(status.contains("the policy says no") && !status.contains("no Node has"), "{status}");
    assert!(world.has_warned("RegistrationRefused"));
    world.wait(900);
    assert!(world.get(Kind::NodeClaim, &node).is_null());
}

#[test]
fn a_node_with_room_for_every_replica_waits_longer_for_the_other_replicas_node() {
    for (cpu, waits) in [("4", true), ("1", false)] {
        let mut world = World::new();
        let claims = world.claims_for(["a", "b"]);
        let metadata = json!({"ownerReferences": [{"kind": "ReplicaSet", "name": "web", "controller": true}]});
        let spec = json!({"containers": [{"name": "main", "resources": {"requests": {"cpu": "1"}}}]});
        for (pod, claim) in ["a", "b"].into_iter().zip(&claims) {
            world.edit(Kind::Pod, pod, json!({"metadata": metadata, "spec": spec}));
            world.join(claim, json!({"status": {"allocatable": {"cpu": cpu}}}));
        }
        world.make_ready(&claims[0]);
        let is_held =
            |world: &World| world.get(Kind::Node, &claims[0])["spec"]["taints"].to_string().contains(HOLD_TAINT);
        world.wait(30);
        assert_eq!(is_held(&world), waits);
        world.wait(20);
        assert!(!is_held(&world));
    }
}
