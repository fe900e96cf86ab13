//! How long a move waits for a pod that cannot be evicted.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::{PodRecord, Workload};

use crate::{context::Context, runtime::Wait};

/// Without any progress. A Deployment's default `progressDeadlineSeconds`.
pub const TIMEOUT: SignedDuration = SignedDuration::from_mins(10);

/// When a move last evicted a pod of each workload.
#[derive(Default)]
pub struct Progress(BTreeMap<Workload, Timestamp>);

impl Progress {
    pub fn record_eviction(&mut self, workload: Workload, now: Timestamp) {
        self.0.insert(workload, now);
    }

    pub fn forget_expired(&mut self, now: Timestamp) {
        self.0.retain(|_, time| *time + TIMEOUT > now);
    }

    /// Moves take turns at a workload's PodDisruptionBudget, so the wait starts again when another evicts one of its
    /// pods.
    pub fn wait_for_timeout<'a>(
        &self,
        cx: &mut Context,
        since: Timestamp,
        pods: impl Iterator<Item = &'a PodRecord>,
    ) -> Wait {
        if cx.wait_until(since + TIMEOUT).is_pending() {
            return Wait::Pending;
        }
        let latest = pods.filter_map(|pod| self.0.get(&pod.workload()?).copied()).max();
        latest.map_or(Wait::Over, |time| cx.wait_until(time + TIMEOUT))
    }
}
