//! Notices when kube-scheduler has fallen far behind.
//!
//! The pods at the front of its queue then take each new node, though it was cut for pods at the back. So while it is
//! behind, the pods that it has yet to try are planned and nominated too.

use jiff::{SignedDuration, Timestamp};

use crate::step::Step;

/// A few pods can look untried for other reasons, such as a volume that is being made for them.
const FEWEST_PODS: usize = 100;
/// A scheduler that has bound and refused nothing for this long is down, and nodes for its queue would stand idle.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_mins(1);
/// Once every pod has a place, a plan only finds the few that have lost theirs and have not been tried since.
const LONGEST_REST: SignedDuration = SignedDuration::from_mins(1);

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
    let (backlog, assignments) = (&mut step.memory.backlog, &step.memory.assignments);
    let mut pods = step.inventory.unbound_pods().filter(|pod| pod.is_provisionable() || pod.is_overdue(step.now));
    let is_planned = !std::mem::take(&mut backlog.has_new_refusal)
        && backlog.exists
        && pods.all(|pod| assignments.home_of(&pod.name).is_some());
    let since = backlog.resting_since.unwrap_or(step.now);
    backlog.resting_since = (is_planned && step.now < since + LONGEST_REST).then_some(since);
    backlog.resting_since.is_some()
}
