//! Makes sure that the NodeClaim CRD is not being deleted, before anything is drained or terminated.
//!
//! Deleting the CRD deletes every claim. A watch of the CRD could show that later than the claims' own watch, so each
//! removal waits for a read that began after it was first wanted.

use crate::{
    key::{Queue, ReconcileKey},
    message::CrdState,
    runtime::{ReadId, SharedRead, Wait},
};

#[derive(Default)]
pub struct CrdGuard {
    /// A read succeeds only if it finds the CRD in place.
    read: SharedRead<ReconcileKey>,
    last_seen: CrdState,
}

impl CrdGuard {
    /// For a removal that is first wanted now.
    pub fn next_read(&self) -> ReadId {
        self.read.next_read()
    }

    /// Waits until that read, or a later one, has found the CRD in place.
    pub fn wait_for(&mut self, read: ReadId, waiter: &ReconcileKey, queue: &mut Queue) -> Wait {
        if self.read.has_succeeded(read) {
            return Wait::Over;
        }
        self.read.add_waiter(waiter.clone());
        queue.enqueue(ReconcileKey::CrdGuard);
        Wait::Pending
    }

    pub fn is_deleting(&self) -> bool {
        self.last_seen == CrdState::Deleting
    }

    pub fn needs_read(&self) -> bool {
        self.read.has_waiters()
    }

    pub fn start_read(&mut self) {
        self.read.start();
    }

    pub fn finish_read(&mut self, state: CrdState, queue: &mut Queue) {
        let is_still_deleting = self.is_deleting() && state == CrdState::Deleting;
        if !is_still_deleting {
            for waiter in self.read.take_waiters() {
                queue.enqueue(waiter);
            }
        }
        self.last_seen = state;
        if state == CrdState::Present {
            self.read.succeed();
        }
    }
}
