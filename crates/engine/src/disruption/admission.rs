//! Starts the planner's moves, if they still hold.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use tenon_api::keys;
use tenon_model::{Disruption, DisruptionInput, DisruptionReason, EvictionStep as Action, Move, Text};

use super::{
    Summary, candidates, marks, report,
    review::{self, Question},
    underway::{Order, Source, Stage, Underway, claim_of},
};
use crate::{
    Fact,
    agenda::Job,
    step::{Step, label_of, name_of},
};

/// Karpenter's wait, in which a dip in demand may pass.
const VALIDATION: SignedDuration = SignedDuration::from_secs(15);

/// Takes a review's answer. `None` means that the planner failed.
pub fn admit(step: &mut Step, answer: Option<Disruption>) {
    let Some(question) = step.memory.disruption.reviews.answered(step.now) else { return };
    step.memory.agenda.wake(Job::Provision);
    step.memory.agenda.wake(Job::DisruptionInput);
    let Some(Disruption { moves, outgoing, .. }) = answer.filter(|_| !has_pool_changed(step, &question)) else {
        return;
    };
    if question.is_validation && moves.iter().all(|each| each.reason == DisruptionReason::Drifted) {
        step.memory.outbox.report(Fact::ProposalDropped);
    }
    candidates::rejected(step, &question.proposed, &moves);
    question.removed_zones.warn_unless_moving(step, &moves);
    if moves.is_empty() && outgoing.is_empty() && !question.is_validation {
        candidates::kept(step, &question.examined);
    }
    let (ripe, unripe): (Vec<_>, Vec<_>) =
        moves.into_iter().partition(|each| question.is_validation || each.reason == DisruptionReason::Drifted);
    unripe.iter().for_each(|each| candidates::proposed(step, each));
    let state = &mut step.memory.disruption;
    state.reviews.proposal = (!unripe.is_empty()).then(|| (step.now + VALIDATION, unripe));
    if ripe.is_empty() {
        return marks::lift_outgoing_if_idle(step);
    }
    let (running, (_, mut review)) = (state.moves.len(), review::look(step));
    for planned in ripe {
        match prepare(step, &question, &mut review, planned) {
            Some(underway) => {
                candidates::approved(step, &review, &underway.summary);
                start(step, underway);
            }
            None => step.memory.disruption.reviews.outdate(&mut step.memory.agenda),
        }
    }
    if step.memory.disruption.moves[running..].iter().any(|each| !each.steps.is_empty()) {
        let keeps_earlier = running > 0 || step.memory.disruption.successors.are_expected();
        marks::set_outgoing(step, &outgoing, keeps_earlier);
    }
}

/// Its edit has asked for another review.
fn has_pool_changed(step: &Step, question: &Question) -> bool {
    question.pools.iter().any(|seen| {
        let identity = |pool: &tenon_api::NodePool| (pool.metadata.uid.clone(), pool.metadata.generation);
        step.inventory.pool(name_of(&**seen)).is_none_or(|pool| identity(pool) != identity(seen))
    })
}

/// Checks the move against the live `review`, and charges it to that review's budgets.
fn prepare(step: &Step, question: &Question, review: &mut DisruptionInput, planned: Move) -> Option<Underway> {
    let Move { reason: cause, nodes, launch, place, steps, is_renewal, saving, .. } = planned;
    let source = |node: &Text| {
        let (standing, claim) = (review.nodes.get(node)?, claim_of(step.inventory, node)?);
        let holds = match cause {
            DisruptionReason::Drifted => standing.drift.is_some(),
            _ => standing.consolidatable_at.is_none() && !question.grown.contains(node),
        };
        (holds && standing.blocker_of(cause).is_none()).then(|| Source {
            node: node.clone(),
            claim: name_of(claim).into(),
            pool: label_of(claim, keys::NODE_POOL),
            has_deadline: cause == DisruptionReason::Drifted && standing.has_deadline,
            has_newcomer: false,
            is_left_out: false,
            held_since: None,
            pod_list: None,
        })
    };
    let sources: Vec<_> = nodes.iter().map(source).collect::<Option<_>>()?;
    let stays = |node: &Text| step.inventory.node(node).is_some_and(|node| !node.is_leaving());
    place.iter().all(|placement| stays(&placement.node)).then_some(())?;
    let order = |pool: &Text, launch| Some(Order { pool: step.inventory.pool(pool)?.clone(), launch });
    let renewals = sources.iter().filter(|_| is_renewal).map(|source| order(&source.pool, None));
    let orders = launch.iter().map(|launch| order(&launch.claim.pool, Some(launch.clone())));
    let orders: Vec<_> = orders.chain(renewals).collect::<Option<_>>()?;
    charge(review, cause, &sources)?;

    let groups = place.iter().map(|each| (&each.node, &each.pods));
    let groups = groups.chain(launch.iter().map(|each| (&each.name, &each.pods)));
    let homes: BTreeMap<_, _> =
        groups.flat_map(|(home, pods)| pods.iter().map(move |pod| (pod.clone(), home.clone()))).collect();
    let mut pools: Vec<_> = sources.iter().map(|source| source.pool.clone()).collect();
    pools.sort_unstable();
    pools.dedup();
    let is_needed = |action: &Action| step.config.steering || !matches!(action, Action::Open(_));
    Some(Underway {
        id: step.memory.disruption.moves_started,
        summary: Summary { cause, nodes, pools, replacements: orders.len(), evictions: homes.len(), saving },
        stage: Stage::Marking,
        since: step.now,
        sources,
        orders,
        replacements: Vec::new(),
        is_renewal,
        is_priced: cause == DisruptionReason::Drifted,
        steps: steps.into_iter().filter(is_needed).collect(),
        homes,
        surge: Default::default(),
        flight: None,
        opening: None,
        unplaced: Vec::new(),
        evicted: BTreeSet::new(),
        waiting_since: None,
        stalled_since: None,
        next_check: step.now,
        has_deleted: false,
        unused: Vec::new(),
    })
}

fn charge(review: &mut DisruptionInput, cause: DisruptionReason, sources: &[Source]) -> Option<()> {
    let mut counts = BTreeMap::<_, u32>::new();
    sources.iter().for_each(|source| *counts.entry(&source.pool).or_default() += 1);
    for (pool, count) in &counts {
        (review.pools.get(*pool)?.budgets[cause as usize].nodes >= *count).then_some(())?;
    }
    for (pool, count) in counts {
        for allowance in &mut review.pools.get_mut(pool)?.budgets {
            allowance.nodes = allowance.nodes.saturating_sub(count);
        }
    }
    Some(())
}

fn start(step: &mut Step, underway: Underway) {
    report::started(step, &underway);
    for source in &underway.sources {
        step.memory.disruption.marked.insert(source.claim.clone(), underway.cause());
        step.memory.agenda.wake(Job::Claim(source.claim.clone()));
    }
    let state = &mut step.memory.disruption;
    state.conducting.await_taints(step.now);
    state.moves_started += 1;
    state.moves.push(underway);
    step.memory.agenda.wake(Job::Moves);
}
