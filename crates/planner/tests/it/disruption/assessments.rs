//! What the planner says of each node before it searches.

use tenon_model::{
    DisruptionReason::{Drifted, Empty, Underutilized},
    Verdict,
};

use super::*;

fn assess(snapshot: &Snapshot, review: &DisruptionInput) -> (Vec<DisruptionReason>, DisruptionReason, Option<Verdict>) {
    let first = disrupt(snapshot, review).assessments.remove(0);
    (first.eligible_for, first.reason, first.obstacle)
}

#[test]
fn each_running_node_that_is_eligible_is_assessed_in_order_of_name() {
    let mut cluster = fleet(general(), &[("c4", 0), ("c4", 1), ("c4", 1), ("c4", 1)]);
    let mut review = review(&cluster);
    review.0.nodes.remove("n1");
    cluster.0.nodes[2].stage = NodeStage::Reserved;
    cluster.0.nodes.reverse();
    for review in [review.clone(), review.paused()] {
        let all = disrupt(&cluster, &review).assessments;
        let names: Vec<_> = all.iter().map(|it| (it.node.as_str(), it.pool.as_str())).collect();
        assert_eq!(names, [("n0", "general"), ("n3", "general")]);
    }
}

#[test]
fn a_node_is_judged_by_its_most_urgent_reason() {
    let (empty, busy) = (fleet(general(), &[("c4", 0)]), fleet(general(), &[("c4", 1)]));
    assert_eq!(assess(&empty, &review(&empty).drifted("n0")), (vec![Empty, Drifted], Empty, None));
    assert_eq!(assess(&empty, &review(&empty).drifted("n0").too_recent("n0")), (vec![Drifted], Drifted, None));
    assert_eq!(assess(&busy, &review(&busy).drifted("n0")), (vec![Drifted, Underutilized], Drifted, None));
    assert_eq!(assess(&busy, &review(&busy)), (vec![Underutilized], Underutilized, None));
}

#[test]
fn a_pod_that_is_cheap_to_evict_does_not_make_its_node_empty() {
    let mut cluster = fleet(general(), &[("c4", 1)]);
    cluster.0.nodes[0].pods[0].deletion_cost = -i32::MAX;
    let kept = Some(Verdict::Policy(Policy::WhenEmpty));
    assert_eq!(assess(&cluster, &review(&cluster).policy(Policy::WhenEmpty)), (vec![], Underutilized, kept));
}

#[test]
fn a_budget_is_the_obstacle_only_if_it_had_nothing_left_and_there_is_no_other() {
    let cluster = fleet(general(), &[("c4", 0), ("c4", 0)]);
    let spent = review(&cluster).allows(Empty, 0);
    let remaining = spent.pools["general"].budgets[Empty as usize].clone();
    assert_eq!(
        assess(&cluster, &spent),
        (vec![Empty], Empty, Some(Verdict::Budget { reason: Empty, budget: remaining }))
    );
    let blocked = spent.blocked("n0", pod_protection());
    assert_eq!(assess(&cluster, &blocked), (vec![], Empty, Some(Verdict::Blocked(pod_protection()))));

    let found = disrupt(&cluster, &review(&cluster).allows(Empty, 1));
    assert_eq!(removed(&found), 1);
    assert!(found.assessments.iter().all(|it| it.obstacle.is_none()));
}
