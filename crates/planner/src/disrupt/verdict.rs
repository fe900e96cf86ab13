//! Says why one node stays or goes.

use tenon_model::{
    Alternative, Assessment, Disruption, DisruptionInput, DisruptionReason, Node, Objection, Plan, Policy, Snapshot,
    Verdict,
};

use super::{
    arrivals::Arrivals,
    candidates::{Candidates, pool_of},
    cast::{self, Cast},
    moves::Moves,
    sketch::Sketch,
    stage::Stage,
};
use crate::diagnose::Diagnosis;

/// `disruption` is what [`disrupt`](super::disrupt) made of the same arguments.
pub fn verdict(
    snapshot: &Snapshot,
    plan: &Plan,
    review: &DisruptionInput,
    disruption: &Disruption,
    node: &Node,
) -> Verdict {
    if let Some(at) = disruption.moves.iter().position(|each| each.nodes.contains(&node.name)) {
        return Verdict::Goes(at);
    }
    let mut candidates = Candidates::new(snapshot, plan, review);
    let removed: rustc_hash::FxHashSet<_> = disruption.moves.iter().flat_map(|each| &each.nodes).collect();
    snapshot.nodes.iter().filter(|other| removed.contains(&other.name)).for_each(|other| candidates.take(other));
    let Assessment { reason, obstacle, .. } = candidates.assess(node);
    match obstacle {
        // A budget is named only if the node would go otherwise, which takes a trial.
        None | Some(Verdict::Budget { .. }) => {}
        Some(obstacle) => return obstacle,
    }
    let allowance = review.pools[pool_of(node)].budgets[reason as usize].clone();
    let over_budget =
        (candidates.allowance(pool_of(node), reason) == 0).then_some(Verdict::Budget { reason, allowance });
    if reason == DisruptionReason::Empty || candidates.policy(node) == Policy::Static {
        return over_budget.unwrap_or(Verdict::NoCandidate);
    }

    let mut problem = cast::compile(snapshot);
    let arrivals = Arrivals::new(&mut problem, plan);
    let cast = Cast::new(&problem);
    let mut stage = Stage::new(&cast, &arrivals, candidates, Moves::new(snapshot, plan));
    for host in 0..problem.nodes.len() {
        let other = stage.node(host);
        if removed.contains(&other.name) || (reason == DisruptionReason::Drifted && stage.candidates.is_drifted(other))
        {
            stage.fleet.set_shut(host, true);
        }
    }
    let sources = vec![stage.hosts[node.name.as_str()]];
    let must_save = (reason == DisruptionReason::Underutilized).then(|| stage.candidates.toll(node));
    let trial = Sketch::new(&cast, &stage.fleet, sources, snapshot.seed, must_save).finish(stage.fleet.effort);
    if let Some(mover) = trial.homeless.first() {
        return Verdict::NoRoom {
            pod: mover.pod.name.clone(),
            reason: Diagnosis::new(&trial.fleet).reason(mover.class),
        };
    }
    let (launch, objection) = trial.claims(&stage.candidates, reason);
    let alternative = Alternative { launch, saving: trial.saving, evictions: trial.evictions.len() };
    match (objection, over_budget) {
        (None, Some(over_budget)) => over_budget,
        (objection, _) => Verdict::Declined { alternative, objection: objection.unwrap_or(Objection::Outbid) },
    }
}
