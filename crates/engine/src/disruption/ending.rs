//! A move's end: the old claims are deleted, or else the replacements that no pod needs.

use jiff::SignedDuration;
use tenon_api::{Condition, keys};
use tenon_model::{Cause, Text};

use super::{
    back_off, marks, progress, replacements, report,
    review::{LONGEST_REST, has_planned_pods},
    underway::{Source, Stage, Underway, claim_name_of, claim_of, live_claim, node_of},
};
use crate::{
    Fact,
    step::{Step, has_reached, label_of},
};

/// Drains that began together end within moments, and one review should see them all.
const DRAIN_SPREAD: SignedDuration = SignedDuration::from_secs(2);
/// A claim that refuses its deletion must not stay tainted for ever.
const LONGEST_DELETION: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setback {
    Paused,
    Blocked,
    NotEmpty,
    NodesGone,
    Unmarked,
    ReplacementLost,
    TimedOut,
    Dearer,
    SurgeFailed,
    NoRoom,
    Refused,
    PlannerFailed,
}

impl Setback {
    fn as_str(self) -> &'static str {
        match self {
            Self::Paused => "disruption is paused",
            Self::Blocked => "one of its nodes may no longer be disrupted",
            Self::NotEmpty => "a pod came to its node",
            Self::NodesGone => "it has no node left to remove",
            Self::Unmarked => "its nodes could not be tainted",
            Self::ReplacementLost => "a replacement failed or was deleted",
            Self::TimedOut => "a replacement was not initialized in time",
            Self::Dearer => "its replacements cost no less than the nodes they replace",
            Self::SurgeFailed => "a pod could not be surged",
            Self::NoRoom => "its pods no longer have room elsewhere",
            Self::Refused => "every eviction was refused",
            Self::PlannerFailed => "the planner failed",
        }
    }

    /// The next review would make the same move, at a price.
    fn would_recur(self, underway: &Underway) -> bool {
        match self {
            Self::Paused | Self::Blocked | Self::NotEmpty | Self::NodesGone => false,
            Self::SurgeFailed => true,
            Self::Unmarked | Self::NoRoom => underway.summary.replacements > 0,
            Self::ReplacementLost | Self::TimedOut | Self::Dearer | Self::Refused | Self::PlannerFailed => true,
        }
    }
}

/// A node without room for its pods stays. A static node's pods are not planned.
pub fn stays(underway: &Underway, source: &Source) -> bool {
    source.is_left_out && !underway.is_renewal
}

pub fn finish(step: &mut Step, underway: &mut Underway) -> Result<(), Setback> {
    progress::check_sources(step, underway)?;
    let cause = underway.cause();
    for source in std::mem::take(&mut underway.sources) {
        let Some(claim) = live_claim(step.inventory, &source.claim).filter(|_| !stays(underway, &source)) else {
            marks::release(step, &source);
            continue;
        };
        let (pool, capacity_type) = (source.pool.clone(), label_of(claim, keys::CAPACITY_TYPE));
        let fact =
            Fact::ClaimDisrupted { claim: source.claim.clone(), pool, capacity_type, reason: report::reason(cause) };
        underway.doomed.push((source.claim.clone(), Some(fact)));
        report::terminating(step, &source, cause);
        hand_over_pods(step, underway, &source);
        underway.sources.push(source);
    }
    // Only a replacement shows that the pool's new nodes work.
    if cause == Cause::Drifted && !underway.replacements.is_empty() {
        back_off::succeed(step, &underway.summary);
    }
    underway.enter(Stage::Deleting, step.now);
    Ok(())
}

/// Provisioning keeps a pod that is still to leave in the place that the move had for it.
fn hand_over_pods(step: &mut Step, underway: &Underway, source: &Source) {
    for pod in step.inventory.pods_on(&source.node).filter(|pod| pod.is_reschedulable() && !source.is_left_out) {
        if let Some(home) = underway.homes.get(&pod.name) {
            let claim = claim_name_of(step.inventory, home);
            step.memory.assignments.assign(&pod.name, claim.as_ref().unwrap_or(home));
            step.memory.disruption.last_eviction = Some(step.now);
        }
    }
}

pub fn roll_back(step: &mut Step, underway: &mut Underway, setback: Setback) {
    let why = setback.as_str();
    step.memory.outbox.report(Fact::MoveRolledBack { summary: underway.summary.clone().into(), why });
    if setback.would_recur(underway) {
        back_off::fail(step, &underway.summary, why);
    }
    back_off::cancel_probation(step, underway);
    // Pods of a node that someone else is removing still need the replacements.
    let is_gone =
        |node: &Text| claim_of(step.inventory, node).is_none_or(|it| it.metadata.deletion_timestamp.is_some());
    let are_needed = underway.summary.nodes.iter().all(is_gone);
    for source in std::mem::take(&mut underway.sources) {
        marks::release(step, &source);
    }
    let (idle, used): (Vec<_>, _) =
        underway.replacements.iter().cloned().partition(|claim| !are_needed && is_idle(step, claim));
    replacements::open(step, underway, used);
    underway.doomed = idle.into_iter().map(|claim| (claim, None)).collect();
    (underway.orders, underway.homes, underway.flight) = Default::default();
    underway.enter(Stage::RollingBack, step.now);
}

fn is_idle(step: &Step, claim: &str) -> bool {
    let mut pods = node_of(step.inventory, claim).into_iter().flat_map(|node| step.inventory.pods_on(node.name()));
    !pods.any(|pod| pod.is_reschedulable()) && !has_planned_pods(step, claim)
}

/// Deletes the doomed claims. Returns whether the move can be forgotten.
pub fn is_over(step: &mut Step, underway: &mut Underway) -> bool {
    for (name, fact) in std::mem::take(&mut underway.doomed) {
        let Some(claim) = live_claim(step.inventory, &name) else { continue };
        // A protection may come while a deletion is being retried.
        let source = underway.sources.iter().find(|source| source.claim == name);
        if source.is_some_and(|source| progress::is_protected(step, source)) {
            source.inspect(|source| marks::release(step, source));
            continue;
        }
        if !step.memory.requested.contains_key(&name) {
            step.delete_as_seen(claim, fact.clone());
        }
        underway.doomed.push((name, fact));
    }
    if !underway.doomed.is_empty() && !step.has_come(underway.since + LONGEST_DELETION) {
        return false;
    }
    replacements::open_all(step, underway);
    for source in &underway.sources {
        marks::release(step, source);
        step.memory.disruption.draining.insert(source.claim.clone(), step.now);
    }
    // Provisioning has looked past this move's pods so far.
    step.memory.batch.trigger(&mut step.memory.agenda, step.now);
    step.memory.disruption.reviews.outdate(&mut step.memory.agenda);
    true
}

/// A drain that ends frees its share of the budgets.
pub fn follow_drains(step: &mut Step) {
    let (state, now) = (&mut step.memory.disruption, step.now);
    let before = state.draining.len();
    state.draining.retain(|name, since| {
        let claim = step.inventory.claim(name).filter(|claim| claim.metadata.deletion_timestamp.is_some());
        claim.is_some_and(|claim| !has_reached(claim, Condition::INSTANCE_TERMINATING)) && *since + LONGEST_REST > now
    });
    if state.draining.len() < before {
        let is_last = state.draining.is_empty();
        state.reviews.hurry(&mut step.memory.agenda, if is_last { now } else { now + DRAIN_SPREAD });
    }
    state.draining.values().min().copied().inspect(|since| _ = step.has_come(*since + LONGEST_REST));
}
