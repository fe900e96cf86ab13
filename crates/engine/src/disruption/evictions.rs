//! Takes a move's steps. kube-scheduler places each pod by what the ones before it left, so they go one at a time.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::{Owner, PodRecord};
use tenon_model::{Cause, ObjectName, Step as Action, Text};

use super::{
    back_off, course,
    ending::{self, Setback},
    progress, replacements, report, surge,
    underway::{Underway, claim_name_of},
};
use crate::{
    Fact, Request, Target, Write,
    agenda::Job,
    step::{Step, Subject},
};

/// A ReplicaSet's new pod is bound within some tens of milliseconds.
const SUCCESSOR_WAIT: SignedDuration = SignedDuration::from_secs(2);
/// Other moves wait this long for one eviction. Beyond that, speed counts for more than the forecast.
const RIGHT_OF_WAY: SignedDuration = SignedDuration::from_millis(500);
/// How long budgets may hold up a move before the rest is left to termination.
const LONGEST_STALL: SignedDuration = SignedDuration::from_mins(2);

/// An eviction whose outcome is awaited.
pub struct Flight {
    pod: ObjectName,
    uid: Text,
    expected: Text,
    /// `None` if no successor is due soon.
    owner: Option<Owner>,
    sent: Timestamp,
    accepted: Option<Timestamp>,
    /// The owner's pods that have appeared since.
    successors: BTreeSet<ObjectName>,
}

/// The pod may be gone before its eviction is answered.
impl Subject for Flight {
    fn target(&self) -> Target {
        Target::pod(&self.pod)
    }

    fn uid_text(&self) -> Text {
        self.uid.clone()
    }
}

impl Flight {
    pub fn consider(&mut self, pod: &PodRecord) {
        if self.is_kin(pod) {
            self.successors.insert(pod.name.clone());
        }
    }

    fn is_kin(&self, pod: &PodRecord) -> bool {
        self.owner.is_some() && self.owner.as_ref() == pod.owner() && self.pod.namespace == pod.name.namespace
    }
}

/// Lets one move at a time change what kube-scheduler sees.
pub struct Floor {
    /// The move that has it, and until when at most.
    pub holder: Option<(u64, Timestamp)>,
}

impl Floor {
    pub fn of(moves: &[Underway], now: Timestamp) -> Self {
        let claim = |each: &Underway| {
            let flight = each.flight.as_ref().map(|flight| flight.sent + RIGHT_OF_WAY);
            let opening = each.opening.as_ref().filter(|_| each.follows_a_course()).map(|opening| opening.deadline);
            flight.or(opening).filter(|time| *time > now).map(|time| (each.id, time))
        };
        Self { holder: moves.iter().find_map(claim) }
    }
}

/// A PodDisruptionBudget that allows nothing may be waiting for the successor of a pod that a move has evicted.
pub fn are_recent(step: &Step) -> bool {
    step.memory.disruption.last_eviction.is_some_and(|time| step.now.duration_since(time) < LONGEST_STALL)
}

pub fn step(step: &mut Step, underway: &mut Underway, floor: &mut Floor) -> Result<(), Setback> {
    if !has_landed(step, underway) || !replacements::have_opened(step, underway) {
        return Ok(());
    }
    floor.holder.take_if(|(holder, _)| *holder == underway.id);
    if floor.holder.is_some_and(|(_, until)| !step.has_come(until)) || course::is_awaited(step) {
        return Ok(());
    }
    if !underway.has_evicted && !may_begin(step, underway)? {
        return Ok(());
    }
    take_next(step, underway)?;
    floor.holder = Floor::of(std::slice::from_ref(underway), step.now).holder;
    if floor.holder.is_some() || underway.is_ending() {
        step.memory.agenda.wake(Job::Moves);
    }
    Ok(())
}

/// The last moment at which a rollback disturbs no pod.
fn may_begin(step: &mut Step, underway: &mut Underway) -> Result<bool, Setback> {
    progress::check_sources(step, underway)?;
    if underway.sources.iter().any(|source| progress::blocker_of(step, source).is_some()) {
        step.memory.disruption.last_eviction.inspect(|time| _ = step.has_come(*time + LONGEST_STALL));
        return Ok(false);
    }
    if underway.cause() == Cause::Underutilized {
        back_off::begin_probation(step, underway);
    }
    Ok(true)
}

/// Whether the last eviction has had its effect, or has been refused.
fn has_landed(step: &mut Step, underway: &mut Underway) -> bool {
    let Some(flight) = &mut underway.flight else { return true };
    let target = flight.target();
    if flight.accepted.is_none() {
        if step.memory.outbox.in_flight_for(&target).is_some() {
            return false;
        }
        if step.memory.outbox.has_failed(&target) {
            underway.steps.push_front(Action::Evict { pod: flight.pod.clone(), node: flight.expected.clone() });
            underway.flight = None;
            return true;
        }
        (underway.has_evicted, underway.stalled_since) = (true, None);
        report::evicted(step, &*flight, underway.summary.cause);
    }
    let accepted = *flight.accepted.get_or_insert(step.now);
    let mut successors = flight.successors.iter().filter_map(|name| step.inventory.pod(name));
    let successor = successors.find(|pod| pod.node.is_some() || pod.unschedulable);
    if successor.is_none() && flight.owner.is_some() && !step.has_come(accepted + SUCCESSOR_WAIT) {
        return false;
    }
    let Some(Flight { pod, expected, .. }) = underway.flight.take() else { return true };
    if let Some(successor) = successor.filter(|successor| successor.node.as_ref() != Some(&expected)) {
        underway.unplaced.extend(successor.node.is_none().then(|| (pod.clone(), successor.name.clone())));
        step.memory.outbox.report(Fact::OffCourse { pod, expected, landed: successor.node.clone() });
        course::ask_again(step, underway);
    }
    // Another move may be waiting for its turn.
    step.memory.agenda.wake(Job::Moves);
    true
}

fn take_next(step: &mut Step, underway: &mut Underway) -> Result<(), Setback> {
    let (inventory, now, mut held) = (step.inventory, step.now, 0);
    while let Some(Action::Evict { pod, node }) = underway.steps.get(held) {
        let Some(pod) = inventory.pod(pod).filter(|pod| is_ours_to_evict(step, underway, pod)) else {
            underway.steps.remove(held);
            continue;
        };
        if inventory.is_held_by_budget(pod, step.now) || !step.can_send(&pod.target()) {
            held += 1;
            continue;
        }
        // A protection that has just come to the pod's node must stop this very eviction.
        let source = underway.sources.iter().find(|source| pod.node.as_ref() == Some(&source.node));
        if source.is_some_and(|source| progress::is_protected(step, source)) {
            step.memory.agenda.wake(Job::Moves);
            return progress::check_sources(step, underway);
        }
        step.send(pod.target(), Request::Api(Write::Evict { uid: pod.uid.clone() }), None);
        step.memory.disruption.last_eviction = Some(step.now);
        // A Job waits for seconds before it replaces a pod.
        let owner = pod.owner().filter(|owner| owner.kind != "Job").cloned();
        let (pod, uid, expected, successors) = (pod.name.clone(), pod.uid.clone(), node.clone(), BTreeSet::new());
        underway.flight = Some(Flight { pod, uid, expected, owner, sent: step.now, accepted: None, successors });
        underway.steps.remove(held);
        return Ok(());
    }
    // A budget may be waiting for a successor that waits for the next replacement.
    underway.unplaced.retain(|(_, pod)| inventory.pod(pod).is_some_and(PodRecord::is_provisionable));
    let must_open = held == 0 || !underway.unplaced.is_empty();
    if let Some(Action::Open(node)) = underway.steps.get(held).filter(|_| must_open) {
        let claim = claim_name_of(inventory, node);
        underway.steps.remove(held);
        replacements::open(step, underway, Vec::from_iter(claim));
        step.memory.agenda.wake(Job::Moves);
    } else if held == 0 || step.has_come(*underway.stalled_since.get_or_insert(now) + LONGEST_STALL) {
        if !underway.has_evicted && held > 0 && !underway.sources.iter().all(|source| source.has_deadline) {
            return Err(Setback::Refused);
        }
        replacements::open_all(step, underway);
        if underway.opening.is_none() {
            ending::finish(step, underway)?;
        }
    }
    Ok(())
}

/// Critical pods leave last, in the node's termination.
fn is_ours_to_evict(step: &Step, underway: &Underway, pod: &PodRecord) -> bool {
    underway.sources.iter().any(|source| !source.is_left_out && pod.node.as_ref() == Some(&source.node))
        && pod.is_evictable(step.now)
        && !pod.is_critical()
        && !surge::handles(step.inventory, pod)
}
