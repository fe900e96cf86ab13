//! Deletes the claims of a move's nodes, each once a consistent read has confirmed what is left on it.

use jiff::{SignedDuration, Timestamp};
use tenon_api::keys;
use tenon_inventory::PodRecord;
use tenon_model::{DisruptionReason, Text};

use super::{
    back_off,
    ending::{self, Setback},
    last_ready::{Removal, is_last_ready},
    marks, progress, report,
    underway::{Source, Stage, Underway, claim_name_of, live_claim},
    waits::LONGEST_WAIT,
};
use crate::{
    Fact, ObjectRef, PodIdentity, Read, Reply, Request,
    agenda::Job,
    inquiry,
    mirror::stored_version,
    step::{Memory, Step, Subject, label_of},
};

const TOPIC: &str = "pods-of";
/// How long a read may be acted on. If the cache has not caught up with it by then, it is repeated.
const READ_LIFETIME: SignedDuration = SignedDuration::from_secs(2);

/// A node's pods by a consistent read.
pub struct PodList {
    received: Timestamp,
    pods: Vec<PodIdentity>,
}

pub fn step(step: &mut Step, underway: &mut Underway) -> Result<(), Setback> {
    for source in std::mem::take(&mut underway.sources) {
        if live_claim(step.inventory, &source.claim).is_some() {
            underway.sources.push(source);
            continue;
        }
        marks::release(step, &source);
        step.memory.disruption.draining.insert(source.claim, step.now);
        (underway.has_deleted, underway.since) = (true, step.now);
        // Only a replacement shows that the pool's new nodes work.
        if underway.cause() == DisruptionReason::Drifted && !underway.replacements.is_empty() {
            back_off::succeed(step, &underway.summary);
        }
    }
    let outcome = ending::drop_sources(step, underway, delete);
    if underway.has_deleted { Ok(()) } else { outcome }
}

/// Takes the next step towards the claim's deletion, or returns why the node stays.
fn delete(step: &mut Step, underway: &Underway, source: &mut Source) -> Option<Setback> {
    let claim = live_claim(step.inventory, &source.claim)?;
    let is_late = !underway.must_finish() && step.has_come(underway.since + LONGEST_WAIT);
    // A deletion that is on its way may yet succeed.
    if !step.can_send(&claim.target()) {
        return is_late.then_some(Setback::Undeleted);
    }
    if progress::is_paused(step, source) {
        return Some(Setback::Paused);
    }
    if progress::is_protected(step, source) {
        progress::report_blocker(step, source);
        return Some(Setback::Blocked);
    }
    if source.has_newcomer {
        return Some(Setback::NotEmpty);
    }
    if let Some(pod) = last_ready_pod(step, source) {
        if is_late {
            report::gave_up(step, &source.node, pod, Setback::LastReady);
            return Some(Setback::LastReady);
        }
        step.has_come(step.now + progress::CHECK_INTERVAL);
        return None;
    }
    if is_late {
        return Some(Setback::Undeleted);
    }
    if is_cache_current(step, underway, source) {
        let (pool, capacity_type) = (source.pool.clone(), label_of(claim, keys::CAPACITY_TYPE));
        let reason = underway.summary.reason();
        report::terminating(step, source, underway.cause());
        hand_over_pods(step, underway, source);
        let fact = Fact::ClaimDisrupted { claim: source.claim.clone(), pool, capacity_type, reason };
        step.delete_as_seen(claim, Some(fact));
    }
    None
}

/// Termination knows nothing of replicas, so the pods that are left to it may all stop at once.
fn last_ready_pod<'a>(step: &mut Step<'a>, source: &Source) -> Option<&'a PodRecord> {
    let (inventory, now) = (step.inventory, step.now);
    inventory.pods_on(&source.node).find(|pod| {
        // Such pods cannot leave one by one, and the pool's owner has set the time at which they must all be gone.
        let is_overruled = source.has_deadline && (pod.is_protected(now) || inventory.is_held_by_budget(pod, now));
        is_last_ready(step, pod, if is_overruled { Removal::Pod } else { Removal::WholeNode })
    })
}

/// Whether the cache has each of the node's pods in at least the version that a fresh read has found.
fn is_cache_current(step: &mut Step, underway: &Underway, source: &mut Source) -> bool {
    source.pod_list.take_if(|list| step.has_come(list.received + READ_LIFETIME));
    let Some(list) = &source.pod_list else {
        step.send(inquiry::target(TOPIC, &source.claim), Request::Read(Read::PodsOn(source.node.clone())), None);
        return false;
    };
    list.pods.iter().all(|PodIdentity { uid, version }| {
        let cached = step.inventory.pods_on(&source.node).find(|pod| pod.uid == *uid);
        match cached {
            Some(pod) => stored_version(step.inventory, &pod.target()) >= Some(*version),
            None => underway.evicted.contains(uid),
        }
    })
}

/// Provisioning keeps a pod that is still to leave in the place that the move had for it.
fn hand_over_pods(step: &mut Step, underway: &Underway, source: &Source) {
    for pod in step.inventory.pods_on(&source.node).filter(|pod| pod.is_reschedulable()) {
        let state = &mut step.memory.disruption;
        state.replicas.note_leaving(pod, step.now);
        let Some(home) = underway.homes.get(&pod.name).filter(|_| !source.is_left_out) else { continue };
        state.successors.expect(pod, Some(home), step.now);
        state.last_eviction = Some(step.now);
        let claim = claim_name_of(step.inventory, home);
        step.memory.assignments.assign(&pod.name, claim.as_ref().unwrap_or(home));
    }
}

pub fn is_asking(target: &ObjectRef) -> bool {
    target.name.namespace == TOPIC
}

/// Takes the reply to a read. Returns the problem to report, if any.
pub fn record(memory: &mut Memory, claim: &Text, reply: Reply, now: Timestamp) -> Result<(), String> {
    memory.agenda.wake(Job::Moves);
    let deleting = memory.disruption.moves.iter_mut().filter(|each| each.stage == Stage::Deleting);
    let source = deleting.flat_map(|each| &mut each.sources).find(|source| source.claim == *claim);
    match (reply, source) {
        (Reply::Pods(pods), Some(source)) => source.pod_list = Some(PodList { received: now, pods }),
        (Reply::Failed { message, .. }, _) => return Err(format!("cannot list its node's pods: {message}")),
        _ => {}
    }
    Ok(())
}
