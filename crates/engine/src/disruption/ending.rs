//! A move's end, for one of its nodes or for all. A rollback deletes the replacements that no pod needs.

use jiff::SignedDuration;
use tenon_api::Condition;
use tenon_model::Text;

use super::{
    back_off, course, marks, progress, replacements,
    review::{LONGEST_REST, has_planned_pods},
    underway::{Source, Stage, Underway, claim_of, live_claim, node_of},
};
use crate::{
    Fact,
    agenda::Job,
    step::{Step, has_reached},
};

/// Drains that began together end within moments, and one review should see them all.
const DRAIN_SPREAD: SignedDuration = SignedDuration::from_secs(2);
/// A replacement that refuses its deletion must not keep its move for ever.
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
    PodBudget,
    LastReady,
    Refused,
    Undeleted,
    PlannerFailed,
}

impl Setback {
    pub fn as_str(self) -> &'static str {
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
            Self::PodBudget => "a PodDisruptionBudget allowed no eviction for too long",
            Self::LastReady => "no other replica of a pod became Ready in time",
            Self::Refused => "an eviction was refused for too long",
            Self::Undeleted => "a node's pods could not be confirmed, or its claim could not be deleted",
            Self::PlannerFailed => "the planner failed",
        }
    }

    /// Whether the move has bought a node in vain, or the next review would make it again at another price.
    fn backs_off(self, step: &Step, underway: &Underway) -> bool {
        match self {
            Self::Paused | Self::Blocked | Self::NotEmpty | Self::NodesGone => {
                !underway.replacements.is_empty() && !are_sources_gone(step, underway)
            }
            Self::Unmarked | Self::NoRoom => underway.summary.replacements > 0,
            Self::ReplacementLost
            | Self::TimedOut
            | Self::Dearer
            | Self::SurgeFailed
            | Self::PodBudget
            | Self::LastReady
            | Self::Refused
            | Self::Undeleted
            | Self::PlannerFailed => true,
        }
    }
}

/// Someone else is removing every node of the move, so their pods still need the replacements.
fn are_sources_gone(step: &Step, underway: &Underway) -> bool {
    let is_gone =
        |node: &Text| claim_of(step.inventory, node).is_none_or(|it| it.metadata.deletion_timestamp.is_some());
    underway.summary.nodes.iter().all(is_gone)
}

/// A node without room for its pods stays. A static node's pods are not planned.
pub fn stays(underway: &Underway, source: &Source) -> bool {
    source.is_left_out && !underway.is_renewal
}

/// Puts each node for which `judge` gives a setback back in service. The move fails once it has no node left.
pub fn drop_sources(
    step: &mut Step,
    underway: &mut Underway,
    mut judge: impl FnMut(&mut Step, &Underway, &mut Source) -> Option<Setback>,
) -> Result<(), Setback> {
    let mut last = Setback::NodesGone;
    for mut source in std::mem::take(&mut underway.sources) {
        let Some(setback) = judge(step, underway, &mut source) else {
            underway.sources.push(source);
            continue;
        };
        marks::release(step, &source);
        course::ask_again(step, underway);
        step.memory.agenda.wake(Job::Moves);
        if setback.backs_off(step, underway) {
            back_off::fail_node(step, &source.node, setback.as_str());
        }
        last = setback;
    }
    if underway.sources.is_empty() { Err(last) } else { Ok(()) }
}

/// For a move that has no pod left to evict.
pub fn finish(step: &mut Step, underway: &mut Underway) -> Result<(), Setback> {
    progress::check_sources(step, underway)?;
    for source in std::mem::take(&mut underway.sources) {
        if stays(underway, &source) {
            marks::release(step, &source);
        } else {
            underway.sources.push(Source { has_newcomer: false, ..source });
        }
    }
    if underway.sources.is_empty() {
        return Err(Setback::NoRoom);
    }
    underway.enter(Stage::Deleting, step.now);
    Ok(())
}

pub fn roll_back(step: &mut Step, underway: &mut Underway, setback: Setback) {
    let why = setback.as_str();
    step.memory.outbox.report(Fact::MoveRolledBack { summary: underway.summary.clone().into(), why });
    if setback.backs_off(step, underway) {
        back_off::fail(step, &underway.summary, why);
    }
    back_off::cancel_probation(step, underway);
    let are_needed = are_sources_gone(step, underway);
    for source in std::mem::take(&mut underway.sources) {
        marks::release(step, &source);
    }
    let (unused, used): (Vec<_>, _) =
        underway.replacements.iter().cloned().partition(|claim| !are_needed && is_idle(step, claim));
    replacements::open(step, underway, used);
    underway.unused = unused;
    (underway.orders, underway.homes, underway.flight) = Default::default();
    underway.enter(Stage::RollingBack, step.now);
}

fn is_idle(step: &Step, claim: &str) -> bool {
    let mut pods = node_of(step.inventory, claim).into_iter().flat_map(|node| step.inventory.pods_on(node.name()));
    !pods.any(|pod| pod.is_reschedulable()) && !has_planned_pods(step, claim)
}

/// Deletes the unused replacements. Returns whether the move can be forgotten.
pub fn is_over(step: &mut Step, underway: &mut Underway) -> bool {
    for name in std::mem::take(&mut underway.unused) {
        let Some(claim) = live_claim(step.inventory, &name) else { continue };
        // A pod may be planned on it while its deletion is being retried.
        if !is_idle(step, &name) {
            continue;
        }
        if !step.memory.requested.contains_key(&name) {
            step.delete_as_seen(claim, None);
        }
        underway.unused.push(name);
    }
    let is_deleting = !underway.unused.is_empty() && !step.has_come(underway.since + LONGEST_DELETION);
    if is_deleting || !underway.sources.is_empty() {
        return false;
    }
    replacements::open_all(step, underway);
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
