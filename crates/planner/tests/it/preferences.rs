//! Preferences start as rules and are given up one at a time.

use crate::support::*;

fn zone_of(cluster: Cluster, pod: PodBuilder) -> String {
    full_plan(&cluster.pending(1, pod)).claim().zone.to_string()
}

/// A full node in zone b runs `db`.
fn with_database() -> Cluster {
    cluster([general()]).node(full_node("old", "b").runs(1, pod("db", 0)))
}

fn soft_spread(key: &str) -> Spread {
    Spread { required: false, ..spread("web", key) }
}

#[test]
fn a_node_preference_holds_even_if_it_costs_more_unless_ignored() {
    let snapshot = cluster([general()]).pending(1, web().prefers(1, rule("cpus", In, "8")));
    assert_eq!(full_plan(&snapshot).types(), ["c8"]);
    assert_eq!(full_plan(&snapshot.ignoring_preferences()).types(), ["c2"]);
}

#[test]
fn the_heaviest_node_preference_that_can_hold_wins() {
    let torn = |heaviest| web().prefers(1, rule(ZONE, In, "b")).prefers(9, rule(ZONE, In, heaviest));
    assert_eq!(zone_of(cluster([general()]), torn("c")), "c");
    assert_eq!(zone_of(cluster([general()]), torn("nowhere")), "b");
}

#[test]
fn impossible_preferences_never_leave_a_pod_out() {
    let pod = web()
        .prefers(1, rule(ZONE, In, "nowhere"))
        .would_join(1, near("nobody", ZONE))
        .spreads(soft_spread("no-such-key"));
    assert_eq!(full_plan(&cluster([general()]).pending(2, pod)).types(), ["c2"]);
}

#[test]
fn preferred_pod_affinity_and_anti_affinity_hold() {
    assert_eq!(zone_of(with_database(), web().would_join(1, near("db", ZONE))), "b");
    let avoiding = web().requires([rule(ZONE, In, "b c")]).would_avoid(1, near("db", ZONE));
    assert_eq!(zone_of(with_database(), avoiding), "c");
}

#[test]
fn the_next_required_term_is_tried_before_a_preference_is_dropped() {
    let pod = web().requires([rule(ZONE, In, "a")]).requires([rule(ZONE, In, "c")]).prefers(1, rule(ZONE, In, "c"));
    assert_eq!(zone_of(cluster([general()]), pod), "c");
}

#[test]
fn the_first_required_term_still_serves_if_the_others_are_impossible() {
    let pod = web().requires([rule(ZONE, In, "b")]).requires([rule(ZONE, In, "x")]).prefers(1, rule(ZONE, In, "c"));
    assert_eq!(zone_of(cluster([general()]), pod), "b");
}

#[test]
fn pod_affinity_is_dropped_before_anti_affinity_and_that_before_node_affinity() {
    let torn = web().would_join(100, near("db", ZONE)).would_avoid(1, near("db", ZONE));
    assert_ne!(zone_of(with_database(), torn), "b");
    let torn = web().would_avoid(100, near("db", ZONE)).prefers(1, rule(ZONE, In, "b"));
    assert_eq!(zone_of(with_database(), torn), "b");
}

#[test]
fn node_affinity_is_dropped_before_a_soft_spread() {
    let crowded = cluster([general()]).node(full_node("old", "b").runs(2, pod("web", 0)));
    let spread = Spread { honors_affinity: false, ..soft_spread(ZONE) };
    assert_ne!(zone_of(crowded, web().prefers(100, rule(ZONE, In, "b")).spreads(spread)), "b");
}

#[test]
fn prefer_no_schedule_is_tolerated_only_after_every_preference_is_dropped() {
    let pools = [general(), pool("reluctant", sizes()).label("team", "red").taint("x", "", PreferNoSchedule)];
    let plan = full_plan(&cluster(pools).pending(1, web().prefers(1, rule("team", In, "red"))));
    assert_eq!(plan.pools(), ["general"]);
}

#[test]
fn soft_topology_rules_hold_unless_ignored() {
    for pod in [pod("web", 100).spreads(soft_spread(ZONE)), pod("web", 100).would_avoid(1, near("web", HOSTNAME))] {
        let snapshot = cluster([general()]).pending(3, pod);
        assert_eq!(full_plan(&snapshot).launch.len(), 3);
        assert_eq!(full_plan(&snapshot.ignoring_preferences()).launch.len(), 1);
    }
}

#[test]
fn only_the_replicas_that_must_give_up_a_preference() {
    let plan = full_plan(&cluster([general()]).pending(5, web().would_avoid(1, near("web", ZONE))));
    assert!(plan.pods_by_zone().iter().all(|count| *count > 0), "{:?}", plan.pods_by_zone());
}

#[test]
fn a_preferred_pool_at_its_limit_spills_over() {
    let pools = [general(), uniform().limit(NODES, 1)];
    let plan = full_plan(&cluster(pools).pending(2, big("web").prefers(1, rule(NODE_POOL, In, "uniform"))));
    assert_eq!(plan.pools(), ["general", "uniform"]);
}
