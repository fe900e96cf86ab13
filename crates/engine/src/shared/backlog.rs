//! Notices when kube-scheduler has fallen far behind.
//!
//! The pods at the front of its queue then take each new node, though it was sized for pods at the back. So while it
//! is behind, the pods that it has yet to try are planned and nominated too.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::{Inventory, PodRecord};

use crate::config::Config;

/// A few pods can look untried for other reasons, such as a volume that is being made for them.
const FEWEST_PODS: usize = 100;
/// A scheduler that has bound and refused nothing for this long is down, and nodes for its queue would stand idle.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_mins(1);
/// The front of the queue is what kube-scheduler will try within this long, and at least so many pods. That leaves
/// time to measure it again, and to nominate them.
const FRONT_TIME: SignedDuration = SignedDuration::from_secs(25);
const SHORTEST_FRONT: usize = 500;
const FRONT_INTERVAL: SignedDuration = SignedDuration::from_secs(5);

#[derive(Default)]
struct Front {
    measured_at: Timestamp,
    /// How many pods kube-scheduler has bound or refused since then.
    decisions: u32,
    /// `None` if it is the whole queue.
    last: Option<Turn>,
}

#[derive(Default)]
pub struct Backlog {
    front: Front,
    exists: bool,
    /// When kube-scheduler last bound or refused a pod.
    last_decision: Timestamp,
    has_new_refusal: bool,
}

pub fn is_queue_long(inventory: &Inventory, config: &Config, now: Timestamp) -> bool {
    let mut overdue = inventory.unbound_pods().filter(|pod| pod.is_overdue(now));
    config.steering && overdue.nth(FEWEST_PODS - 1).is_some()
}

impl Backlog {
    /// As of the last [`Self::update`].
    pub fn exists(&self) -> bool {
        self.exists
    }

    pub fn pod_bound(&mut self, now: Timestamp) {
        self.record_decision(now);
    }

    fn record_decision(&mut self, now: Timestamp) {
        self.last_decision = now;
        self.front.decisions = self.front.decisions.saturating_add(1);
    }

    pub fn pod_refused(&mut self, now: Timestamp) {
        self.record_decision(now);
        self.has_new_refusal = true;
    }

    /// Whether a pod has been refused since the last call.
    pub fn take_new_refusal(&mut self) -> bool {
        std::mem::take(&mut self.has_new_refusal)
    }

    /// A backlog begins only beside a refused pod, which shows that room has run out.
    pub fn update(&mut self, inventory: &Inventory, config: &Config, now: Timestamp) {
        let may_exist = self.exists || inventory.pending_pods().next().is_some();
        self.exists = may_exist && now < self.last_decision + LONGEST_SILENCE && is_queue_long(inventory, config, now);
        self.measure_front(inventory, now);
    }

    pub fn measure_front(&mut self, inventory: &Inventory, now: Timestamp) {
        let elapsed = now.duration_since(self.front.measured_at);
        if elapsed >= FRONT_INTERVAL {
            let reach = f64::from(self.front.decisions) * FRONT_TIME.div_duration_f64(elapsed);
            let last = if self.exists { nth_turn(inventory, SHORTEST_FRONT.max(reach as usize), now) } else { None };
            self.front = Front { measured_at: now, decisions: 0, last };
        }
    }

    /// kube-scheduler has not tried this pod, and will not get to it soon.
    pub fn is_far_back(&self, pod: &PodRecord, now: Timestamp) -> bool {
        self.exists && pod.is_overdue(now) && self.front.last.is_some_and(|last| turn_of(pod) > last)
    }
}

/// kube-scheduler takes pods by priority, and then in the order in which they came.
type Turn = (Reverse<i32>, Option<Timestamp>);

fn turn_of(pod: &PodRecord) -> Turn {
    (Reverse(pod.spec().priority), pod.creation_timestamp)
}

fn nth_turn(inventory: &Inventory, n: usize, now: Timestamp) -> Option<Turn> {
    let mut turns: Vec<_> = inventory.unbound_pods().filter(|pod| pod.is_overdue(now)).map(turn_of).collect();
    (n < turns.len()).then(|| *turns.select_nth_unstable(n).1)
}
