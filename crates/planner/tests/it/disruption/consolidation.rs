//! Which nodes give way to which.

use tenon_model::Role;

use super::*;

#[track_caller]
fn consolidated(cluster: &Cluster) -> Vec<String> {
    moves(cluster, &review(cluster))
}

#[test]
fn an_empty_node_goes_under_every_policy_that_consolidates() {
    let cluster = fleet(general(), &[("c4", 0)]);
    for policy in [Policy::WhenEmpty, Policy::WhenEmptyOrUnderutilized, Policy::Balanced] {
        let found = disrupt(&cluster, &review(&cluster).policy(policy)).moves;
        assert_eq!(Vec::from_iter(found.iter().map(|each| each.reason)), [DisruptionReason::Empty], "{policy:?}");
    }
    for policy in [Policy::Never, Policy::Static] {
        assert_eq!(moves(&cluster, &review(&cluster).policy(policy)), NONE, "{policy:?}");
    }
}

#[test]
fn daemons_static_pods_and_terminating_pods_leave_a_node_empty() {
    let (daemon, mut mirror) = (pod("agent", 100).with(|spec| spec.daemon_set = Some("agent".into())), web());
    mirror.0.role = Role::Static;
    let node = node("n0", &general(), "c4", "a").runs(1, daemon).runs(1, mirror).runs(1, web().terminating());
    let cluster = cluster([general()]).node(node);
    assert_eq!(moves(&cluster, &review(&cluster).policy(Policy::WhenEmpty)), ["n0"]);
}

#[test]
fn when_empty_leaves_a_node_with_pods_alone() {
    let cluster = fleet(general(), &[("c16", 1)]);
    assert_eq!(moves(&cluster, &review(&cluster).policy(Policy::WhenEmpty)), NONE);
}

#[test]
fn a_node_goes_when_its_pods_fit_elsewhere() {
    assert_eq!(consolidated(&fleet(general(), &[("c8", 7), ("c2", 1)])), ["n1"]);
}

#[test]
fn a_node_shrinks() {
    assert_eq!(consolidated(&fleet(general(), &[("c16", 4)])), ["n0 -> c4"]);
}

#[test]
fn two_nodes_become_one() {
    let pool = pool("p", [shape(4, 0.4), shape(6, 0.5)]);
    assert_eq!(consolidated(&fleet(pool, &[("c4", 3), ("c4", 3)])), ["n0 n1 -> c6"]);
}

#[test]
fn three_nodes_become_two() {
    let pool = pool("p", [shape(4, 0.4), shape(6, 0.5)]);
    assert_eq!(consolidated(&fleet(pool, &[("c4", 4); 3])), ["n0 n1 n2 -> c6 c6"]);
}

#[test]
fn one_node_splits_in_two() {
    assert_eq!(consolidated(&fleet(general(), &[("c16", 10)])), ["n0 -> c2 c8"]);
}

#[test]
fn nodes_of_two_pools_merge() {
    let pools = ["one", "two"].map(|name| pool(name, [shape(4, 0.4), shape(6, 0.5)]));
    let [first, second] = pools.each_ref().map(|pool| node(&pool.0.name, pool, "c4", "a").runs(3, web()));
    assert_eq!(consolidated(&cluster(pools).node(first).node(second)), ["one two -> c6"]);
}

#[test]
fn of_two_equal_savings_the_one_with_fewer_evictions_wins() {
    assert_eq!(consolidated(&fleet(uniform(), &[("c4", 3), ("c4", 1)])), ["n1"]);
    assert_eq!(consolidated(&fleet(uniform(), &[("c4", 1), ("c4", 3)])), ["n0"]);
}

#[test]
fn a_small_saving_is_not_worth_its_evictions() {
    let cluster = fleet(general(), &[("c4", 4), ("c4", 4)]);
    assert_eq!(consolidated(&cluster), NONE);
    assert_eq!(moves(&cluster, &review(&cluster).threshold(0.0)), ["n0 n1 -> c8"]);
}

#[test]
fn balanced_takes_only_moves_that_score_a_half() {
    let pool = pool("p", [shape(4, 0.6), shape(8, 0.9), shape(16, 1.6)]);
    let (half, quarter) = (fleet(pool.clone(), &[("c16", 8)]), fleet(pool, &[("c16", 4)]));
    assert_eq!(consolidated(&half), ["n0 -> c8"]);
    assert_eq!(moves(&half, &review(&half).policy(Policy::Balanced)), NONE);
    assert_eq!(moves(&quarter, &review(&quarter).policy(Policy::Balanced)), ["n0 -> c4"]);
}

#[test]
fn one_spot_node_needs_the_gate_and_fifteen_cheaper_types() {
    let (narrow, wide) = (fleet(spot_pool(14), &[("c16", 3)]), fleet(spot_pool(20), &[("c16", 3)]));
    assert_eq!(consolidated(&wide), NONE);
    assert_eq!(moves(&narrow, &review(&narrow).spot_to_spot()), NONE);
    let found = disrupt(&wide, &review(&wide).spot_to_spot());
    let mut requirements = found.moves[0].launch[0].claim.requirements.iter().map(|stated| &stated.requirement);
    assert_eq!(requirements.find(|it| it.key == INSTANCE_TYPE).map(|it| it.values.len()), Some(15));
}

#[test]
fn several_spot_nodes_need_only_the_gate() {
    let cluster = fleet(spot_pool(1), &[("c16", 2), ("c16", 2)]);
    assert_eq!(moves(&cluster, &review(&cluster).spot_to_spot()), ["n0 n1 -> c4-0"]);
}

#[test]
fn a_spot_node_is_deleted_without_the_gate() {
    assert_eq!(consolidated(&fleet(spot_pool(1), &[("c16", 1), ("c16", 9)])), ["n0"]);
}

#[test]
fn room_on_a_recently_changed_or_booting_node_does_not_count() {
    let mut cluster = fleet(uniform(), &[("c4", 1), ("c4", 2)]);
    assert_eq!(moves(&cluster, &review(&cluster).too_recent("n1")), NONE);
    cluster.0.nodes[1].stage = NodeStage::Booting;
    assert_eq!(consolidated(&cluster), NONE);
}

#[test]
fn pending_pods_come_first() {
    assert_eq!(consolidated(&fleet(uniform(), &[("c4", 2), ("c4", 2)]).pending(1, web())), NONE);
}

#[test]
fn a_second_review_confirms_what_was_proposed_and_nothing_else() {
    let cluster = fleet(general(), &[("c16", 4)]);
    let proposed = Some(disrupt(&cluster, &review(&cluster)).moves);
    let confirm =
        |cluster, review: ReviewBuilder| moves(cluster, &DisruptionInput { proposed: proposed.clone(), ..review.0 });
    assert_eq!(confirm(&cluster, review(&cluster)), ["n0 -> c4"]);
    let later = fleet(general(), &[("c16", 4), ("c8", 1), ("c4", 0)]);
    assert_eq!(confirm(&later, review(&later).too_recent("n0")), NONE);
}

#[test]
fn a_preference_that_nothing_meets_keeps_no_node() {
    let prefers_spot = web().prefers(1, rule(tenon_model::keys::CAPACITY_TYPE, tenon_model::Operator::In, SPOT));
    let pool = uniform();
    let half_full = |name| node(name, &pool, "c4", "a").runs(2, prefers_spot.clone());
    let cluster = cluster([pool.clone()]).node(half_full("n0")).node(half_full("n1"));
    assert_eq!(removed(&disrupt(&cluster, &review(&cluster))), 1);
}

#[test]
fn a_node_is_not_empty_while_it_runs_a_pod_that_is_cheap_to_evict() {
    let mut cheap = pod("import", 15_000);
    cheap.0.deletion_cost = i32::MIN;
    for pod in [cheap, pod("import", 15_000).priority(i32::MIN)] {
        let cluster = cluster([general()]).node(node("n0", &general(), "c16", "a").runs(1, pod));
        assert_eq!(moves(&cluster, &review(&cluster).policy(Policy::WhenEmpty)), NONE);
        assert_eq!(moves(&cluster, &review(&cluster)), NONE);
    }
}
