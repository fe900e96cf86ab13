//! A running cluster that has lost some of its pods, and random rules for its disruption.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use tenon_model::{Blocker, DisruptionInput, ObjectName, Policy, Role, Snapshot};

use super::{Dice, Size};
use crate::build::review;

/// Takes a cluster whose plan is carried out. In some scenarios a few of the pods that it loses are pending again.
pub fn scale_in(mut snapshot: Snapshot) -> (Snapshot, DisruptionInput) {
    let dice = &mut Dice { random: ChaCha8Rng::seed_from_u64(!snapshot.seed), size: Size::Small };
    let lost = dice.pick(&[20, 50, 70]);
    let pending = dice.pick(&[0, 0, 20]);
    for node in &mut snapshot.nodes {
        let gone: Vec<_> = node.pods.extract_if(.., |pod| pod.spec.daemon_set.is_none() && dice.chance(lost)).collect();
        snapshot.pending.extend(gone.into_iter().filter(|pod| !pod.terminating && dice.chance(pending)));
        for pod in &mut node.pods {
            pod.deletion_cost = if dice.chance(5) { dice.pick(&[i32::MIN, 1 << 28]) } else { 0 };
            pod.role = if dice.chance(2) { Role::Static } else { pod.role };
        }
    }
    let review = rules(dice, &snapshot);
    (snapshot, review)
}

fn rules(dice: &mut Dice, snapshot: &Snapshot) -> DisruptionInput {
    let mut rules = review(snapshot).threshold(dice.pick(&[0.0, 0.1, 0.1, 0.4]));
    rules.0.settings.spot_to_spot = dice.chance(50);
    rules.0.settings.paused = dice.chance(2);
    for pool in rules.0.pools.values_mut() {
        if dice.chance(35) {
            use Policy::*;
            pool.policy = dice.pick(&[Never, WhenEmpty, Balanced, Balanced, Balanced, Static]);
        }
        for remaining in &mut pool.budgets {
            remaining.nodes = dice.pick(&[0, 1, 2, 3, 100, 100, 100, 100]);
        }
    }
    let pod = ObjectName::default();
    let drifted = dice.pick(&[0, 0, 20, 100]);
    let blockers = [
        Blocker::NodeProtected,
        Blocker::Nominated { until: None },
        Blocker::PodProtected { pod: pod.clone(), until: None },
        Blocker::PodBudgets { pod: pod.clone(), budgets: vec![pod] },
    ];
    for name in rules.nodes.keys().cloned().collect::<Vec<_>>() {
        let has_deadline = dice.chance(30);
        rules = rules.with(&name, |eligibility| eligibility.has_deadline = has_deadline);
        if dice.chance(drifted) {
            rules = rules.drifted(&name);
        }
        if dice.chance(10) {
            rules = rules.too_recent(&name);
        }
        if dice.chance(10) {
            rules = rules.blocked(&name, dice.pick(&blockers));
        }
    }
    rules.0
}
