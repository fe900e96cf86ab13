use std::{cell::RefCell, rc::Rc};

use tenon_model::EvictionPlan;

use super::*;
use crate::{Reply, Request};

/// A consolidation whose first pod has just been evicted, and its replacement.
fn evicting(world: &mut World) -> (Fleet, String) {
    let fleet = world.three_nodes();
    let new = world.consolidate(&fleet);
    world.wait(1);
    world.boot(&new);
    assert_eq!(world.evictions(), ["a"]);
    (fleet, new)
}

#[test]
fn pods_leave_one_by_one_and_the_replacement_opens_in_its_turn() {
    let mut world = World::new();
    let (fleet, new) = evicting(&mut world);
    world.wait(1);
    assert!(world.is_held(&new) && world.evictions() == ["a"]);
    world.run_replica("a2", &fleet.kept);
    world.wait(0);
    assert!(!world.is_held(&new) && world.evictions() == ["a"]);
    world.wait(1);
    world.run_replica("b2", &new);
    world.wait(0);
    assert!(world.evictions() == ["a", "b", "c"] && !world.is_removed(&fleet.old));
    world.run_replica("c2", &new);
    world.wait(0);
    assert!(world.is_removed(&fleet.old));
    world.wait(10);
    assert!(world.is_in_service(&fleet.other) && world.is_in_service(&new));
    for reason in ["DisruptionLaunching", "DisruptionWaitingReadiness", "Evicted", "DisruptionTerminating"] {
        assert!(world.events.iter().any(|event| event.reason.as_str() == reason), "{reason}");
    }
    assert!(world.telemetry.iter().any(|telemetry| matches!(
        telemetry,
        Telemetry::ClaimCreated { reason: crate::CreationReason::Replacement(DisruptionReason::Underutilized), .. }
    )));
}

#[test]
fn without_steering_nothing_is_held_and_no_successor_is_awaited_for_long() {
    let mut world = World::new();
    world.restart(false);
    let (fleet, new) = evicting(&mut world);
    assert!(!world.is_held(&new));
    world.wait(6);
    assert!(world.evictions() == ["a", "b", "c"] && world.is_removed(&fleet.old));
}

#[test]
fn a_landing_elsewhere_asks_for_the_order_again() {
    let mut world = World::new();
    let (fleet, new) = evicting(&mut world);
    let asked = Rc::new(RefCell::new(Vec::<EvictionPlan>::new()));
    let record = asked.clone();
    world.orderer = Box::new(move |_, plans| {
        record.borrow_mut().extend_from_slice(plans);
        let mut plans = plans.to_vec();
        plans[0].steps.swap(1, 2);
        plans
    });
    world.run_replica("a2", &fleet.other);
    world.wait(1);
    let evict = |name| EvictionStep::Evict { pod: pod(name), node: new.as_str().into() };
    assert_eq!(asked.borrow()[0].steps, [EvictionStep::Open(new.as_str().into()), evict("b"), evict("c")]);
    assert_eq!(world.evictions(), ["a", "c"]);
}

#[test]
fn a_pod_that_its_budget_holds_is_passed_over() {
    let mut world = World::new();
    let (fleet, _) = evicting(&mut world);
    world.set_pod_budget("b", 0);
    world.wait(300);
    assert!(world.evictions() == ["a", "c"] && !world.is_removed(&fleet.old));
    world.set_pod_budget("b", 1);
    world.wait(3);
    assert!(world.evictions() == ["a", "c", "b"] && world.is_removed(&fleet.old));
}

#[test]
fn a_refused_eviction_is_tried_again() {
    let mut world = World::new();
    let (fleet, _) = evicting(&mut world);
    let mut refusals = 1..=2;
    world.sabotage = Box::new(move |target, request| {
        let is_meant = target.name.name == "b" && matches!(request, Request::Write(_, Write::Evict { .. }));
        is_meant
            .then(|| refusals.next())
            .flatten()
            .map(|_| Reply::Write(Err(crate::ApiError { status: Some(429), message: String::new() })))
    });
    world.wait(10);
    assert!(world.evictions() == ["a", "b", "c", "b", "b"] && world.is_removed(&fleet.old));
}

#[test]
fn a_late_protection_releases_its_node() {
    for kind in [Kind::Node, Kind::Pod] {
        let mut world = World::new();
        let (fleet, _) = evicting(&mut world);
        world.edit(kind, if kind == Kind::Node { &fleet.old } else { "c" }, protection());
        world.run_replica("a2", &fleet.kept);
        world.wait(60);
        assert!(world.evictions() == ["a"] && world.is_in_service(&fleet.old));
    }
}

#[test]
fn a_node_that_the_course_leaves_out_is_released() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    world.dictate(replacement(DisruptionReason::Underutilized, &[&fleet.old, &fleet.other], &fleet.kept), &[]);
    world.orderer = Box::new(|_, plans| vec![EvictionPlan { nodes: plans[0].nodes[..1].into(), ..plans[0].clone() }]);
    world.allow_consolidation("100%");
    world.wait(16);
    world.boot(&world.newcomer(&fleet).unwrap());
    world.wait(10);
    assert!(world.is_removed(&fleet.old) && world.is_in_service(&fleet.other));
}

#[test]
fn a_consolidation_that_makes_provisioning_buy_a_node_rests_the_pool() {
    let mut world = World::new();
    let (fleet, _) = evicting(&mut world);
    world.add_pending_pod("a2");
    world.edit(
        Kind::Pod,
        "a2",
        json!({"metadata": {"ownerReferences": [{"kind": "ReplicaSet", "name": "a", "controller": true}]}}),
    );
    world.backlog.drain(..1);
    world.wait(20);
    assert!(world.is_removed(&fleet.old));
    assert_eq!(world.last_budget(DisruptionReason::Underutilized), 0);
    world.wait(60);
    assert!(world.last_budget(DisruptionReason::Underutilized) > 0);
}

#[test]
fn a_workload_that_grows_during_a_consolidation_does_not_rest_the_pool() {
    let mut world = World::new();
    let (fleet, _) = evicting(&mut world);
    for pod in ["a2", "a3"] {
        let seen = world.backlog.len();
        world.add_pending_pod(pod);
        world.edit(
            Kind::Pod,
            pod,
            json!({"metadata": {"ownerReferences": [{"kind": "ReplicaSet", "name": "a", "controller": true}]}}),
        );
        world.backlog.remove(seen);
    }
    world.wait(20);
    assert!(world.is_removed(&fleet.old));
    assert!(world.last_budget(DisruptionReason::Underutilized) > 0);
}
