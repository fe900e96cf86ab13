//! A pool's `minValues`.

use crate::support::*;

fn stated(plan: &Checked, key: &str) -> Option<u32> {
    let on_key = plan.claim().requirements.iter().filter(|stated| stated.requirement.key == key);
    on_key.filter_map(|stated| stated.min_values).max()
}

fn three_types() -> PoolBuilder {
    general().min_values(3, rule(INSTANCE_TYPE, Exists, ""))
}

#[test]
fn the_claim_carries_min_values() {
    let plan = full_plan(&cluster([three_types()]).pending(1, web()));
    assert_eq!((stated(&plan, INSTANCE_TYPE), plan.claim().min_values_relaxed), (Some(3), false));
}

#[test]
fn nodes_stay_small_enough_to_leave_a_choice() {
    assert_eq!(full_plan(&cluster([three_types()]).pending(16, web())).types(), ["c4"; 4]);
}

#[test]
fn strict_passes_over_the_pool_and_best_effort_lowers_the_number() {
    let snapshot = cluster([three_types().weight(9), pool("other", sizes())]).pending(1, pod("web", 6000));
    assert_eq!(full_plan(&snapshot).pools(), ["other"]);
    let relaxed = full_plan(&snapshot.best_effort());
    assert_eq!((relaxed.pools(), stated(&relaxed, INSTANCE_TYPE)), (vec!["general"], Some(2)));
}

#[test]
fn a_zone_that_is_narrowed_late_still_counts() {
    let two_zones = general().min_values(2, rule(ZONE, In, "a b"));
    for pod in [
        web().volume_in("b"),
        web().selects(ZONE, "b"),
        web().spreads(spread("web", ZONE)),
        web().joins(near("web", ZONE)),
        web().avoids(near("web", ZONE)),
    ] {
        let snapshot = cluster([two_zones.clone()]).pending(1, pod);
        let expected = Reason::MinValues { pool: "general".into(), key: ZONE.into(), wanted: 2, reachable: 1 };
        assert_eq!(plan(&snapshot).reason(), expected);
        let relaxed = full_plan(&snapshot.best_effort());
        assert_eq!((stated(&relaxed, ZONE), relaxed.claim().min_values_relaxed), (Some(1), true));
    }
}

/// Counts `web` by capacity type, but only in the zone that it is tied to.
fn watcher(zone: &str) -> PodBuilder {
    pod("watcher", 100_000).selects(ZONE, zone).spreads(spread("web", CAPACITY_TYPE))
}

#[test]
fn the_scope_of_another_pods_spread_leaves_the_zones_outside_it() {
    for (zone, others) in [("a", ["b", "c"]), ("c", ["a", "b"])] {
        let two_zones = general().min_values(2, rule(ZONE, Exists, ""));
        let plan = plan(&cluster([two_zones]).pending(1, web()).pending(1, watcher(zone)));
        assert_eq!(plan.allowed(ZONE, &ZONES), others);
    }
}

#[test]
fn a_claim_that_ends_up_too_narrow_gives_way_to_another_pool() {
    let two_zones = general().min_values(2, rule(ZONE, In, "a b"));
    let snapshot = |pools: Vec<_>| cluster(pools).pending(1, web()).pending(1, watcher("a"));
    assert_eq!(plan(&snapshot(vec![two_zones.clone(), pool("expensive", [shape(2, 9.0)])])).pools(), ["expensive"]);
    let alone = plan(&snapshot(vec![two_zones]));
    let expected = Reason::MinValues { pool: "general".into(), key: ZONE.into(), wanted: 2, reachable: 1 };
    assert_eq!((alone.left_out(), &*alone.unschedulable[1].reason), (vec!["watcher-0", "web-0"], &expected));
}

#[test]
fn types_that_a_limit_drops_do_not_count() {
    let snapshot = cluster([three_types().limit(CPU, 4000)]).pending(1, web());
    assert_eq!(plan(&snapshot).left_out(), ["web-0"]);
    assert_eq!(stated(&full_plan(&snapshot.best_effort()), INSTANCE_TYPE), Some(2));
}

#[test]
fn the_cut_to_600_types_keeps_enough_values() {
    let common = (0..650).map(|index| shape(2, 0.2).named(&format!("t{index}")).label("family", "common"));
    let types = common.chain([shape(2, 5.0).label("family", "rare")]);
    let plan = full_plan(&cluster([pool("p", types).min_values(2, rule("family", Exists, ""))]).pending(1, web()));
    assert_eq!(plan.allowed(INSTANCE_TYPE, &["c2"]), ["c2"]);
}
