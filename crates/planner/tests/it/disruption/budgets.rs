//! How many nodes go at once, and what keeps one.

use super::*;

#[test]
fn a_budget_counts_only_for_its_reason() {
    let cluster = fleet(uniform(), &[("c4", 0); 3]);
    assert_eq!(removed(&disrupt(&cluster, &review(&cluster).allows(DisruptionReason::Empty, 2))), 2);
    assert_eq!(removed(&disrupt(&cluster, &review(&cluster).allows(DisruptionReason::Underutilized, 0))), 3);
}

#[test]
fn a_node_that_goes_for_one_reason_uses_up_the_others() {
    let cluster = fleet(general(), &[("c2", 0), ("c16", 4)]);
    assert_eq!(moves(&cluster, &review(&cluster).allows(DisruptionReason::Underutilized, 1)), ["n0"]);
    assert_eq!(moves(&cluster, &review(&cluster).allows(DisruptionReason::Underutilized, 2)), ["n0", "n1 -> c4"]);
}

#[test]
fn nodes_that_wait_for_the_budget_are_outgoing() {
    let cluster = fleet(uniform(), &[("c4", 1); 8]);
    let found = disrupt(&cluster, &review(&cluster).allows(DisruptionReason::Underutilized, 2));
    assert_eq!((removed(&found), found.outgoing.len()), (2, 4));
    let found = disrupt(&cluster, &review(&cluster).allows(DisruptionReason::Underutilized, 0));
    assert_eq!((found.moves, found.outgoing), (vec![], vec![]));
}

#[test]
fn a_tight_budget_moves_no_pod_twice() {
    let (mut cluster, mut pods) = (fleet(uniform(), &[("c4", 1); 8]).0, Vec::new());
    for _ in 0..6 {
        let found = disrupt(&cluster, &review(&cluster).allows(DisruptionReason::Underutilized, 1));
        pods.extend(found.moves.iter().flat_map(|each| evicted(&each.steps)).cloned());
        cluster = tenon_checker::apply_moves(&cluster, &found.moves);
    }
    assert_eq!((cluster.nodes.len(), pods.len()), (2, 6));
}

#[test]
fn a_pause_stops_every_reason() {
    let cluster = fleet(general(), &[("c2", 0), ("c16", 4), ("c4", 4)]);
    let found = disrupt(&cluster, &review(&cluster).drifted("n2").paused());
    assert_eq!((found.moves, found.outgoing), (vec![], vec![]));
}

#[test]
fn a_blocked_node_stays_and_may_take_pods() {
    let cluster = fleet(uniform(), &[("c4", 1), ("c4", 3)]);
    assert_eq!(moves(&cluster, &review(&cluster).blocked("n0", pod_protection())), ["n1"]);
}
