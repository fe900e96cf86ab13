//! Keeps one pod of each workload with several replicas Ready, across all moves.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::{PodRecord, Workload};
use tenon_model::Text;

use crate::step::Step;

/// Within this long the watch shows an eviction or counts as interrupted, and a controller replaces a pod that is gone.
const LONGEST_LAG: SignedDuration = SignedDuration::from_mins(2);

/// What the cache does not show yet. Each entry has the time at which it expires.
#[derive(Default)]
pub struct Replicas {
    /// By UID, the pods that a move has asked to evict, or whose claim it has asked to delete.
    leaving: BTreeMap<Text, Timestamp>,
    /// Workloads that had several replicas. Between a pod's end and its successor's creation they seem to have fewer.
    replicated: BTreeMap<Workload, Timestamp>,
}

impl Replicas {
    pub fn note_leaving(&mut self, pod: &PodRecord, now: Timestamp) {
        self.leaving.insert(pod.uid.clone(), now + LONGEST_LAG);
    }

    pub fn tidy(&mut self, now: Timestamp) {
        self.leaving.retain(|_, until| *until > now);
        self.replicated.retain(|_, until| *until > now);
    }
}

/// What is about to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    Pod,
    WholeNode,
}

/// Whether the removal would leave the pod's workload without a Ready replica, although it has several.
pub fn is_last_ready(step: &mut Step, pod: &PodRecord, removal: Removal) -> bool {
    let Some(workload) = pod.workload().filter(Workload::needs_ready_replica) else { return false };
    let (inventory, now, known) = (step.inventory, step.now, &mut step.memory.disruption.replicas);
    let others = || inventory.other_replicas(&workload, pod);
    if others().next().is_some() {
        // A StatefulSet replaces a pod only after its grace period.
        let until = (now + LONGEST_LAG).checked_add(pod.grace_period()).unwrap_or(Timestamp::MAX);
        known.replicated.insert(workload.clone(), until);
    }
    let stays = |other: &PodRecord| {
        inventory.is_serving(other)
            && known.leaving.get(&other.uid).is_none_or(|until| *until <= now)
            && (removal == Removal::Pod || other.node != pod.node)
    };
    inventory.is_serving(pod)
        && known.replicated.get(&workload).is_some_and(|until| *until > now)
        && !others().any(stays)
}
