//! Required topology spread.

use crate::support::*;

fn zonal() -> PodBuilder {
    web().spreads(spread("web", ZONE))
}

fn hosting(zone: &str, count: usize) -> NodeBuilder {
    full_node(zone, zone).runs(count, pod("web", 0))
}

#[test]
fn replicas_spread_evenly_and_share_nodes_within_a_zone() {
    let plan = full_plan(&cluster([general()]).pending(12, zonal()));
    assert_eq!((plan.pods_by_zone(), plan.types()), ([4, 4, 4], vec!["c4"; 3]));
}

#[test]
fn running_pods_are_counted() {
    let snapshot = cluster([general()]).node(hosting("a", 3)).node(hosting("b", 1)).pending(5, zonal());
    assert_eq!(full_plan(&snapshot).pods_by_zone(), [0, 2, 3]);
}

#[test]
fn terminating_leaving_and_foreign_pods_are_not_counted() {
    for uncounted in [
        full_node("old", "a").runs(3, pod("web", 0).terminating()),
        full_node("old", "a").runs(3, pod("web", 0).namespace("other")),
        hosting("a", 3).stage(NodeStage::Leaving),
    ] {
        assert_eq!(full_plan(&cluster([general()]).node(uncounted).pending(3, zonal())).pods_by_zone(), [1, 1, 1]);
    }
}

#[test]
fn only_the_pods_own_revision_is_counted() {
    let revision = |millicores, hash| pod("web", millicores).label("hash", hash);
    let mut keyed = spread("web", ZONE);
    keyed.selector.requirements.extend([rule("hash", In, "new"), rule("hash", In, "new")]);
    let snapshot = cluster([general()])
        .node(full_node("a", "a").runs(1, revision(0, "new")))
        .node(full_node("b", "b").runs(1, revision(0, "new")).runs(2, revision(0, "old")))
        .node(full_node("c", "c").runs(2, revision(0, "old")))
        .pending(1, revision(1000, "new").spreads(keyed));
    assert_eq!(full_plan(&snapshot).zones(), ["c"]);
}

#[test]
fn hostname_spread_puts_at_most_the_skew_on_a_new_node() {
    for (max_skew, nodes) in [(1, 6), (2, 3), (3, 2)] {
        let pod = pod("web", 100).spreads(Spread { max_skew, ..spread("web", HOSTNAME) });
        assert_eq!(full_plan(&cluster([general()]).pending(6, pod)).launch.len(), nodes);
    }
}

#[test]
fn zone_and_hostname_spread_hold_together() {
    let plan = full_plan(&cluster([general()]).pending(6, zonal().spreads(spread("web", HOSTNAME))));
    assert_eq!(plan.zones(), ["a", "a", "b", "b", "c", "c"]);
}

#[test]
fn zone_and_capacity_type_spread_hold_together() {
    let both = pool("p", [shape(2, 0.2).sold_as(SPOT, 0.1)]);
    let pod = pod("web", 2000).spreads(spread("web", ZONE)).spreads(spread("web", CAPACITY_TYPE));
    let plan = full_plan(&cluster([both]).pending(6, pod));
    assert_eq!(plan.pods_by_zone(), [2, 2, 2]);
    assert_eq!(plan.capacity_types(), [ON_DEMAND, ON_DEMAND, ON_DEMAND, SPOT, SPOT, SPOT]);
}

#[test]
fn a_custom_key_is_spread_over_the_pools_values() {
    let racks = general().requires(rule("rack", In, "1 2 3 4"));
    let plan = full_plan(&cluster([racks]).pending(4, web().spreads(spread("web", "rack"))));
    let mut racks: Vec<_> = plan.launch.iter().map(|launch| launch.claim.labels["rack"].as_str()).collect();
    racks.sort_unstable();
    assert_eq!(racks, ["1", "2", "3", "4"]);
}

#[test]
fn too_few_domains_hold_each_at_the_skew() {
    for (min_domains, expected) in [(3, [2, 2, 2]), (4, [1, 1, 1])] {
        let pod = web().spreads(Spread { min_domains, ..spread("web", ZONE) });
        assert_eq!(plan(&cluster([general()]).pending(6, pod)).pods_by_zone(), expected);
    }
}

#[test]
fn the_affinity_policy_decides_whether_unselected_zones_count() {
    for (honors_affinity, expected) in [(true, [3, 3, 0]), (false, [1, 1, 0])] {
        let pod = web().requires([rule(ZONE, In, "a b")]).spreads(Spread { honors_affinity, ..spread("web", ZONE) });
        assert_eq!(plan(&cluster([general()]).node(hosting("c", 0)).pending(6, pod)).pods_by_zone(), expected);
    }
}

#[test]
fn the_taints_policy_decides_whether_tainted_zones_count() {
    let tainted = pool("tainted", sizes()).requires(rule(ZONE, In, "c")).taint("x", "", NoSchedule);
    let snapshot =
        cluster([general().requires(rule(ZONE, In, "a b")), tainted.clone()]).node(node("old", &tainted, "c2", "c"));
    for (honors_taints, expected) in [(true, [3, 3, 0]), (false, [1, 1, 0])] {
        let pod = web().spreads(Spread { honors_taints, ..spread("web", ZONE) });
        assert_eq!(plan(&snapshot.clone().pending(6, pod)).pods_by_zone(), expected);
    }
}

#[test]
fn a_preference_does_not_hide_domains_from_a_required_spread() {
    let snapshot = cluster([general()]).node(hosting("b", 0)).node(hosting("c", 0));
    assert_eq!(full_plan(&snapshot.pending(6, zonal().prefers(1, rule(ZONE, In, "a")))).pods_by_zone(), [2, 2, 2]);
}

#[test]
fn the_domains_of_a_pool_that_the_pod_cannot_use_do_not_block_it() {
    let own = pool("own", [shape(4, 0.4)]).requires(rule("slot", In, "1")).taint("own", "", NoSchedule);
    let other = pool("other", sizes()).requires(rule("slot", In, "2 3 4 5 6 7 8 9 10"));
    let pod = big("web").tolerates("own").spreads(Spread { honors_taints: true, ..spread("web", "slot") });
    for (other, pod) in [
        (other.clone(), pod.clone().selects(NODE_POOL, "own")),
        (other.clone(), pod.clone().requires([rule(NODE_POOL, NotIn, "other")])),
        (other.clone(), pod.clone().requires([rule("slot", Lt, "2")])),
        (other.taint("other", "", NoSchedule), pod),
    ] {
        let snapshot = cluster([own.clone(), other]).node(node("old", &own, "c4", "a").runs(1, pod.clone()));
        assert_eq!(full_plan(&snapshot.pending(1, pod)).pools(), ["own"]);
    }
}

#[test]
fn zones_that_no_pool_offers_are_not_domains() {
    let snapshot = cluster([general().requires(rule(ZONE, In, "a b"))]).pending(6, zonal());
    assert_eq!(full_plan(&snapshot).pods_by_zone(), [3, 3, 0]);
}

#[test]
fn workloads_that_count_each_other_are_spread_together() {
    let counted = |name| pod(name, 1000).spreads(spread("web api", ZONE));
    let snapshot = cluster([general()]).pending(4, counted("web")).pending(5, counted("api"));
    assert_eq!(full_plan(&snapshot).pods_by_zone(), [3, 3, 3]);
}

#[test]
fn a_planned_pod_keeps_its_node_if_it_can_be_bound_before_those_that_skew_its_spread() {
    let booting = node("booting", &general(), "c4", "a").stage(NodeStage::Booting);
    let crowd = pod("crowd", 100).priority(9).planned_on("booting");
    let picky = pod("picky", 100).spreads(Spread { min_domains: 2, ..spread("crowd", ZONE) }).planned_on("booting");
    let plan = full_plan(&cluster([general()]).node(booting).pending(3, crowd).pending(1, picky));
    assert_eq!(plan.placed(), [("booting", 4)]);
}

#[test]
fn replicas_that_cannot_be_steered_share_few_nodes_in_an_even_mix() {
    let apps = [("small", 500), ("medium", 1000), ("large", 2500)];
    let mut snapshot = cluster([general()]).pending(60, pod("plain", 1500)).pending(120, pod("tiny", 250));
    for (name, millicores) in apps {
        snapshot = snapshot.pending(12, pod(name, millicores).spreads(spread(name, ZONE)));
    }
    let plan = full_plan(&snapshot);
    let replicas = |pods: &[tenon_model::ObjectName]| {
        apps.map(|(app, _)| pods.iter().filter(|pod| pod.name.starts_with(app)).count())
    };
    let mixes: Vec<_> = plan.launch.iter().map(|node| replicas(&node.pods)).filter(|mix| *mix != [0; 3]).collect();
    assert!(mixes.len() <= 6 && mixes.iter().all(|mix| *mix == [mix[0]; 3]), "{mixes:?}");
}
