use tenon_api::PoolNotes;

use super::*;

/// A roll whose first replacement has just failed.
fn after_a_failure() -> (World, Fleet) {
    let mut world = World::new();
    let fleet = world.three_nodes();
    world.dictate(replacement(DisruptionReason::Drifted, &[&fleet.old], &fleet.kept), &[]);
    world.drift_pool();
    world.wait(10);
    world.delete(Kind::NodeClaim, &world.newcomer(&fleet).unwrap());
    world.wait(15);
    (world, fleet)
}

#[test]
fn a_rollback_that_wasted_a_node_lets_other_nodes_go_first() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    let new = world.consolidate(&fleet);
    world.edit(Kind::Pod, "c", protection());
    world.wait(2);
    world.edit(Kind::Pod, "c", json!({"metadata": {"annotations": null}}));
    world.wait(50);
    assert!(world.is_removed(&new) && world.last_budget(DisruptionReason::Underutilized) == 0);
    world.wait(50);
    assert!(world.last_budget(DisruptionReason::Underutilized) > 0);
    assert!(world.last_blocker(&fleet.old).is_some() && world.last_blocker(&fleet.other).is_none());
    world.wait(40);
    assert!(world.newcomer(&fleet).is_some());
}

#[test]
fn a_restart_keeps_back_offs() {
    let (mut world, fleet) = after_a_failure();
    world.restart(true);
    world.wait(40);
    assert!(world.newcomer(&fleet).is_none() && world.last_budget(DisruptionReason::Drifted) == 0);
    world.restart(true);
    world.wait(40);
    assert!(world.newcomer(&fleet).is_none() && world.last_budget(DisruptionReason::Drifted) == 1);
    world.wait(30);
    world.boot(&world.newcomer(&fleet).unwrap());
    world.wait(60);
    assert!(world.is_removed(&fleet.old));
    assert_eq!(world.get(Kind::NodePool, "pool")["metadata"]["annotations"][PoolNotes::ANNOTATION], Value::Null);
}

#[test]
fn an_edit_to_the_pool_ends_the_wait_and_one_node_tries_it() {
    let (mut world, fleet) = after_a_failure();
    world.respecify_pool(json!({"template": {"metadata": {"labels": {"image": "3"}}}}));
    world.reviews.clear();
    world.wait(11);
    assert!(world.newcomer(&fleet).is_some());
    assert!(
        world.reviews.iter().all(|(_, it)| it.pools["pool"].budgets[DisruptionReason::Drifted as usize].nodes <= 1)
    );
}

#[test]
fn a_pool_is_warned_of_nodes_that_stay_in_a_removed_zone() {
    let mut world = World::new();
    let fleet = world.three_nodes();
    for (node, zone) in [(&fleet.old, "a"), (&fleet.kept, "b"), (&fleet.other, "b")] {
        for kind in [Kind::NodeClaim, Kind::Node] {
            world.edit(kind, node, json!({"metadata": {"labels": {keys::ZONE: zone}}}));
        }
    }
    let requirements = json!([{"key": keys::ZONE, "operator": "In", "values": ["b"]}]);
    world.respecify_pool(json!({"template": {"spec": {"requirements": requirements}}}));
    world.wait(60);
    let warnings: Vec<_> =
        world.events.iter().filter(|event| event.reason.as_str() == "NodesStayInRemovedZone").collect();
    assert!(warnings.len() == 1 && warnings[0].reason.is_warning() && warnings[0].about.kind == Kind::NodePool);
    assert!(warnings[0].message.starts_with("1 node(s) stay in zone a") && warnings[0].message.contains(&fleet.old));
}
