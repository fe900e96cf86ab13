//! Which keys must be reconciled, now or later.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

/// A key is in the queue at most once. Keys that are due come out in their own order.
pub struct WorkQueue<K> {
    due: BTreeSet<K>,
    /// Only each key's earliest time: its reconcile asks again for any later one that it still needs.
    timers: BTreeMap<K, Timestamp>,
    by_time: BTreeSet<(Timestamp, K)>,
}

impl<K> Default for WorkQueue<K> {
    fn default() -> Self {
        Self { due: BTreeSet::new(), timers: BTreeMap::new(), by_time: BTreeSet::new() }
    }
}

impl<K: Clone + Ord> WorkQueue<K> {
    pub fn enqueue(&mut self, key: K) {
        self.due.insert(key);
    }

    pub fn enqueue_at(&mut self, key: K, time: Timestamp) {
        if self.timer_of(&key).is_some_and(|earlier| earlier <= time) {
            return;
        }
        self.cancel_timer(&key);
        self.timers.insert(key.clone(), time);
        self.by_time.insert((time, key));
    }

    pub fn cancel_timer(&mut self, key: &K) {
        if let Some(time) = self.timers.remove(key) {
            self.by_time.remove(&(time, key.clone()));
        }
    }

    /// Makes due every key whose time has come.
    pub fn advance_to(&mut self, now: Timestamp) {
        while self.next_timer().is_some_and(|time| time <= now)
            && let Some((_, key)) = self.by_time.pop_first()
        {
            self.timers.remove(&key);
            self.due.insert(key);
        }
    }

    pub fn pop(&mut self) -> Option<K> {
        self.due.pop_first()
    }

    pub fn timer_of(&self, key: &K) -> Option<Timestamp> {
        self.timers.get(key).copied()
    }

    pub fn next_timer(&self) -> Option<Timestamp> {
        self.by_time.first().map(|(time, _)| *time)
    }
}
