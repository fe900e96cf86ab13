//! Reserved, spot and on-demand offerings.

use crate::support::*;

fn every_way(reserved: u32) -> TypeBuilder {
    shape(4, 0.4).sold_as(SPOT, 0.1).reserved("r", "b", reserved)
}

#[test]
fn reserved_comes_before_spot_and_spot_before_on_demand() {
    for (shape, expected) in [(every_way(1), RESERVED), (every_way(0), SPOT), (every_way(0).sold_out(SPOT), ON_DEMAND)]
    {
        assert_eq!(full_plan(&cluster([pool("p", [shape])]).pending(1, web())).capacity_types(), [expected]);
    }
}

#[test]
fn spot_is_not_expected_when_it_costs_more() {
    let snapshot = cluster([pool("p", [shape(4, 0.4).sold_as(SPOT, 0.5)])]).pending(1, web());
    assert_eq!(full_plan(&snapshot).capacity_types(), [ON_DEMAND]);
}

#[test]
fn the_pod_or_the_pool_can_insist_on_a_capacity_type() {
    let open = pool("p", [every_way(1)]);
    let closed = open.clone().requires(rule(CAPACITY_TYPE, In, ON_DEMAND));
    for (pool, pod) in [(open, web().selects(CAPACITY_TYPE, ON_DEMAND)), (closed, web())] {
        let plan = full_plan(&cluster([pool]).pending(1, pod));
        assert_eq!(plan.allowed(CAPACITY_TYPE, &[RESERVED, SPOT, ON_DEMAND]), [ON_DEMAND]);
    }
}

#[test]
fn a_reserved_claim_is_pinned() {
    let plan = full_plan(&cluster([pool("p", [every_way(1)])]).pending(1, web()));
    assert_eq!(plan.allowed(CAPACITY_TYPE, &[RESERVED, SPOT, ON_DEMAND]), [RESERVED]);
    assert_eq!(plan.allowed(RESERVATION_ID, &["r", "other"]), ["r"]);
}

#[test]
fn pods_beyond_a_reservation_get_the_next_cheapest() {
    let plan = full_plan(&cluster([pool("p", [every_way(2)])]).pending(3, big("web")));
    assert_eq!(plan.capacity_types(), [RESERVED, RESERVED, SPOT]);
}

#[test]
fn pools_share_a_reservation() {
    let snapshot = cluster([pool("one", [every_way(1)]), pool("two", [every_way(1)])])
        .pending(1, big("web").selects(NODE_POOL, "one"))
        .pending(1, big("api").selects(NODE_POOL, "two"));
    assert_eq!(full_plan(&snapshot).capacity_types(), [RESERVED, SPOT]);
}

#[test]
fn a_spot_claim_keeps_its_choice_of_types_and_zones() {
    let mut types = [2, 4, 8, 16].map(|cpus| shape(cpus, cpus as f64).sold_as(SPOT, 0.1 * cpus as f64));
    types[0].0.offerings.last_mut().unwrap().price = 0.01;
    let plan = full_plan(&cluster([pool("p", types)]).pending(1, web()));
    assert_eq!((plan.types(), plan.zones(), plan.capacity_types()), (vec!["c2"], vec!["c"], vec![SPOT]));
    assert_eq!(plan.allowed(ZONE, &ZONES), ZONES);
    assert_eq!(plan.allowed(INSTANCE_TYPE, &["c2", "c4", "c8", "c16"]).len(), 4);
}

#[test]
fn full_spot_nodes_still_leave_a_choice_of_types() {
    let types =
        [(2, 0.1), (4, 0.199), (8, 0.397), (16, 0.793)].map(|(cpus, price)| shape(cpus, 9.0).sold_as(SPOT, price));
    for launch in &full_plan(&cluster([pool("p", types)]).pending(32, web())).launch {
        let mut requirements = launch.claim.requirements.iter().map(|stated| &stated.requirement);
        let listed = requirements.find(|requirement| requirement.key == INSTANCE_TYPE).unwrap();
        assert!(listed.values.len() > 1, "{listed}");
    }
}

#[test]
fn a_sold_out_offering_is_passed_over() {
    let types = [shape(2, 0.2).sold_out(ON_DEMAND), shape(4, 0.4).sold_out("a").sold_out("b")];
    let plan = full_plan(&cluster([pool("p", types)]).pending(1, web()));
    assert_eq!((plan.types(), plan.zones()), (vec!["c4"], vec!["c"]));
}
