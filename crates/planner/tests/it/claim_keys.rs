//! A claim names only keys that any cloud's CRD accepts, and still allows only what suits its pods.

use std::sync::Arc;

use tenon_model::Requirement;

use crate::support::*;

const DISK_ZONE: &str = "topology.disk.csi.azure.com/zone";
const PRIORITY: &str = "kubernetes.azure.com/priority";
const UNLISTED: &str = "kubernetes.azure.com/unlisted";

/// Zone `a` stands for the lack of a zone, which the disk driver spells as nothing.
fn cloud() -> PoolBuilder {
    let aliased = |mut shape: TypeBuilder| {
        for offering in &mut shape.0.offerings {
            let aliases = [(DISK_ZONE, offering.zone().trim_matches('a')), (PRIORITY, offering.capacity_type())];
            let aliases = aliases.map(|(key, value)| (key.into(), value.into()));
            Arc::make_mut(&mut offering.labels).extend(aliases);
        }
        shape
    };
    let small = shape(2, 0.2).sold_as(SPOT, 0.1);
    pool("p", [small, shape(4, 0.4).sold_as(SPOT, 0.2).label(UNLISTED, "yes")].map(aliased))
}

fn keys(plan: &Checked) -> Vec<&str> {
    plan.claim().requirements.iter().map(|stated| stated.requirement.key.as_str()).collect()
}

#[test]
fn types_zones_and_capacity_types_say_what_a_pod_asked_for_in_other_keys() {
    let pod = web().selects(UNLISTED, "yes").selects(PRIORITY, ON_DEMAND).selects(DISK_ZONE, "b");
    let plan = full_plan(&cluster([cloud()]).pending(1, pod));
    assert_eq!(keys(&plan), [CAPACITY_TYPE, NODE_POOL, ZONE, INSTANCE_TYPE]);
    assert_eq!(plan.allowed(INSTANCE_TYPE, &["c2", "c4"]), ["c4"]);
    assert_eq!(plan.allowed(CAPACITY_TYPE, &[SPOT, ON_DEMAND]), [ON_DEMAND]);
    assert_eq!(plan.allowed(ZONE, &ZONES), ["b"]);
}

#[test]
fn a_volume_may_name_its_zone_by_the_drivers_key() {
    for (value, zone) in [("", "a"), ("c", "c")] {
        let mut pod = web().spreads(spread("web", ZONE)).volume_in(zone);
        Arc::make_mut(pod.0.volumes.as_mut().unwrap()).topology[0][0] = vec![Requirement::equals(DISK_ZONE, value)];
        let plan = full_plan(&cluster([cloud()]).pending(1, pod));
        assert_eq!(plan.allowed(ZONE, &ZONES), [zone]);
        assert!(!keys(&plan).contains(&DISK_ZONE));
    }
}

#[test]
fn a_key_stays_if_the_pool_states_it_or_nothing_else_can_say_it() {
    let plan = full_plan(&cluster([cloud().requires(rule(UNLISTED, Exists, ""))]).pending(1, web()));
    assert!(keys(&plan).contains(&UNLISTED));
    let reserved = pool("p", [shape(2, 0.2).reserved("one", "a", 1).reserved("two", "a", 1)]);
    let plan = full_plan(&cluster([reserved]).pending(1, web().selects(RESERVATION_ID, "two")));
    assert_eq!(plan.allowed(RESERVATION_ID, &["one", "two"]), ["two"]);
}
