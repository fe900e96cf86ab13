//! Keeps Kubernetes Events few: each costs a write to etcd, and a big scale-out could cause thousands.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, Hash},
};

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxBuildHasher;

/// Each token bucket lets this many through at once, and then one per [`REFILL`].
const BURST: i32 = 25;
const REFILL: SignedDuration = SignedDuration::from_millis(200);

#[derive(Default)]
pub struct EventLimiter {
    /// When each bucket will be full again.
    full_at: BTreeMap<&'static str, Timestamp>,
    /// Until when each recent event is not repeated, by its hash.
    muted: BTreeMap<u64, Timestamp>,
    size_after_sweep: usize,
}

impl EventLimiter {
    pub fn has_token(&self, bucket: &str, now: Timestamp) -> bool {
        self.full_at.get(bucket).is_none_or(|time| time.duration_since(now) < REFILL * BURST)
    }

    /// Whether to publish the event. If so, an equal one is dropped for `interval`.
    pub fn admit(&mut self, bucket: &'static str, event: impl Hash, interval: SignedDuration, now: Timestamp) -> bool {
        let hash = FxBuildHasher.hash_one(event);
        if !self.has_token(bucket, now) || self.muted.get(&hash).is_some_and(|until| *until > now) {
            return false;
        }
        let full_at = self.full_at.entry(bucket).or_insert(now);
        *full_at = now.max(*full_at) + REFILL;
        self.muted.insert(hash, now + interval);
        if self.muted.len() > 2 * self.size_after_sweep {
            self.muted.retain(|_, until| *until > now);
            self.size_after_sweep = self.muted.len();
        }
        true
    }
}
