//! The pods that were evicted or deleted, or may have been, although the cache may not show it yet.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_model::Text;

/// Within this long the watch shows an eviction or counts as interrupted, and a controller replaces a pod that is gone.
pub const LONGEST_LAG: SignedDuration = SignedDuration::from_mins(2);

/// By the pod's UID, until when it counts.
#[derive(Default)]
pub struct RecentEvictions(BTreeMap<Text, Timestamp>);

impl RecentEvictions {
    pub fn record(&mut self, uid: Text, now: Timestamp) {
        self.0.insert(uid, now + LONGEST_LAG);
    }

    pub fn has(&self, uid: &str, now: Timestamp) -> bool {
        self.0.get(uid).is_some_and(|until| *until > now)
    }

    pub fn forget_expired(&mut self, now: Timestamp) {
        self.0.retain(|_, until| *until > now);
    }
}
