//! Which claims the moves want tainted. Each claim's own reconcile writes that.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tenon_api::{Condition, keys};
use tenon_inventory::{Inventory, OUTGOING};
use tenon_model::{DisruptionReason, Text};

use crate::{
    key::{Queue, ReconcileKey},
    objects::{
        claim::{has_reached, live_claim, node_of},
        is_deleting,
        node::has_taint,
    },
};

/// A drain that takes longer no longer holds up the next review.
const LONGEST_DRAIN: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Copy)]
pub enum Mark {
    /// A move is emptying the node.
    Disrupted(DisruptionReason),
    /// A later move will remove it, so evicted pods should avoid it.
    Outgoing,
}

/// Each is by claim.
#[derive(Default)]
pub struct Marks {
    disrupted: BTreeMap<Text, DisruptionReason>,
    outgoing: BTreeSet<Text>,
    /// When a move deleted it, for as long as it uses up a budget.
    draining: BTreeMap<Text, Timestamp>,
}

/// Both writes carry a version, so once they show, nothing older on either object is unseen.
pub fn shows_disrupted(inventory: &Inventory, claim: &str, node: &str) -> bool {
    live_claim(inventory, claim).is_some_and(|claim| has_reached(claim, Condition::DISRUPTION_REASON))
        && inventory.node(node).is_some_and(|node| has_taint(node, keys::DISRUPTED_TAINT))
}

impl Marks {
    pub fn of(&self, claim: &str) -> Option<Mark> {
        match self.disrupted.get(claim) {
            Some(reason) => Some(Mark::Disrupted(*reason)),
            None => self.outgoing.contains(claim).then_some(Mark::Outgoing),
        }
    }

    pub fn disrupted(&self) -> impl ExactSizeIterator<Item = &Text> {
        self.disrupted.keys()
    }

    pub fn mark_disrupted(&mut self, queue: &mut Queue, claim: &Text, reason: DisruptionReason) {
        self.disrupted.insert(claim.clone(), reason);
        queue.enqueue(ReconcileKey::NodeClaim(claim.clone()));
    }

    pub fn unmark(&mut self, queue: &mut Queue, claim: &Text) {
        self.disrupted.remove(claim);
        queue.enqueue(ReconcileKey::NodeClaim(claim.clone()));
    }

    pub fn outgoing(&self) -> &BTreeSet<Text> {
        &self.outgoing
    }

    pub fn set_outgoing(&mut self, queue: &mut Queue, outgoing: BTreeSet<Text>) {
        for claim in outgoing.symmetric_difference(&self.outgoing) {
            queue.enqueue(ReconcileKey::NodeClaim(claim.clone()));
        }
        self.outgoing = outgoing;
    }

    pub fn are_outgoing_tainted(&self, inventory: &Inventory) -> bool {
        let mut nodes = self.outgoing.iter().filter_map(|claim| node_of(inventory, claim));
        nodes.all(|node| node.is_leaving() || has_taint(node, OUTGOING))
    }

    pub fn forget_gone(&mut self, inventory: &Inventory) {
        self.outgoing.retain(|claim| inventory.claim(claim).is_some());
    }

    pub fn draining(&self) -> impl ExactSizeIterator<Item = &Text> {
        self.draining.keys()
    }

    pub fn is_draining(&self, claim: &str) -> bool {
        self.draining.contains_key(claim)
    }

    /// A move is emptying it, or has deleted it.
    pub fn is_going(&self, claim: &str) -> bool {
        self.disrupted.contains_key(claim) || self.is_draining(claim)
    }

    pub fn start_draining(&mut self, queue: &mut Queue, claim: Text, now: Timestamp) {
        self.unmark(queue, &claim);
        self.draining.insert(claim, now);
    }

    /// Forgets the drains that have ended. Returns whether there were any.
    pub fn end_drains(&mut self, inventory: &Inventory, now: Timestamp) -> bool {
        let before = self.draining.len();
        self.draining.retain(|name, since| {
            let claim = inventory.claim(name).filter(|claim| is_deleting(&***claim));
            claim.is_some_and(|claim| !has_reached(claim, Condition::INSTANCE_TERMINATING))
                && *since + LONGEST_DRAIN > now
        });
        self.draining.len() < before
    }

    pub fn next_drain_timeout(&self) -> Option<Timestamp> {
        self.draining.values().min().map(|since| *since + LONGEST_DRAIN)
    }

    pub fn enqueue_all(self, queue: &mut Queue) {
        for claim in self.disrupted.into_keys().chain(self.outgoing) {
            queue.enqueue(ReconcileKey::NodeClaim(claim));
        }
    }
}
