use serde_json::{Value, json};
use tenon_inventory::{HELD_UNTIL, Kind};

use super::world::World;

fn status(world: &World) -> &Value {
    &world.get(Kind::CapacityBuffer, "spare")["status"]
}

fn reasons(world: &World) -> Vec<&Value> {
    status(world)["conditions"].as_array().unwrap().iter().map(|condition| &condition["reason"]).collect()
}

fn with_buffer(replicas: u32) -> World {
    let mut world = World::new();
    world.edit(Kind::PodTemplate, "unit", json!({"metadata": {"generation": 7}}));
    let spec = json!({"podTemplateRef": {"name": "unit"}, "replicas": replicas});
    world.edit(Kind::CapacityBuffer, "spare", json!({"spec": spec}));
    world.wait(5);
    world
}

fn boot(world: &mut World) -> String {
    let claim = world.names(Kind::NodeClaim).remove(0);
    world.join(&claim, json!({}));
    assert_eq!(world.get(Kind::Node, &claim)["metadata"]["annotations"][HELD_UNTIL], Value::Null);
    world.make_ready(&claim);
    world.wait(30);
    claim
}

#[test]
fn the_status_follows_the_buffer_and_its_template() {
    let mut world = with_buffer(1);
    assert_eq!(reasons(&world), ["Resolved", "RequiresNewCapacity"]);
    assert_eq!([&status(&world)["replicas"], &status(&world)["podTemplateGeneration"]], [1, 7]);
    boot(&mut world);
    assert_eq!(reasons(&world), ["Resolved", "FitsExistingCapacity"]);
    assert!(world.events.iter().all(|event| event.about.kind != Kind::Pod), "{:?}", world.events);
    assert_eq!(world.writes_to(Kind::Pod), []);
    for (replicas, expected) in
        [(0, ["Resolved", "BufferEmpty"]), (10_001, ["ResolutionFailed", "NotReadyForProvisioning"])]
    {
        world.edit(Kind::CapacityBuffer, "spare", json!({"spec": {"replicas": replicas}}));
        world.wait(5);
        assert_eq!(reasons(&world), expected);
    }
    world.delete(Kind::PodTemplate, "unit");
    world.wait(0);
    assert_eq!(reasons(&world)[0], "PodTemplateNotFound");
    assert_eq!([&status(&world)["replicas"], &status(&world)["podTemplateRef"]], [&Value::Null; 2]);
}

#[test]
fn units_keep_their_nodes_and_are_planned_again_when_eaten_or_grown() {
    let mut world = with_buffer(1);
    let claim = boot(&mut world);
    let plans = world.snapshots.len();
    world.edit(Kind::Pod, "far", json!({"spec": {"nodeName": "elsewhere"}}));
    world.wait(120);
    assert_eq!(world.snapshots.len(), plans);

    world.edit(Kind::Pod, "near", json!({"spec": {"nodeName": claim}}));
    world.wait(60);
    assert_eq!(world.snapshots.len(), plans + 1);
    assert_eq!(world.snapshots[plans].pending[0].planned_node.as_deref(), Some(claim.as_str()));

    world.edit(Kind::CapacityBuffer, "spare", json!({"spec": {"replicas": 2}}));
    world.wait(5);
    assert_eq!(world.names(Kind::NodeClaim).len(), 2);
}

#[test]
fn a_unit_gives_up_its_place_on_a_booting_node_while_a_pod_needs_one() {
    let mut world = with_buffer(1);
    world.add_pending_pod("web");
    world.wait(1);
    let [pod, unit] = &world.snapshots.last().unwrap().pending[..] else { panic!("expected a pod and a unit") };
    assert!(unit.planned_node.is_none() && unit.spec.priority < pod.spec.priority);
}

#[test]
fn a_drifted_node_goes_although_it_holds_a_unit_which_then_gets_another() {
    let mut world = with_buffer(1);
    let old = boot(&mut world);
    world.edit(Kind::NodePool, "pool", json!({"spec": {"template": {"spec": {"expireAfter": "100h"}}}}));
    world.wait(60);
    let claims = world.names(Kind::NodeClaim);
    assert!(claims.len() == 1 && claims[0] != old, "{claims:?}");
}
