//! Notices when kube-scheduler has fallen far behind.
//!
//! The pods at the front of its queue then take each new node, though it was cut for pods at the back. So while it is
//! behind, the pods that it has yet to try are planned and nominated too.

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::PodRecord;
use tenon_model::{Node, NodeStage, Pod};

use crate::step::Step;

/// A few pods can look untried for other reasons, such as a volume that is being made for them.
const FEWEST_PODS: usize = 100;
/// A scheduler that has bound and refused nothing for this long is down, and nodes for its queue would stand idle.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_mins(1);
/// Once every pod has a place, a plan only finds the few that have lost theirs and have not been tried since.
const LONGEST_REST: SignedDuration = SignedDuration::from_mins(1);
/// Larger batches pack better, so an untried pod waits for a plan until it is half as old as the oldest.
const PATIENCE_DIVISOR: i32 = 2;

#[derive(Default)]
pub struct Backlog {
    /// As of the last batch to close.
    pub exists: bool,
    last_verdict: Timestamp,
    has_new_refusal: bool,
    resting_since: Option<Timestamp>,
}

impl Backlog {
    pub fn pod_bound(&mut self, now: Timestamp) {
        self.last_verdict = now;
    }

    pub fn pod_refused(&mut self, now: Timestamp) {
        (self.last_verdict, self.has_new_refusal) = (now, true);
    }
}

pub fn is_queue_long(step: &Step) -> bool {
    let mut overdue = step.inventory.unbound_pods().filter(|pod| pod.is_overdue(step.now));
    step.config.steering && overdue.nth(FEWEST_PODS - 1).is_some()
}

/// A backlog begins only beside a refused pod, which shows that room has run out.
pub fn update(step: &mut Step) {
    let Backlog { exists: existed, last_verdict, .. } = step.memory.backlog;
    let may_exist = existed || step.inventory.pending_pods().next().is_some();
    step.memory.backlog.exists = may_exist && step.now < last_verdict + LONGEST_SILENCE && is_queue_long(step);
    if existed && !step.memory.backlog.exists {
        // The latest refusals opened no batch.
        step.memory.batch.close(&mut step.memory.agenda, step.now);
    }
}

/// Whether a plan that nothing has asked for may be skipped.
pub fn rests(step: &mut Step) -> bool {
    let can_wait = step.memory.backlog.exists && !step.memory.backlog.has_new_refusal && can_every_pod_wait(step);
    let backlog = &mut step.memory.backlog;
    let since = backlog.resting_since.unwrap_or(step.now);
    backlog.has_new_refusal = false;
    backlog.resting_since = (can_wait && step.now < since + LONGEST_REST).then_some(since);
    backlog.resting_since.is_some()
}

fn can_every_pod_wait(step: &Step) -> bool {
    let age = |pod: &PodRecord| step.now.duration_since(pod.creation_timestamp.unwrap_or(step.now));
    let overdue = || step.inventory.unbound_pods().filter(|pod| pod.is_overdue(step.now));
    let is_unplanned = |pod: &&PodRecord| step.memory.assignments.home_of(&pod.name).is_none();
    let patience = overdue().map(age).max().unwrap_or_default() / PATIENCE_DIVISOR;
    !step.inventory.pending_pods().any(|pod| is_unplanned(&pod))
        && overdue().filter(is_unplanned).all(|pod| age(pod) < patience)
}

/// kube-scheduler keeps a nominated pod's room, so if a node is short of room, another pod has lost its place.
pub fn has_reserved_room(step: &Step, pod: &Pod, node: &Node) -> bool {
    step.memory.backlog.exists
        && node.stage != NodeStage::Leaving
        && step.inventory.pod(&pod.name).and_then(PodRecord::nominated_node) == Some(&node.name)
}
