//! Node shapes and pools are chosen by price.

use crate::support::*;

#[test]
fn nothing_pending_launches_nothing() {
    let plan = full_plan(&cluster([general()]).node(full_node("old", "a")));
    assert_eq!((plan.launch.len(), plan.cost.before, plan.cost.after), (0, 0.2, 0.2));
}

#[test]
fn the_cheapest_type_is_expected_and_every_fitting_type_is_listed() {
    let plan = full_plan(&cluster([general()]).pending(3, web()));
    assert_eq!(plan.types(), ["c4"]);
    assert_eq!(plan.allowed(INSTANCE_TYPE, &["c2", "c4", "c8", "c16"]), ["c4", "c8", "c16"]);
    assert_eq!(plan.launch[0].name, "general-1");
}

#[test]
fn small_nodes_win_when_they_are_cheaper() {
    let plan = full_plan(&cluster([pool("p", [shape(2, 0.1), shape(8, 0.8)])]).pending(8, web()));
    assert_eq!(plan.types(), ["c2"; 4]);
}

#[test]
fn the_tail_gets_a_smaller_node_and_the_bound_is_near() {
    let plan = full_plan(&cluster([general()]).pending(34, web()));
    assert_eq!(plan.types(), ["c16", "c16", "c2"]);
    assert!(plan.cost.lower_bound > 0.95 * plan.cost.after, "{:?}", plan.cost);
}

#[test]
fn pods_of_opposite_shapes_share_nodes() {
    let snapshot = cluster([uniform()])
        .pending(4, pod("compute", 3000).requests(MEMORY, 2 * GIB))
        .pending(4, pod("cache", 1000).requests(MEMORY, 14 * GIB));
    assert_eq!(full_plan(&snapshot).launch.len(), 4);
}

#[test]
fn allocatable_and_the_pod_count_bound_a_node() {
    let overhead = pool("p", [shape(2, 0.2).overhead(100), shape(4, 0.39)]);
    assert_eq!(full_plan(&cluster([overhead]).pending(1, pod("web", 2000))).types(), ["c4"]);
    let few_pods = pool("p", [shape(4, 0.4).has(PODS, 5)]);
    assert_eq!(full_plan(&cluster([few_pods]).pending(11, pod("idle", 0))).launch.len(), 3);
}

#[test]
fn only_pods_that_ask_for_a_device_pay_for_one() {
    let mixed = || cluster([pool("p", [shape(4, 0.4), shape(4, 3.0).named("g4").has("example.com/gpu", 1)])]);
    let plan = full_plan(&mixed().pending(2, big("train").requests("example.com/gpu", 1)).pending(1, big("web")));
    assert_eq!(plan.types(), ["c4", "g4", "g4"]);
}

#[test]
fn a_claim_lists_the_600_cheapest_types() {
    let types = (0..700).map(|index| shape(2, 1.0 + f64::from(index)).named(&format!("t{index}")));
    let plan = full_plan(&cluster([pool("p", types)]).pending(1, web()));
    assert_eq!(plan.allowed(INSTANCE_TYPE, &["t0", "t599", "t600", "t699"]), ["t0", "t599"]);
}

#[test]
fn a_heavier_pool_wins_whatever_it_costs() {
    let snapshot = cluster([general(), pool("expensive", [shape(4, 9.0)]).weight(10)]);
    assert_eq!(full_plan(&snapshot.clone().pending(1, web())).pools(), ["expensive"]);
    assert_eq!(full_plan(&snapshot.pending(1, pod("huge", 5000))).pools(), ["general"]);
}

#[test]
fn pools_of_equal_weight_compete_on_price() {
    for (cheap, expensive) in [("a", "z"), ("z", "a")] {
        let snapshot = cluster([pool(cheap, [shape(4, 0.3)]), pool(expensive, [shape(4, 0.4)])]).pending(2, big("web"));
        assert_eq!(full_plan(&snapshot).pools(), [cheap; 2]);
    }
}

#[test]
fn overlays_are_reported() {
    let mut overlaid = shape(4, 0.4);
    overlaid.0.capacity_overlaid = true;
    for offering in &mut overlaid.0.offerings {
        offering.price_overlaid = true;
    }
    let plan = full_plan(&cluster([pool("p", [overlaid])]).pending(1, web()));
    assert!(plan.claim().price_overlaid && plan.claim().capacity_overlaid);
}
