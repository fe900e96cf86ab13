//! PodDisruptionBudgets and refused evictions hold a move up, but not for ever.

use tenon_model::Plan;

use super::*;
use crate::{Reply, Request};

#[test]
fn a_budget_that_dips_while_the_replacement_boots_is_waited_for() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    let new = world.consolidate(&fleet);
    for _ in 0..3 {
        world.set_pod_budget("c", 0);
        world.wait(5);
        world.set_pod_budget("c", 1);
        world.wait(25);
    }
    world.set_pod_budget("c", 0);
    world.boot(&new);
    world.wait(60);
    assert!(world.evictions().is_empty());
    world.set_pod_budget("c", 1);
    world.wait(10);
    assert!(world.rollbacks().is_empty() && world.is_removed(&fleet.old) && world.is_in_service(&new));
}

#[test]
fn a_budget_that_stays_at_zero_ends_the_move() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    let new = world.consolidate(&fleet);
    world.set_pod_budget("c", 0);
    world.boot(&new);
    world.wait(590);
    assert!(world.rollbacks().is_empty());
    world.wait(30);
    assert_eq!(world.rollbacks(), ["a PodDisruptionBudget allowed no eviction for too long"]);
    assert!(world.is_in_service(&fleet.old) && world.is_removed(&new) && world.evictions().is_empty());
    assert_eq!(world.last_budget(DisruptionReason::Underutilized), 0);
}

/// Replaces `old` and `other`. Returns the replacement, which has not booted.
fn replace_two(world: &mut World, fleet: &Fleet) -> String {
    let mut planned = replacement(DisruptionReason::Drifted, &[&fleet.old, &fleet.other], &fleet.kept);
    planned.steps.push(EvictionStep::Evict { pod: pod("d"), node: "new".into() });
    world.dictate(planned, &[]);
    world.drift_pool();
    world.wait(10);
    world.newcomer(fleet).unwrap()
}

#[test]
fn only_the_node_that_is_blocked_drops_out_of_a_move() {
    let changes: [fn(&mut World); 2] =
        [|world| world.set_pod_budget("d", 0), |world| world.edit(Kind::Pod, "d", protection())];
    for change in changes {
        let mut world = World::new();
        let fleet = world.three_nodes();
        let new = replace_two(&mut world, &fleet);
        change(&mut world);
        world.boot(&new);
        world.wait(620);
        assert!(world.rollbacks().is_empty() && world.evictions() == ["a", "b", "c"]);
        assert!(world.is_removed(&fleet.old) && world.is_in_service(&fleet.other));
    }
}

#[test]
fn budgets_that_take_turns_at_zero_do_not_stop_a_move() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    let new = replace_two(&mut world, &fleet);
    world.set_pod_budget("c", 0);
    world.boot(&new);
    for turn in 0..6 {
        world.set_pod_budget("c", turn % 2);
        world.set_pod_budget("d", 1 - turn % 2);
        world.wait(5);
    }
    assert!(world.rollbacks().is_empty() && world.is_removed(&fleet.old) && world.is_removed(&fleet.other));
}

#[test]
fn a_replacement_opens_for_a_pending_pod_that_is_planned_on_it() {
    for has_booted in [false, true] {
        let mut world = World::new();
        let fleet = world.three_nodes();
        let new = world.consolidate(&fleet);
        world.set_pod_budget("c", 0);
        world.join(&new, json!({}));
        if has_booted {
            world.make_ready(&new);
        }
        world.wait(5);
        assert!(world.is_held(&new));
        world.add_pending_pod("c1");
        world.wait(0);
        let place = vec![Placement { node: new.as_str().into(), pods: vec![pod("c1")] }];
        world.engine.planned(Some(&Plan { place, ..Plan::default() }), world.now);
        world.wait(1);
        world.make_ready(&new);
        world.wait(2);
        assert!(!world.is_held(&new) && world.evictions().is_empty());

        world.run_replica("c1", &new);
        world.set_pod_budget("c", 1);
        world.wait(10);
        assert!(world.rollbacks().is_empty() && world.is_removed(&fleet.old));
    }
}

#[test]
fn a_node_whose_pod_cannot_be_evicted_returns_to_service() {
    for is_critical in [false, true] {
        let mut world = World::new();
        let fleet = world.three_nodes();
        if is_critical {
            world.edit(Kind::Pod, "b", json!({"spec": {"priorityClassName": "system-cluster-critical"}}));
        }
        world.sabotage = Box::new(|target, request| {
            let is_meant = target.name.name == "b" && matches!(request, Request::Write(_, Write::Evict { .. }));
            is_meant.then(|| {
                Reply::Write(Err(crate::ApiError { status: Some(403), message: "denied by a webhook".into() }))
            })
        });
        let new = world.consolidate(&fleet);
        world.boot(&new);
        world.wait(630);
        assert_eq!(world.rollbacks(), ["an eviction was refused for too long"]);
        assert!(world.is_in_service(&fleet.old));
        let names_it =
            |event: &crate::Event| event.reason.as_str() == "DisruptionBlocked" && event.message.contains("shop/b");
        assert!(world.events.iter().any(names_it));
    }
}

#[test]
fn a_termination_grace_period_still_overrules_a_budget() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    world.set_grace_period(&fleet.old);
    world.set_pod_budget("b", 0);
    world.dictate(replacement(DisruptionReason::Drifted, &[&fleet.old], &fleet.kept), &[]);
    world.drift_pool();
    world.wait(10);
    world.boot(&world.newcomer(&fleet).unwrap());
    world.wait(110);
    assert!(world.evictions() == ["a", "c"] && !world.is_removed(&fleet.old));
    world.wait(30);
    assert!(world.is_removed(&fleet.old));
}
