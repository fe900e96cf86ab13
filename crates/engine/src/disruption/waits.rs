//! What a move waits for before it evicts a pod, and when it gives the pod's node up.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::{PodRecord, Workload};

use super::{
    ending::{self, Setback},
    last_ready::{Removal, is_last_ready},
    report,
    underway::{Source, Underway},
};
use crate::step::{Step, Subject};

/// Without any progress. A Deployment's default `progressDeadlineSeconds`.
pub const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(10);
/// The same where a `terminationGracePeriod` will end the node's drain anyway.
const WAIT_BEFORE_DEADLINE: SignedDuration = SignedDuration::from_mins(2);

/// When a move last evicted a pod of each workload.
#[derive(Default)]
pub struct Progress(BTreeMap<Workload, Timestamp>);

impl Progress {
    pub fn note_eviction(&mut self, workload: Workload, now: Timestamp) {
        self.0.insert(workload, now);
    }

    pub fn tidy(&mut self, now: Timestamp) {
        self.0.retain(|_, time| *time + LONGEST_WAIT > now);
    }
}

/// A pod that cannot be evicted now, and what the move fails with if that lasts.
pub struct Waiting<'a> {
    pub pod: &'a PodRecord,
    pub setback: Setback,
}

pub fn of_pod<'a>(step: &mut Step, pod: &'a PodRecord) -> Option<Waiting<'a>> {
    let setback = if is_last_ready(step, pod, Removal::Pod) {
        Setback::LastReady
    } else if step.inventory.is_held_by_budget(pod, step.now) {
        Setback::PodBudget
    } else if !step.can_send(&pod.target()) {
        Setback::Refused
    } else {
        return None;
    };
    Some(Waiting { pod, setback })
}

/// Moves take turns at a workload's PodDisruptionBudget, so the wait starts again when another evicts one of its pods.
pub fn has_run_out<'a>(step: &mut Step, since: Timestamp, pods: impl Iterator<Item = &'a PodRecord>) -> bool {
    if !step.has_come(since + LONGEST_WAIT) {
        return false;
    }
    let progress = &step.memory.disruption.progress.0;
    let latest = pods.filter_map(|pod| progress.get(&pod.workload()?).copied()).max();
    latest.is_none_or(|time| step.has_come(time + LONGEST_WAIT))
}

/// For a move that can evict none of the pods that it has left.
pub fn stall(step: &mut Step, underway: &mut Underway, waiting: &[Waiting]) -> Result<(), Setback> {
    let since = *underway.stalled_since.get_or_insert(step.now);
    let first_holding = |source: &Source| {
        let is_overruled = |each: &Waiting| source.has_deadline && each.setback != Setback::LastReady;
        waiting.iter().find(|each| source.has(each.pod) && !is_overruled(each))
    };
    if underway.sources.iter().all(|source| first_holding(source).is_none()) {
        if step.has_come(since + WAIT_BEFORE_DEADLINE) {
            ending::finish(step, underway)?;
        }
        return Ok(());
    }
    if underway.must_finish() || !has_run_out(step, since, waiting.iter().map(|each| each.pod)) {
        return Ok(());
    }
    ending::drop_sources(step, underway, |step, _, source| {
        let Waiting { pod, setback } = first_holding(source)?;
        report::gave_up(step, &source.node, pod, *setback);
        Some(*setback)
    })
}
