//! When to plan, and from what.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tenon_api::NodePool;
use tenon_inventory::{Inputs, Inventory, NodeRecord};
use tenon_model::Snapshot;

use super::{backlog, refusals, settling};
use crate::{
    Config, Output,
    agenda::{Agenda, Job},
    disruption, node_class,
    step::Step,
};

/// While pods are pending they are planned again this often, for the changes that open no batch.
const REPEAT: SignedDuration = SignedDuration::from_secs(10);
/// Two more batches at the default length, and little beside the time that a node takes to boot.
const LONGEST_POSTPONEMENT: SignedDuration = SignedDuration::from_secs(20);

#[derive(Default)]
pub struct Batch {
    /// The first and the latest trigger since the last snapshot.
    open: Option<(Timestamp, Timestamp)>,
    repeat_at: Option<Timestamp>,
    /// Set when pods that have already waited for one batch need another choice.
    closed_at: Option<Timestamp>,
    planning: bool,
    /// Pods were still arriving when the last snapshot was taken.
    was_cut_off: bool,
    /// While some launches are postponed, when the next plan must buy them.
    postponed_until: Option<Timestamp>,
    /// The pools as they were at the last snapshot.
    pools: Vec<Arc<NodePool>>,
    /// How many pods the last plan found no node for.
    pub unschedulable: usize,
}

impl Batch {
    pub fn trigger(&mut self, agenda: &mut Agenda, now: Timestamp) {
        self.open = Some((self.open.map_or(now, |(first, _)| first), now));
        agenda.wake(Job::Provision);
    }

    pub fn close(&mut self, agenda: &mut Agenda, now: Timestamp) {
        self.trigger(agenda, now);
        self.closed_at = Some(now);
    }

    pub fn planned(&mut self, agenda: &mut Agenda, now: Timestamp) {
        (self.planning, self.repeat_at) = (false, Some(now + REPEAT));
        agenda.wake(Job::Provision);
        agenda.wake(Job::DisruptionInput);
    }

    pub fn is_planning(&self) -> bool {
        self.planning
    }

    /// Some pods have become pending that no plan has seen yet.
    pub fn is_under_way(&self) -> bool {
        self.open.is_some() || self.planning
    }

    pub fn may_postpone(&self, now: Timestamp) -> bool {
        self.was_cut_off && self.postponed_until.is_none_or(|time| now < time)
    }

    /// Follows every plan that is carried out.
    pub fn note_postponement(&mut self, has_postponed: bool, agenda: &mut Agenda, now: Timestamp) {
        self.postponed_until = has_postponed.then(|| self.postponed_until.unwrap_or(now + LONGEST_POSTPONEMENT));
        if has_postponed {
            self.trigger(agenda, now);
        }
    }

    /// The pool is the one that the last plan was made from, and its spec has not changed since.
    pub fn was_planned_with(&self, pool: &NodePool) -> bool {
        let NodePool { metadata, .. } = pool;
        self.pools
            .iter()
            .any(|seen| seen.metadata.uid == metadata.uid && seen.metadata.generation == metadata.generation)
    }

    fn closes_at(&self, config: &Config) -> Option<Timestamp> {
        let open = self.open.map(|(first, latest)| {
            let longest = after(first, config.batch_max).min(self.postponed_until.unwrap_or(Timestamp::MAX));
            longest.min(after(latest, config.batch_idle))
        });
        self.closed_at.or(open).or(self.repeat_at)
    }

    fn is_cut_off(&self, config: &Config, now: Timestamp) -> bool {
        let pause = config.batch_idle.min(config.batch_max / 2);
        let is_filling = |(first, latest)| first < latest && now < after(latest, pause);
        self.closed_at.is_none() && self.open.is_some_and(is_filling)
    }
}

fn after(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// Closes the batch when its time has come, and asks for a plan if any pod needs a node.
pub fn step(step: &mut Step) {
    let batch = &step.memory.batch;
    let closes_at = batch.closes_at(step.config).filter(|_| !batch.planning && !step.memory.disruption.is_spending());
    if !closes_at.is_some_and(|time| step.has_come(time)) || step.memory.catalogs.values().any(|state| state.awaited) {
        return;
    }
    backlog::update(step);
    if backlog::rests(step) && step.memory.batch.open.is_none() {
        step.memory.batch.repeat_at = Some(step.now + REPEAT);
        step.has_come(step.now + REPEAT);
        return;
    }
    let settles_at = step.memory.settling.until(step.now);
    if let Some(time) = settles_at.filter(|_| step.memory.batch.open.is_none() && !step.memory.backlog.exists) {
        step.has_come(time);
        return;
    }
    // Units alone keep no plan repeating: their job opens a batch when they need one.
    let plans_units = step.memory.batch.open.is_some() && step.memory.buffers.has_units();
    let was_cut_off = step.memory.batch.is_cut_off(step.config, step.now);
    let Batch { unschedulable, postponed_until, .. } = std::mem::take(&mut step.memory.batch);
    if !plans_units && !step.memory.backlog.exists && !may_need_nodes(step.inventory) {
        return;
    }
    refusals::check_open_nodes(step);
    let mut snapshot = snapshot(step);
    disruption::assume_moved(step, &mut snapshot);
    settling::assume_bound(&mut snapshot, |pod, node| {
        step.memory.settling.includes(node) || backlog::has_reserved_room(step, pod, node)
    });
    if !snapshot.pending.is_empty() || !snapshot.ignored.is_empty() {
        let pools = step.inventory.pools().cloned().collect();
        step.memory.batch =
            Batch { planning: true, was_cut_off, postponed_until, pools, unschedulable, ..Batch::default() };
        step.memory.steering.daemon_sets = snapshot.daemon_sets.clone();
        step.memory.outbox.outputs.push(Output::Plan(snapshot.into()));
    } else if let Some(time) = settles_at.or(step.memory.backlog.exists.then(|| step.now + REPEAT)) {
        step.memory.batch.repeat_at = Some(time);
        step.has_come(time);
    }
}

/// Far cheaper than a snapshot.
fn may_need_nodes(inventory: &Inventory) -> bool {
    inventory.pending_pods().next().is_some()
        || inventory.nodes().any(NodeRecord::is_leaving)
        || inventory.claims().any(|claim| claim.metadata.deletion_timestamp.is_some())
}

fn snapshot(step: &Step) -> Snapshot {
    let has_backlog = step.memory.backlog.exists;
    let mut snapshot = with_inputs(step, |inputs| step.inventory.snapshot(&Inputs { has_backlog, ..inputs.clone() }));
    step.memory.buffers.recall(&mut snapshot);
    snapshot
}

pub fn with_inputs<T>(step: &Step, work: impl FnOnce(&Inputs<'_>) -> T) -> T {
    work(&Inputs {
        now: step.now,
        has_partial_catalogs: false,
        seed: step.config.seed,
        settings: step.config.settings.clone(),
        node_overlay: step.config.node_overlay,
        ignore_reservations: step.config.ignore_reservations,
        disruption: step.config.disruption,
        static_capacity: step.config.static_capacity,
        capacity_buffer: step.config.capacity_buffer,
        sold_out: step.memory.notes.sold_out(),
        stalled_at: step.memory.notes.stalled_at.clone(),
        refusals: Some(&step.memory.refused.refusals),
        default_spread: step.config.default_spread.clone(),
        catalogs: node_class::catalogs(step),
        // Even where no plan buys for them, as after a restart, their room must not be consolidated away.
        has_backlog: backlog::is_queue_long(step),
        planned_node: Some(&|pod| step.memory.assignments.home_of(&pod.name).cloned()),
    })
}
