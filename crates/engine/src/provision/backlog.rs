//! Notices when kube-scheduler has fallen far behind.
//!
//! The pods at the front of its queue then take each new node, though it was cut for pods at the back. So while it is
//! behind, the pods that it has yet to try are planned and nominated too.

use jiff::{SignedDuration, Timestamp};

use crate::step::Step;

/// A few pods can look untried for other reasons, such as a volume that is being made for them.
const FEWEST_PODS: usize = 100;
/// Once every pod has a place, a plan only finds the few that have lost theirs, and their turn is far off.
const LONGEST_REST: SignedDuration = SignedDuration::from_mins(1);

#[derive(Default)]
pub struct Backlog {
    /// As of the last batch to close.
    pub exists: bool,
    resting_since: Option<Timestamp>,
}

/// A backlog begins only beside a refused pod, which shows that the scheduler runs and has no room.
pub fn update(step: &mut Step) {
    let may_have_begun = step.memory.backlog.exists || step.inventory.pending_pods().next().is_some();
    let mut overdue = step.inventory.unbound_pods().filter(|pod| pod.is_overdue(step.now));
    step.memory.backlog.exists = step.config.steering && may_have_begun && overdue.nth(FEWEST_PODS - 1).is_some();
}

/// Whether a plan that nothing has asked for may be skipped.
pub fn rests(step: &mut Step) -> bool {
    let mut pods = step.inventory.unbound_pods().filter(|pod| pod.is_provisionable() || pod.is_overdue(step.now));
    let is_planned = step.memory.backlog.exists && pods.all(|pod| step.memory.assignments.home_of(&pod.name).is_some());
    let since = &mut step.memory.backlog.resting_since;
    *since = Some(since.unwrap_or(step.now)).filter(|since| is_planned && step.now < *since + LONGEST_REST);
    since.is_some()
}
