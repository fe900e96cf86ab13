//! A move does not act on a cache that may be out of date.

use super::*;
use crate::{Observation, Read, Reply, Request};

/// One second before the node `other` would be deleted as empty.
fn with_an_empty_node() -> (World, Fleet) {
    let mut world = World::new();
    let fleet = world.three_nodes();
    world.delete(Kind::Pod, "d");
    world.wait(30);
    world.allow_consolidation("1");
    world.wait(14);
    (world, fleet)
}

#[test]
fn a_node_with_a_pod_that_the_watch_has_not_shown_is_not_empty() {
    let (mut world, fleet) = with_an_empty_node();
    world.watches_lag = true;
    world.run_replica("late", &fleet.other);
    world.wait(60);
    assert!(!world.is_removed(&fleet.other));
    world.watches_lag = false;
    world.wait(5);
    assert!(world.is_in_service(&fleet.other) && world.evictions().is_empty());
}

#[test]
fn a_protection_that_the_watch_has_not_shown_keeps_a_drained_node() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    // No move evicts it.
    world.edit(Kind::Pod, "c", json!({"spec": {"tolerations": [{"operator": "Exists"}]}}));
    let new = world.consolidate(&fleet);
    world.wait(1);
    world.boot(&new);
    world.watches_lag = true;
    world.edit(Kind::Pod, "c", protection());
    world.wait(60);
    assert!(world.evictions() == ["a", "b"] && !world.is_removed(&fleet.old));
    world.watches_lag = false;
    world.wait(5);
    assert!(world.is_in_service(&fleet.old));
}

#[test]
fn a_node_whose_pods_cannot_be_read_returns_to_service() {
    let (mut world, fleet) = with_an_empty_node();
    world.sabotage = Box::new(|_, request| {
        let is_read = matches!(request, Request::Read(Read::PodsOn(_)));
        is_read.then(|| Reply::Write(Err(crate::ApiError { status: None, message: "timed out".into() })))
    });
    world.wait(620);
    assert!(world.is_in_service(&fleet.other) && world.rollbacks().len() == 1);
}

#[test]
fn no_move_starts_while_a_watch_is_interrupted() {
    let (mut world, fleet) = with_an_empty_node();
    world.engine.observe(Observation::WatchInterrupted(Kind::Pod), world.now);
    world.wait(120);
    assert!(world.is_in_service(&fleet.other));
    world.engine.observe(Observation::WatchResumed(Kind::Pod), world.now);
    world.wait(1);
    assert!(world.is_removed(&fleet.other));
}

#[test]
fn no_move_evicts_or_deletes_while_a_watch_is_interrupted() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    let new = world.consolidate(&fleet);
    world.wait(1);
    world.boot(&new);
    world.engine.observe(Observation::WatchInterrupted(Kind::PodDisruptionBudget), world.now);
    world.wait(120);
    assert!(world.evictions() == ["a"] && !world.is_removed(&fleet.old));
    world.engine.observe(Observation::WatchResumed(Kind::PodDisruptionBudget), world.now);
    world.wait(10);
    assert!(world.is_removed(&fleet.old));
}
