//! What each restraint holds back.

use tenon_planner::Restraint;

use super::*;

/// The restraints that hold anything back, with their cents per hour.
fn savings(snapshot: &Snapshot, review: &Review) -> Vec<(Restraint, i64)> {
    let all = tenon_planner::savings(snapshot, &plan(snapshot), review.clone()).into_iter();
    all.filter(|(_, saving)| *saving != 0.0).map(|(which, saving)| (which, (saving * 100.0).round() as i64)).collect()
}

fn pod_budget() -> Blocker {
    Blocker::PodBudgets { pod: ObjectName::new(NAMESPACE, "web"), budgets: vec![ObjectName::new(NAMESPACE, "web")] }
}

#[test]
fn a_saving_goes_to_the_last_restraint_that_holds_it() {
    // A c4 would do.
    let cluster = fleet(general(), &[("c16", 4)]);
    let open = || review(&cluster);
    let cases = [
        (open(), Restraint::None),
        (open().drifted("n0").allows(Cause::Drifted, 0), Restraint::None),
        (open().paused(), Restraint::Paused),
        (open().paused().policy(Policy::Never), Restraint::Policy),
        (open().policy(Policy::WhenEmpty), Restraint::Policy),
        (open().allows(Cause::Underutilized, 0), Restraint::Budget),
        (open().restless("n0"), Restraint::ConsolidateAfter),
        (open().restless("n0").blocked("n0", pod_budget()), Restraint::PodBudget),
        (open().blocked("n0", pod_protection()), Restraint::DoNotDisrupt),
        (open().blocked("n0", Blocker::NodeProtected), Restraint::DoNotDisrupt),
        (open().threshold(0.9), Restraint::Threshold),
    ];
    for (review, restraint) in cases {
        assert_eq!(savings(&cluster, &review), [(restraint, 153 - 39)], "{:?}", *review);
    }
    assert_eq!(savings(&cluster, &open().policy(Policy::Static)), []);
    assert_eq!(savings(&cluster, &open().blocked("n0", Blocker::Nominated { until: None })), []);
}

#[test]
fn a_blocker_costs_nothing_if_another_node_can_go_instead() {
    let cluster = fleet(uniform(), &[("c4", 2), ("c4", 2)]);
    for node in ["n0", "n1"] {
        assert_eq!(savings(&cluster, &review(&cluster).blocked(node, pod_budget())), [(Restraint::None, 40)]);
    }
    assert_eq!(savings(&cluster, &review(&cluster).blocked("n0 n1", pod_budget())), [(Restraint::PodBudget, 40)]);
}

#[test]
fn the_savings_add_up_to_what_a_free_review_saves() {
    let cluster = fleet(uniform(), &[("c4", 0); 5]);
    let held = review(&cluster).allows(Cause::Empty, 1).restless("n0").blocked("n1", Blocker::NodeProtected);
    let expected = [
        (Restraint::None, 40),
        (Restraint::Budget, 80),
        (Restraint::ConsolidateAfter, 40),
        (Restraint::DoNotDisrupt, 40),
    ];
    assert_eq!(savings(&cluster, &held), expected);
}

#[test]
fn the_spot_gate_is_named() {
    let cluster = fleet(spot_pool(15), &[("c16", 4)]);
    assert_eq!(savings(&cluster, &review(&cluster)), [(Restraint::SpotToSpot, 50)]);
}
