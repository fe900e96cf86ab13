//! Consolidation in a pool that wants a choice of capacity types.

use super::*;

fn either_way() -> PoolBuilder {
    let types =
        [(2, 0.2), (4, 0.4), (8, 0.8), (16, 1.6)].map(|(cpus, price)| shape(cpus, price).sold_as(SPOT, price / 3.0));
    pool("both", types).min_values(2, rule(CAPACITY_TYPE, In, "spot on-demand"))
}

#[test]
fn an_oversized_node_shrinks_to_types_that_are_cheaper_either_way() {
    let cluster = fleet(either_way(), &[("c8", 1)]);
    let found = disrupt(&cluster, &review(&cluster));
    let claim = &found.moves[0].launch[0].claim;
    let values = |key| &claim.requirements.iter().find(|each| each.requirement.key == key).unwrap().requirement.values;
    assert_eq!(values(CAPACITY_TYPE)[..], [ON_DEMAND, SPOT]);
    assert_eq!(values(INSTANCE_TYPE)[..], ["c2", "c4"]);
}

#[test]
fn a_node_stays_if_only_spot_would_be_cheaper() {
    let cluster = fleet(either_way(), &[("c2", 1)]);
    assert_eq!(moves(&cluster, &review(&cluster)), NONE);
    let lenient = cluster.best_effort();
    assert_eq!(moves(&lenient, &review(&lenient)), ["n0 -> c2"]);
}
