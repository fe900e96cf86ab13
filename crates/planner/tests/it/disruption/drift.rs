//! Replacing drifted nodes.

use std::collections::BTreeSet;

use super::*;

#[test]
fn a_drifted_node_is_replaced_whatever_the_price_policy_or_recent_activity() {
    let mut cluster = fleet(uniform(), &[("c4", 4)]);
    cluster.0.nodes[0].price = 0.1;
    assert_eq!(moves(&cluster, &review(&cluster).drifted("n0").too_recent("n0").policy(Policy::Never)), ["n0 -> c4"]);
}

#[test]
fn a_batch_is_repacked() {
    let cluster = fleet(general(), &[("c4", 3), ("c4", 3), ("c2", 2)]);
    assert_eq!(moves(&cluster, &review(&cluster).drifted("n0 n1 n2")), ["n0 n1 n2 -> c8"]);
}

#[test]
fn a_roll_moves_each_pod_once() {
    let (mut cluster, mut pods) = (fleet(uniform(), &[("c4", 2); 6]).0, Vec::new());
    for waiting in [4, 2, 0] {
        let old: Vec<_> = cluster.nodes.iter().map(|node| &*node.name).filter(|name| name.starts_with('n')).collect();
        let review =
            review(&cluster).drifted(&old.join(" ")).allows(DisruptionReason::Drifted, 2).policy(Policy::WhenEmpty);
        let found = disrupt(&cluster, &review);
        assert_eq!((removed(&found), found.outgoing.len()), (2, waiting));
        pods.extend(found.moves.iter().flat_map(|each| evicted(&each.steps)).cloned());
        cluster = tenon_checker::apply_moves(&cluster, &found.moves);
    }
    assert_eq!((pods.len(), BTreeSet::from_iter(&pods).len(), cluster.nodes.len()), (12, 12, 3));
}

#[test]
fn a_deadline_overrules_a_pods_protection_but_not_the_nodes() {
    let cluster = fleet(uniform(), &[("c4", 4)]);
    let blocked = |blocker| review(&cluster).drifted("n0").blocked("n0", blocker);
    let hurried = |blocker| blocked(blocker).with("n0", |eligibility| eligibility.has_deadline = true);
    assert_eq!(moves(&cluster, &blocked(pod_protection())), NONE);
    assert_eq!(moves(&cluster, &hurried(pod_protection())), ["n0 -> c4"]);
    assert_eq!(moves(&cluster, &hurried(Blocker::NodeProtected)), NONE);
}

#[test]
fn a_node_whose_pod_has_nowhere_to_go_does_not_hold_up_the_others() {
    let stuck = node("a-stuck", &uniform(), "c4", "a").runs(1, web().selects("gone", "true"));
    let cluster = fleet(uniform(), &[("c4", 4)]).node(stuck);
    assert_eq!(
        moves(&cluster, &review(&cluster).drifted("a-stuck n0").allows(DisruptionReason::Drifted, 1)),
        ["n0 -> c4"]
    );
}

#[test]
fn a_static_node_is_renewed() {
    let mut cluster = fleet(uniform(), &[("c4", 1), ("c4", 0)]);
    cluster.0.pools.clear();
    let found = disrupt(&cluster, &review(&cluster).policy(Policy::Static).drifted("n0 n1"));
    assert_eq!(Vec::from_iter(found.moves.iter().map(|each| each.is_renewal)), [true, true]);
}
