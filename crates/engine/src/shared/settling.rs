//! Leaves kube-scheduler time to fill the nodes that have just opened.
//!
//! Until it has, some pods stand where the plan had others. Planning those others again would buy nodes for pods
//! that are about to find room.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_model::Text;

/// kube-scheduler has done what it can once no planned pod has been bound for this long.
const QUIET: SignedDuration = SignedDuration::from_secs(3);
/// In a cluster that is never quiet, a pod that found no room is planned again after this long.
const LONGEST: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default)]
pub struct Settling {
    /// By claim.
    opened_at: BTreeMap<Text, Timestamp>,
    last_activity: Timestamp,
}

impl Settling {
    pub fn node_opened(&mut self, claim: Text, now: Timestamp) {
        self.record_activity(now);
        self.opened_at.insert(claim, now);
    }

    /// A planned pod has been bound. That extends the wait only for nodes that have not settled yet.
    pub fn record_activity(&mut self, now: Timestamp) {
        let last_activity = self.last_activity;
        self.opened_at.retain(|_, opened| settles_at(*opened, last_activity) > now);
        self.last_activity = now;
    }

    pub fn last_activity(&self) -> Timestamp {
        self.last_activity
    }

    /// When the next node will have settled, if any has yet to.
    pub fn next_end(&self, now: Timestamp) -> Option<Timestamp> {
        self.opened_at.values().map(|opened| settles_at(*opened, self.last_activity)).filter(|end| *end > now).min()
    }

    pub fn is_settling(&self, claim: &str, now: Timestamp) -> bool {
        self.opened_at.get(claim).is_some_and(|opened| settles_at(*opened, self.last_activity) > now)
    }
}

fn settles_at(opened: Timestamp, last_activity: Timestamp) -> Timestamp {
    (opened + LONGEST).min(last_activity + QUIET)
}
