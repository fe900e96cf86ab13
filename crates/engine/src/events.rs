//! Keeps Kubernetes Events few: each costs a write to etcd, and a big scale-out could cause thousands.

use std::{collections::BTreeMap, hash::BuildHasher};

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxBuildHasher;
use tenon_inventory::Kind;
use tenon_model::Text;

use crate::Event;

/// Each reason has its own allowance: this many at once, then one per [`INTERVAL`].
const BURST: i32 = 25;
const INTERVAL: SignedDuration = SignedDuration::from_millis(200);

#[derive(Default)]
pub struct EventFilter {
    /// When each reason's allowance will be whole again.
    spent_until: BTreeMap<Text, Timestamp>,
    /// Until when each recent event is not repeated, by its hash.
    muted: BTreeMap<u64, Timestamp>,
    size_after_sweep: usize,
}

impl EventFilter {
    pub fn has_room(&self, reason: &str, now: Timestamp) -> bool {
        self.spent_until.get(reason).is_none_or(|time| time.duration_since(now) < INTERVAL * BURST)
    }

    /// Whether to publish the event. One that is only dropped for lack of room may be offered again.
    pub fn admit(&mut self, event: &Event, now: Timestamp) -> bool {
        self.admit_within(&event.reason, event, now)
    }

    /// The same, but charged to another allowance than its reason's.
    pub fn admit_within(&mut self, allowance: &str, event: &Event, now: Timestamp) -> bool {
        let key = FxBuildHasher.hash_one((&event.uid, &event.reason, &event.message));
        if !self.has_room(allowance, now) || self.muted.get(&key).is_some_and(|until| *until > now) {
            return false;
        }
        let spent_until = self.spent_until.entry(allowance.into()).or_insert(now);
        *spent_until = now.max(*spent_until) + INTERVAL;
        // Karpenter's intervals.
        let minutes = match (&*event.reason, event.about.kind) {
            ("NoCompatibleInstanceTypes" | "DisruptionBlocked", Kind::NodePool) => 1,
            ("FailedScheduling", _) => 5,
            ("Unconsolidatable" | "NodeRepairBlocked", _) => 15,
            _ => 2,
        };
        self.muted.insert(key, now + SignedDuration::from_mins(minutes));
        if self.muted.len() > 2 * self.size_after_sweep {
            self.muted.retain(|_, until| *until > now);
            self.size_after_sweep = self.muted.len();
        }
        true
    }
}
