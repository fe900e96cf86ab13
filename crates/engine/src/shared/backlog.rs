//! Notices when kube-scheduler has fallen far behind.
//!
//! The pods at the front of its queue then take each new node, though it was sized for pods at the back. So while it
//! is behind, the pods that it has yet to try are planned and nominated too.

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::Inventory;

use crate::config::Config;

/// A few pods can look untried for other reasons, such as a volume that is being made for them.
const FEWEST_PODS: usize = 100;
/// A scheduler that has bound and refused nothing for this long is down, and nodes for its queue would stand idle.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_mins(1);

#[derive(Default)]
pub struct Backlog {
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
        self.last_decision = now;
    }

    pub fn pod_refused(&mut self, now: Timestamp) {
        self.last_decision = now;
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
    }
}
