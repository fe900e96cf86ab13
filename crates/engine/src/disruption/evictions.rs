//! Takes a move's steps. kube-scheduler places each pod by what the ones before it left, so they go one at a time.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::{Owner, PodRecord, Workload};
use tenon_model::{DisruptionReason, EvictionStep as Action, ObjectName, Text};

use super::{
    back_off, course,
    ending::{self, Setback},
    progress, replacements, report, surge,
    underway::{Underway, claim_name_of},
    waits::{self, Waiting},
};
use crate::{
    Fact, ObjectRef, Request, Write,
    agenda::Job,
    step::{Step, Subject},
};

/// A ReplicaSet's new pod is bound within some tens of milliseconds.
const SUCCESSOR_WAIT: SignedDuration = SignedDuration::from_secs(2);
/// Other moves wait this long for one eviction. Beyond that, speed counts for more than the forecast.
const RIGHT_OF_WAY: SignedDuration = SignedDuration::from_millis(500);
/// How long the later steps wait for a pod that was passed over. Beyond that, too, speed counts for more.
const LONGEST_TURN: SignedDuration = SignedDuration::from_secs(30);

/// An eviction whose outcome is awaited.
pub struct Flight {
    pod: ObjectName,
    uid: Text,
    workload: Option<Workload>,
    /// Where its successor should land. `None` if the pod has no step.
    expected: Option<Text>,
    /// `None` if no successor is awaited.
    owner: Option<Owner>,
    sent: Timestamp,
    accepted: Option<Timestamp>,
    /// The owner's pods that have appeared since.
    successors: BTreeSet<ObjectName>,
}

/// The pod may be gone before its eviction is answered.
impl Subject for Flight {
    fn target(&self) -> ObjectRef {
        ObjectRef::pod(&self.pod)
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

pub fn step(step: &mut Step, underway: &mut Underway, floor: &mut Floor) -> Result<(), Setback> {
    if !has_landed(step, underway) || !replacements::have_opened(step, underway) {
        return Ok(());
    }
    floor.holder.take_if(|(holder, _)| *holder == underway.id);
    if floor.holder.is_some_and(|(_, until)| !step.has_come(until)) || course::is_awaited(step) {
        return Ok(());
    }
    if !underway.has_evicted() && !may_begin(step, underway)? {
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
    // Among many budgets, one may always be at zero. So it is enough that each node has been free at some moment.
    if underway.sources.iter().any(|source| source.held_since.is_some_and(|time| time <= underway.since)) {
        return Ok(false);
    }
    if underway.cause() == DisruptionReason::Underutilized {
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
            step.memory.disruption.successors.cancel(&flight.pod);
            if let Some(node) = flight.expected.take() {
                underway.steps.push_front(Action::Evict { pod: flight.pod.clone(), node });
            }
            underway.flight = None;
            return true;
        }
        underway.evicted.insert(flight.uid.clone());
        underway.stalled_since = None;
        if let Some(workload) = flight.workload.take() {
            step.memory.disruption.progress.note_eviction(workload, step.now);
        }
        report::evicted(step, &*flight, underway.summary.cause);
    }
    let accepted = *flight.accepted.get_or_insert(step.now);
    let mut successors = flight.successors.iter().filter_map(|name| step.inventory.pod(name));
    let successor = successors.find(|pod| pod.node.is_some() || pod.unschedulable);
    if successor.is_none() && flight.owner.is_some() && !step.has_come(accepted + SUCCESSOR_WAIT) {
        return false;
    }
    let Some(Flight { pod, expected, .. }) = underway.flight.take() else { return true };
    if let Some((successor, expected)) = successor.zip(expected).filter(|(it, node)| it.node.as_ref() != Some(node)) {
        underway.unplaced.extend(successor.node.is_none().then(|| (pod.clone(), successor.name.clone())));
        step.memory.outbox.report(Fact::OffCourse { pod, expected, landed: successor.node.clone() });
        course::ask_again(step, underway);
    }
    // Another move may be waiting for its turn.
    step.memory.agenda.wake(Job::Moves);
    true
}

fn take_next(step: &mut Step, underway: &mut Underway) -> Result<(), Setback> {
    let (inventory, now, mut waiting) = (step.inventory, step.now, Vec::new());
    while let Some(Action::Evict { pod, node }) = underway.steps.get(waiting.len()) {
        let Some(pod) = inventory.pod(pod).filter(|pod| leaves_in_order(step, underway, pod)) else {
            underway.steps.remove(waiting.len());
            continue;
        };
        if let Some(wait) = waits::of_pod(step, pod) {
            waiting.push(wait);
            continue;
        }
        let expected = node.clone();
        underway.steps.remove(waiting.len());
        return evict(step, underway, pod, Some(expected));
    }
    // The pods that were passed over may be waiting for a successor that waits for the next replacement.
    underway.unplaced.retain(|(_, pod)| inventory.pod(pod).is_some_and(PodRecord::is_provisionable));
    if waiting.is_empty() {
        underway.waiting_since = None;
    } else if underway.unplaced.is_empty() && !step.has_come(*underway.waiting_since.get_or_insert(now) + LONGEST_TURN)
    {
        underway.stalled_since.get_or_insert(now);
        return Ok(());
    }
    if let Some(Action::Open(node)) = underway.steps.get(waiting.len()) {
        let claim = claim_name_of(inventory, node);
        underway.steps.remove(waiting.len());
        replacements::open(step, underway, Vec::from_iter(claim));
        step.memory.agenda.wake(Job::Moves);
        return Ok(());
    }
    replacements::open_all(step, underway);
    if underway.opening.is_some() {
        return Ok(());
    }
    if let Some(pod) = next_without_step(step, underway, &mut waiting) {
        evict(step, underway, pod, None)
    } else if waiting.is_empty() {
        ending::finish(step, underway)
    } else {
        waits::stall(step, underway, &waiting)
    }
}

/// Termination would evict these pods too, but could neither keep a replica Ready nor give the node back.
fn next_without_step<'a>(
    step: &mut Step<'a>,
    underway: &Underway,
    waiting: &mut Vec<Waiting<'a>>,
) -> Option<&'a PodRecord> {
    let (inventory, now) = (step.inventory, step.now);
    let passed_over: BTreeSet<_> = waiting.iter().map(|each| &each.pod.name).collect();
    let sources = underway.sources.iter().filter(|source| !ending::stays(underway, source));
    let pods = sources.flat_map(|source| inventory.pods_on(&source.node));
    let (critical, others): (Vec<_>, Vec<_>) = pods
        .filter(|pod| is_to_evict(underway, pod, now) && !passed_over.contains(&pod.name))
        .partition(|pod| pod.is_critical());
    for pod in others.into_iter().chain(critical) {
        if pod.is_critical() && waiting.iter().any(|each| each.pod.node == pod.node && !each.pod.is_critical()) {
            continue;
        }
        match waits::of_pod(step, pod) {
            Some(wait) => waiting.push(wait),
            None => return Some(pod),
        }
    }
    None
}

fn evict(step: &mut Step, underway: &mut Underway, pod: &PodRecord, expected: Option<Text>) -> Result<(), Setback> {
    // A protection that has just come to the pod's node must stop this very eviction.
    if underway.sources.iter().any(|source| source.has(pod) && progress::is_protected(step, source)) {
        return progress::check_sources(step, underway);
    }
    step.send(pod.target(), Request::Api(Write::Evict { uid: pod.uid.clone() }), None);
    let state = &mut step.memory.disruption;
    state.last_eviction = Some(step.now);
    state.replicas.note_leaving(pod, step.now);
    state.successors.expect(pod, underway.homes.get(&pod.name), step.now);
    // A Job waits for seconds before it replaces a pod.
    let owner = pod.owner().filter(|owner| expected.is_some() && owner.kind != "Job").cloned();
    underway.flight = Some(Flight {
        pod: pod.name.clone(),
        uid: pod.uid.clone(),
        workload: pod.workload(),
        expected,
        owner,
        sent: step.now,
        accepted: None,
        successors: BTreeSet::new(),
    });
    Ok(())
}

/// Daemons are left to termination.
fn is_to_evict(underway: &Underway, pod: &PodRecord, now: Timestamp) -> bool {
    pod.is_evictable(now) && !pod.is_tied_to_node() && !underway.evicted.contains(&pod.uid)
}

/// Critical pods leave last.
fn leaves_in_order(step: &Step, underway: &Underway, pod: &PodRecord) -> bool {
    underway.sources.iter().any(|source| !source.is_left_out && source.has(pod))
        && is_to_evict(underway, pod, step.now)
        && !pod.is_critical()
        && !surge::handles(step.inventory, pod)
}
