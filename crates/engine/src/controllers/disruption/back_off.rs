//! Backs off after a move has failed, so that a fault is not repeated across the fleet, or on one node for ever.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tenon_api::{BackOff, NodePool, PoolNotes, keys};
use tenon_inventory::Inventory;
use tenon_model::{DisruptionReason, Text};

use super::{DisruptionController, active_move::ActiveMove, report};
use crate::{
    context::Context,
    event::EventReason,
    key::ReconcileKey,
    objects::name_of,
    planner_input::PoolBackOff,
    runtime,
    telemetry::{MoveFailure, MoveSummary, Telemetry},
};

const FOR_POOL: runtime::BackOff =
    runtime::BackOff { first: SignedDuration::from_mins(1), longest: SignedDuration::from_hours(1) };
/// Twice as long, so that other nodes get a turn.
const FOR_NODE: runtime::BackOff =
    runtime::BackOff { first: SignedDuration::from_mins(2), longest: SignedDuration::from_hours(2) };
/// A failure after this long without one counts as the first.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(24);

#[derive(Default)]
pub struct BackOffs {
    by_pool: BTreeMap<(Text, DisruptionReason), BackOff>,
    by_node: BTreeMap<Text, BackOff>,
    /// The pools whose notes have been read.
    restored: BTreeSet<Text>,
}

/// Failures during a back-off, such as those of one batch of moves, count once. Returns whether this one counted.
fn lengthen(entry: &mut BackOff, length: runtime::BackOff, why: MoveFailure, now: Timestamp) -> bool {
    if entry.until > now {
        return false;
    }
    entry.failures = entry.failures.saturating_add(1);
    entry.until = now + length.after(entry.failures);
    entry.why = Text::new_static(why.as_str());
    true
}

/// `None` for a node that is gone or going.
fn pool_of<'a>(inventory: &'a Inventory, node: &str) -> Option<&'a str> {
    inventory.node(node).filter(|node| node.metadata.deletion_timestamp.is_none())?.label(keys::NODE_POOL)
}

impl BackOffs {
    pub fn record_failure(&mut self, cx: &mut Context, summary: &MoveSummary, why: MoveFailure) {
        for node in &summary.nodes {
            self.record_node_failure(cx, node, why);
        }
        for pool in &summary.pools {
            let entry = self.by_pool.entry((pool.clone(), summary.reason)).or_default();
            if lengthen(entry, FOR_POOL, why, cx.now) {
                cx.enqueue(ReconcileKey::NodePool(pool.clone()));
                cx.report(Telemetry::BackedOff { pool: pool.clone(), reason: summary.reason, until: entry.until, why });
            }
        }
    }

    pub fn record_node_failure(&mut self, cx: &mut Context, node: &Text, why: MoveFailure) {
        let Some(pool) = pool_of(cx.inventory, node) else { return };
        let entry = self.by_node.entry(node.clone()).or_default();
        if lengthen(entry, FOR_NODE, why, cx.now) {
            cx.enqueue(ReconcileKey::NodePool(pool.into()));
            let message = || format!("No new move until {:.0}, because {}", entry.until, why.as_str());
            report::on_node(cx, node, EventReason::DisruptionBackOff, message);
        }
    }

    /// A success beside a failure in the same batch ends no back-off.
    pub fn record_success(&mut self, cx: &mut Context, summary: &MoveSummary) {
        for pool in &summary.pools {
            let key = (pool.clone(), summary.reason);
            if self.by_pool.get(&key).is_some_and(|entry| entry.until <= cx.now) {
                self.by_pool.remove(&key);
                cx.enqueue(ReconcileKey::NodePool(pool.clone()));
            }
        }
    }

    /// Also forgets the pools and nodes that are gone.
    pub fn forget_expired(&mut self, inventory: &Inventory, now: Timestamp) {
        let is_recent = |entry: &BackOff| now.duration_since(entry.until) < REMEMBERED;
        self.by_pool.retain(|(pool, _), entry| inventory.pool(pool).is_some() && is_recent(entry));
        self.by_node.retain(|node, entry| inventory.node(node).is_some() && is_recent(entry));
        self.restored.retain(|pool| inventory.pool(pool).is_some());
    }

    pub fn of_nodes(&self) -> Vec<(Text, Timestamp)> {
        self.by_node.iter().map(|(node, entry)| (node.clone(), entry.until)).collect()
    }

    pub fn of_pools(&self, moves: &[ActiveMove], now: Timestamp) -> Vec<PoolBackOff> {
        let mut back_offs = Vec::new();
        for (&(ref pool, reason), BackOff { until, why, .. }) in &self.by_pool {
            let limit = |nodes, until| PoolBackOff { pool: pool.clone(), reason, nodes, why: why.clone(), until };
            if *until > now {
                back_offs.push(limit(0, Some(*until)));
            } else if reason == DisruptionReason::Drifted {
                // One node at a time shows whether the fault is fixed.
                let is_trying = moves.iter().any(|it| it.reason() == reason && it.summary.pools.contains(pool));
                back_offs.push(limit(u32::from(!is_trying), None));
            }
        }
        back_offs
    }
}

/// For the pool's reconcile.
impl DisruptionController {
    /// Takes over an earlier process's back-offs, the first time that it sees a pool.
    pub fn restore_back_offs(&mut self, pool: &NodePool, now: Timestamp) {
        let BackOffs { by_pool, by_node, restored } = &mut self.back_offs;
        if !restored.insert(name_of(pool).into()) {
            return;
        }
        let bounded = |entry: BackOff| BackOff { until: entry.until.min(now + FOR_NODE.longest), ..entry };
        let PoolNotes { mut back_offs, node_back_offs, .. } = PoolNotes::of(pool);
        for reason in DisruptionReason::ALL {
            if let Some(entry) = back_offs.remove(reason.as_str()) {
                by_pool.insert((name_of(pool).into(), reason), bounded(entry));
            }
        }
        by_node.extend(node_back_offs.into_iter().map(|(node, entry)| (node, bounded(entry))));
    }

    /// The pool's back-offs as its notes hold them: by reason, and by node.
    pub fn stored_back_offs(
        &self,
        inventory: &Inventory,
        pool: &str,
    ) -> (BTreeMap<Text, BackOff>, BTreeMap<Text, BackOff>) {
        let of_pool = self.back_offs.by_pool.iter().filter(|((name, _), _)| name == pool);
        let of_nodes = self.back_offs.by_node.iter().filter(|(node, _)| pool_of(inventory, node) == Some(pool));
        (
            of_pool.map(|((_, reason), entry)| (Text::new_static(reason.as_str()), entry.clone())).collect(),
            of_nodes.map(|(node, entry)| (node.clone(), entry.clone())).collect(),
        )
    }

    /// The failures still count towards the next back-off.
    pub fn end_back_offs(&mut self, cx: &mut Context, pool: &str) {
        let BackOffs { by_pool, by_node, .. } = &mut self.back_offs;
        let of_pool = by_pool.iter_mut().filter(|((name, _), _)| name == pool).map(|(_, entry)| entry);
        let of_nodes = by_node.iter_mut().filter(|(node, _)| pool_of(cx.inventory, node) == Some(pool));
        for entry in of_pool.chain(of_nodes.map(|(_, entry)| entry)).filter(|entry| entry.until > cx.now) {
            entry.until = cx.now;
            self.reviews.mark_stale(cx.queue);
        }
    }
}
