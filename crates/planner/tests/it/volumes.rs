//! Volume topology and attachment limits.

use crate::support::*;

fn attaching(limit: u32) -> PoolBuilder {
    pool("p", [shape(4, 0.4).attaches(limit)])
}

#[test]
fn a_claim_stays_within_one_alternative_of_every_volume() {
    let zones = |pool, pod| full_plan(&cluster([pool]).pending(1, pod)).allowed(ZONE, &ZONES);
    assert_eq!(zones(general(), web().volume_in("b")), ["b"]);
    assert_eq!(zones(general(), web().volume_in("a c").volume_in("b c")), ["c"]);
    assert_eq!(zones(general().requires(rule(ZONE, NotIn, "a")), web().volume_in("a c")), ["c"]);
}

#[test]
fn volumes_in_different_zones_leave_no_node() {
    let plan = plan(&cluster([general()]).pending(1, web().volume_in("a").volume_in("b")));
    assert_eq!(plan.reason().code(), "NoMatchingLabel");
}

#[test]
fn a_volume_keeps_a_pod_off_an_existing_node_elsewhere() {
    let snapshot = cluster([general()]).node(node("old", &general(), "c8", "a")).pending(1, web().volume_in("c"));
    assert_eq!(full_plan(&snapshot).zones(), ["c"]);
}

/// One replica runs in each zone.
fn survivors() -> Cluster {
    let survivor = |zone| full_node(zone, zone).runs(1, pod("web", 0));
    ZONES.into_iter().map(survivor).fold(cluster([general()]), Cluster::node)
}

fn returning(zone: &str) -> PodBuilder {
    web().spreads(spread("web", ZONE)).own_volume("data").volume_in(zone)
}

#[test]
fn retained_volumes_do_not_corrupt_a_spread() {
    let snapshot = survivors().pending(1, returning("b")).pending(1, returning("c"));
    assert_eq!(full_plan(&snapshot).zones(), ["b", "c"]);
}

#[test]
fn a_volume_does_not_hide_the_other_zones_from_a_spread() {
    let plan = plan(&survivors().pending(2, returning("b")));
    assert_eq!((plan.pods_by_zone(), plan.reason().code()), ([0, 1, 0], "TopologySpread"));
}

#[test]
fn replicas_without_a_volume_leave_its_zone_to_the_one_that_has_it() {
    for (zone, free) in ZONES.into_iter().flat_map(|zone| [(zone, 2), (zone, 4)]) {
        let snapshot = survivors().pending(free, web().spreads(spread("web", ZONE))).pending(1, returning(zone));
        assert_eq!(full_plan(&snapshot).scheduled().len(), free + 1);
    }
}

#[test]
fn replicas_tied_to_zones_take_turns() {
    let snapshot = ZONES.into_iter().fold(survivors(), |snapshot, zone| snapshot.pending(3, returning(zone)));
    assert_eq!(full_plan(&snapshot).pods_by_zone(), [3, 3, 3]);
}

#[test]
fn new_nodes_keep_to_their_attachment_limit_in_the_first_plan() {
    let small = pod("db", 10).own_volume("data");
    assert_eq!(full_plan(&cluster([attaching(10)]).pending(100, small.clone())).launch.len(), 10);
    assert_eq!(full_plan(&cluster([attaching(10)]).pending(100, small.own_volume("logs"))).launch.len(), 20);
}

#[test]
fn a_type_that_attaches_more_can_be_the_cheaper_choice() {
    let types = [shape(2, 0.2).attaches(2), shape(4, 0.4).attaches(10), shape(8, 0.8).attaches(4)];
    let plan = full_plan(&cluster([pool("p", types)]).pending(10, pod("db", 10).own_volume("data")));
    assert_eq!(plan.allowed(INSTANCE_TYPE, &["c2", "c4", "c8"]), ["c4"]);
}

#[test]
fn a_shared_claim_is_attached_once() {
    let sharing = pod("reader", 10).shared_volume("library");
    assert_eq!(full_plan(&cluster([attaching(1)]).pending(20, sharing.clone())).launch.len(), 1);
    let old = node("old", &attaching(1), "c4", "a").runs(1, sharing.clone());
    assert_eq!(full_plan(&cluster([attaching(1)]).node(old).pending(3, sharing)).placed(), [("old", 3)]);
}

#[test]
fn existing_and_booting_nodes_keep_to_their_limit() {
    let database = pod("db", 10).own_volume("data");
    let old = node("old", &attaching(3), "c4", "a").runs(2, database.clone());
    let booting = node("new", &attaching(3), "c4", "a").stage(NodeStage::Booting);
    let plan = full_plan(&cluster([attaching(3)]).node(old).node(booting).pending(5, database));
    assert_eq!((plan.placed(), plan.launch.len()), (vec![("new", 3), ("old", 1)], 1));
}

#[test]
fn an_unknown_limit_binds_nothing() {
    assert_eq!(full_plan(&cluster([uniform()]).pending(50, pod("db", 10).own_volume("data"))).launch.len(), 1);
}
