//! One consistent read that answers everyone who asked before it began.

use std::collections::BTreeSet;

/// The first read that is new enough to answer a question.
#[derive(Clone, Copy)]
pub struct ReadId(u64);

/// `K` names a waiter.
pub struct SharedRead<K> {
    started: u64,
    succeeded: u64,
    waiters: BTreeSet<K>,
}

impl<K> Default for SharedRead<K> {
    fn default() -> Self {
        Self { started: 0, succeeded: 0, waiters: BTreeSet::new() }
    }
}

impl<K: Ord> SharedRead<K> {
    /// For a question that arises now.
    pub fn next_read(&self) -> ReadId {
        ReadId(self.started + 1)
    }

    pub fn has_succeeded(&self, ReadId(read): ReadId) -> bool {
        self.succeeded >= read
    }

    pub fn add_waiter(&mut self, waiter: K) {
        self.waiters.insert(waiter);
    }

    pub fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }

    pub fn take_waiters(&mut self) -> BTreeSet<K> {
        std::mem::take(&mut self.waiters)
    }

    pub fn start(&mut self) {
        self.started += 1;
    }

    /// The read that started last has succeeded.
    pub fn succeed(&mut self) {
        self.succeeded = self.started;
    }
}
