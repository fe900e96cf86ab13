//! What holds for every generated cluster after a scale-in.

use std::{cell::RefCell, collections::BTreeSet};

use tenon_checker::{Size, apply_moves, scale_in, shuffle};
use tenon_model::Verdict;

use super::*;

fn for_all(small: u64, medium: u64, property: impl Fn(Snapshot, DisruptionInput)) {
    crate::properties::for_all(&[(Size::Small, small), (Size::Medium, medium)], |snapshot| {
        let (snapshot, review) = scale_in(apply(&snapshot, &tenon_planner::plan(&snapshot), Progress::Bound));
        property(snapshot, review);
    });
}

#[test]
fn every_disruption_is_valid_and_so_is_its_confirmation() {
    let (kinds, runs) = (RefCell::new(BTreeSet::new()), RefCell::new(0));
    for_all(300, 30, |snapshot, review| {
        let found = disrupt(&snapshot, &review).moves;
        kinds.borrow_mut().extend(found.iter().map(|each| (each.reason, each.launch.is_empty())));
        *runs.borrow_mut() += 1;
        disrupt(&snapshot, &DisruptionInput { proposed: Some(found), ..review });
    });
    assert!(runs.take() < 300 || kinds.borrow().len() == 5, "some kind of move never occurs: {kinds:?}");
}

#[test]
fn the_order_of_the_input_has_no_effect() {
    for_all(100, 10, |snapshot, review| {
        assert_eq!(disrupt(&snapshot, &review), disrupt(&shuffle(&snapshot, snapshot.seed), &review));
    });
}

#[test]
fn every_node_has_a_verdict_that_agrees_with_the_moves() {
    for_all(100, 0, |snapshot, review| {
        let (plan, found) = (plan(&snapshot), disrupt(&snapshot, &review));
        for node in &snapshot.nodes {
            let verdict = tenon_planner::verdict(&snapshot, &plan, &review, &found, node);
            let goes = found.moves.iter().any(|each| each.nodes.contains(&node.name));
            assert_eq!(matches!(verdict, Verdict::Goes(_)), goes, "{verdict:?}");
            assert_eq!(verdict == Verdict::NoCandidate, !review.nodes.contains_key(&node.name), "{verdict:?}");
            let Some(assessment) = found.assessments.iter().find(|it| it.node == node.name) else {
                assert_eq!(verdict, Verdict::NoCandidate);
                continue;
            };
            match (&assessment.obstacle, &verdict) {
                (_, Verdict::Goes(at)) => assert!(assessment.eligible_for.contains(&found.moves[*at].reason)),
                (None | Some(Verdict::Budget { .. }), _) => {
                    assert!(assessment.eligible_for.contains(&assessment.reason))
                }
                (Some(obstacle), _) => assert_eq!(*obstacle, verdict),
            }
        }
    });
}

#[test]
fn a_steady_workload_settles_and_only_drift_raises_its_cost() {
    let cost = |snapshot: &Snapshot| snapshot.nodes.iter().map(|node| node.price).sum::<f64>();
    for_all(100, 10, |mut snapshot, mut rules| {
        for _ in 0..3 * snapshot.nodes.len() + 3 {
            // The pods of a static pool's renewed node are not planned.
            snapshot.pending.clear();
            let found = disrupt(&snapshot, &rules).moves;
            if found.is_empty() {
                return;
            }
            let next = apply_moves(&snapshot, &found);
            let drift = found.iter().filter(|each| each.reason == DisruptionReason::Drifted);
            let ceiling = cost(&snapshot) - drift.clone().map(|each| each.saving).sum::<f64>();
            assert!(cost(&next) < ceiling || drift.count() == found.len(), "{} to {}", cost(&snapshot), cost(&next));
            let mut eligibilities = review(&next).0.nodes;
            for (name, new) in &mut eligibilities {
                *new = rules.nodes.remove(name).unwrap_or_default();
            }
            (snapshot, rules.nodes) = (next, eligibilities);
        }
        panic!("the fleet does not come to rest");
    });
}
