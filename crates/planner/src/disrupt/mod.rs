//! Voluntary disruption: which nodes go, what replaces them, and in which order their pods leave.
//!
//! ```text
//! candidates  nodes that may go, and the price of their evictions
//! survey      on paper, the nodes that the final fleet could do without
//! search      the best set among up to a hundred of those, by trials
//! trial       a rehearsal of the evictions against kube-scheduler's scoring; new nodes for the rest
//! conduct     the order again, once the replacements run or a pod lands elsewhere
//! savings     the search again with each restraint lifted, for metrics
//! ```

mod arrivals;
mod candidates;
mod cast;
mod company;
mod conduct;
mod consolidation;
mod drift;
mod estimate;
mod hazards;
mod moves;
mod order;
mod rehearsal;
mod rest;
mod savings;
mod scoring;
mod search;
mod seating;
mod sketch;
mod stage;
mod survey;
mod trial;
mod verdict;
mod worth;

use tenon_model::{Disruption, DisruptionInput, DisruptionReason, Node, Plan, Policy, Snapshot};

use self::{
    arrivals::Arrivals,
    candidates::{Candidates, pool_of},
    cast::Cast,
    moves::Moves,
    stage::Stage,
};
pub use self::{
    conduct::order_evictions,
    savings::{SavingBlocker, savings},
    verdict::verdict,
};

/// The moves that are allowed now. `plan` is the snapshot's own: pending pods come before any move.
pub fn disrupt(snapshot: &Snapshot, plan: &Plan, review: &DisruptionInput) -> Disruption {
    let candidates = Candidates::new(snapshot, plan, review);
    let assessments = candidates.assess_all(snapshot);
    Disruption { assessments, ..find_moves(search::WORK, snapshot, plan, candidates) }
}

/// Leaves the assessments out.
fn find_moves<'a>(work: u64, snapshot: &'a Snapshot, plan: &'a Plan, mut candidates: Candidates<'a>) -> Disruption {
    let review = candidates.review;
    let mut moves = Moves::new(snapshot, plan);
    let mut nodes: Vec<_> = snapshot.nodes.iter().filter(|node| candidates.standing(node).is_some()).collect();
    nodes.sort_unstable_by(|a, b| b.price.total_cmp(&a.price).then(a.name.cmp(&b.name)));

    let proposed = review.proposed.iter().flatten().filter(|earlier| earlier.reason == DisruptionReason::Empty);
    let proposed: rustc_hash::FxHashSet<_> = proposed.flat_map(|earlier| &earlier.nodes).collect();
    for node in nodes.iter().filter(|node| review.proposed.is_none() || proposed.contains(&node.name)) {
        if may_go_now(&candidates, node, DisruptionReason::Empty) {
            candidates.take(node);
            moves.add_bare(DisruptionReason::Empty, node);
        }
    }
    drift::sort(&candidates, &mut nodes);
    for node in &nodes {
        if candidates.policy(node) == Policy::Static && may_go_now(&candidates, node, DisruptionReason::Drifted) {
            candidates.take(node);
            moves.add_bare(DisruptionReason::Drifted, node);
        }
    }
    nodes.retain(|node| !moves.removed.contains(node.name.as_str()));
    let needs_a_search = |reason| nodes.iter().any(|node| may_go_now(&candidates, node, reason));
    if !needs_a_search(DisruptionReason::Drifted) && !needs_a_search(DisruptionReason::Underutilized) {
        return Disruption { moves: moves.all, ..Disruption::default() };
    }

    let mut problem = cast::compile(snapshot);
    let arrivals = Arrivals::new(&mut problem, plan);
    let cast = Cast::new(&problem);
    let mut stage = Stage::new(&cast, &arrivals, candidates, moves);
    stage.work = work;
    let mut outgoing = drift::replace(&mut stage, &nodes);
    outgoing.extend(consolidation::consolidate(&mut stage));
    let mut outgoing: Vec<_> = outgoing.into_iter().map(|host| stage.node(host).name.clone()).collect();
    outgoing.sort_unstable();
    outgoing.dedup();
    outgoing.retain(|name| !stage.moves.removed.contains(name.as_str()));
    Disruption { moves: stage.moves.all, outgoing, ..Disruption::default() }
}

fn may_go_now(candidates: &Candidates, node: &Node, reason: DisruptionReason) -> bool {
    candidates.allowance(pool_of(node), reason) > 0 && candidates.may_go(node, reason)
}
