//! What each blocker holds back.

use tenon_planner::SavingBlocker;

use super::*;

/// The blockers that hold anything back, with their cents per hour.
fn savings(snapshot: &Snapshot, review: &DisruptionInput) -> Vec<(SavingBlocker, i64)> {
    let all = tenon_planner::savings(snapshot, &plan(snapshot), review.clone()).into_iter();
    all.filter(|(_, saving)| *saving != 0.0).map(|(which, saving)| (which, (saving * 100.0).round() as i64)).collect()
}

fn pod_budget() -> Blocker {
    Blocker::PodBudgets { pod: ObjectName::new(NAMESPACE, "web"), budgets: vec![ObjectName::new(NAMESPACE, "web")] }
}

#[test]
fn a_saving_goes_to_the_last_blocker_that_holds_it() {
    // A c4 would do.
    let cluster = fleet(general(), &[("c16", 4)]);
    let open = || review(&cluster);
    let cases = [
        (open(), SavingBlocker::None),
        (open().drifted("n0").allows(DisruptionReason::Drifted, 0), SavingBlocker::None),
        (open().paused(), SavingBlocker::Paused),
        (open().paused().policy(Policy::Never), SavingBlocker::Policy),
        (open().policy(Policy::WhenEmpty), SavingBlocker::Policy),
        (open().allows(DisruptionReason::Underutilized, 0), SavingBlocker::Budget),
        (open().too_recent("n0"), SavingBlocker::ConsolidateAfter),
        (open().too_recent("n0").blocked("n0", pod_budget()), SavingBlocker::PodBudget),
        (open().blocked("n0", pod_protection()), SavingBlocker::DoNotDisrupt),
        (open().blocked("n0", Blocker::NodeProtected), SavingBlocker::DoNotDisrupt),
        (open().threshold(0.9), SavingBlocker::Threshold),
    ];
    for (review, blocker) in cases {
        assert_eq!(savings(&cluster, &review), [(blocker, 153 - 39)], "{:?}", *review);
    }
    assert_eq!(savings(&cluster, &open().policy(Policy::Static)), []);
    assert_eq!(savings(&cluster, &open().blocked("n0", Blocker::Nominated { until: None })), []);
}

#[test]
fn a_blocker_costs_nothing_if_another_node_can_go_instead() {
    let cluster = fleet(uniform(), &[("c4", 2), ("c4", 2)]);
    for node in ["n0", "n1"] {
        assert_eq!(savings(&cluster, &review(&cluster).blocked(node, pod_budget())), [(SavingBlocker::None, 40)]);
    }
    assert_eq!(savings(&cluster, &review(&cluster).blocked("n0 n1", pod_budget())), [(SavingBlocker::PodBudget, 40)]);
}

#[test]
fn the_savings_add_up_to_what_a_free_review_saves() {
    let cluster = fleet(uniform(), &[("c4", 0); 5]);
    let held =
        review(&cluster).allows(DisruptionReason::Empty, 1).too_recent("n0").blocked("n1", Blocker::NodeProtected);
    let expected = [
        (SavingBlocker::None, 40),
        (SavingBlocker::Budget, 80),
        (SavingBlocker::ConsolidateAfter, 40),
        (SavingBlocker::DoNotDisrupt, 40),
    ];
    assert_eq!(savings(&cluster, &held), expected);
}

#[test]
fn the_spot_gate_is_named() {
    let cluster = fleet(spot_pool(15), &[("c16", 4)]);
    assert_eq!(savings(&cluster, &review(&cluster)), [(SavingBlocker::SpotToSpot, 50)]);
}
