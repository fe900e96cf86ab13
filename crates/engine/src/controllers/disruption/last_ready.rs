//! Keeps one pod of each workload with several replicas Ready, across all moves.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tenon_inventory::{Inventory, PodRecord, Workload};

use crate::shared::evictions::{LONGEST_LAG, RecentEvictions};

/// What the cache does not show yet. Each entry has the time at which it expires.
#[derive(Default)]
pub struct LastReady {
    /// The pods that a move has asked to evict, or whose claim it has asked to delete.
    leaving: RecentEvictions,
    /// Workloads that had several replicas. Between a pod's end and its successor's creation they seem to have fewer.
    replicated: BTreeMap<Workload, Timestamp>,
}

/// What is about to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    Pod,
    WholeNode,
}

impl LastReady {
    pub fn record_leaving(&mut self, pod: &PodRecord, now: Timestamp) {
        self.leaving.record(pod.uid.clone(), now);
    }

    pub fn forget_expired(&mut self, now: Timestamp) {
        self.leaving.forget_expired(now);
        self.replicated.retain(|_, until| *until > now);
    }

    /// Returns `false` if the removal would leave the pod's workload without a Ready replica, although it has several.
    pub fn check_removal(&mut self, inventory: &Inventory, pod: &PodRecord, removal: Removal, now: Timestamp) -> bool {
        let Some(workload) = pod.workload().filter(Workload::needs_ready_replica) else { return true };
        let others = || inventory.other_replicas(&workload, pod);
        if others().next().is_some() {
            // A StatefulSet replaces a pod only after its grace period.
            let until = (now + LONGEST_LAG).checked_add(pod.grace_period()).unwrap_or(Timestamp::MAX);
            self.replicated.insert(workload.clone(), until);
        }
        let is_replicated = self.replicated.get(&workload).is_some_and(|until| *until > now);
        let stays_ready = |other: &PodRecord| {
            inventory.is_serving(other)
                && !self.leaving.has(&other.uid, now)
                && (removal == Removal::Pod || other.node != pod.node)
        };
        !inventory.is_serving(pod) || !is_replicated || others().any(stays_ready)
    }
}
