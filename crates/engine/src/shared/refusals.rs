//! The pods that do not run on the nodes planned for them, and the back-off from buying more.
//!
//! It needs no cause. A plan can be wrong about a node's size, and knows nothing of some of kube-scheduler's filters.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::{Inventory, PodRecord, Refusal, Refusals};
use tenon_model::{ObjectName, Text};

use crate::runtime::BackOff;

/// Buying for a pod backs off once this many nodes have refused it.
const MOST_NODES: usize = 3;
const BACK_OFF: BackOff = BackOff { first: SignedDuration::from_mins(5), longest: SignedDuration::from_hours(6) };
/// The node that took a refused pod is not consolidated for this long. The cause of the refusal may pass, but rarely.
const SHORTEST_STAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Default)]
pub struct RefusedPods {
    refusals: Refusals,
    /// Since when each pending pod has been planned for an open node.
    waiting_since: BTreeMap<ObjectName, Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    /// The node is open and seems to have room, and the pod stays pending.
    StaysPending,
    /// The node was bought while the pod waited, and has turned out not to suit it.
    Unsuitable,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recorded {
    AlreadyKnown,
    MayTryAgain,
    BacksOff,
}

impl RefusedPods {
    pub fn restore(inventory: &Inventory) -> Self {
        let mut refusals = Refusals::stored_in(inventory);
        refusals.0.retain(|name, it| {
            inventory.pod(name).is_some_and(|pod| pod.uid == it.uid && pod.node.is_some() == it.stays_until.is_some())
        });
        Self { refusals, waiting_since: BTreeMap::new() }
    }

    pub fn all(&self) -> &Refusals {
        &self.refusals
    }

    /// The nodes that took a pod which others refused, each with the time until which it is not consolidated.
    pub fn needed_nodes<'a>(&'a self, inventory: &'a Inventory) -> impl Iterator<Item = (&'a Text, Timestamp)> {
        self.refusals.0.iter().filter_map(|(pod, it)| Some((inventory.pod(pod)?.node.as_ref()?, it.stays_until?)))
    }

    /// As of the last plan.
    pub fn backed_off(&self) -> usize {
        self.refusals.0.values().filter(|refusal| refusal.until.is_some()).count()
    }

    pub fn record(&mut self, pod: &PodRecord, node: &Text, evidence: Evidence, now: Timestamp) -> Recorded {
        let new = Refusal { uid: pod.uid.clone(), ..Refusal::default() };
        let refusal = self.refusals.0.entry(pod.name.clone()).or_insert(new);
        let was_last_try = refusal.needs_new_node || refusal.back_offs > 0;
        refusal.needs_new_node |= evidence == Evidence::StaysPending;
        if refusal.nodes.contains(node) {
            return Recorded::AlreadyKnown;
        }
        if refusal.nodes.len() >= MOST_NODES {
            refusal.nodes.remove(0);
        }
        refusal.nodes.push(node.clone());
        if !was_last_try && refusal.nodes.len() < MOST_NODES {
            return Recorded::MayTryAgain;
        }
        refusal.back_offs = refusal.back_offs.saturating_add(1);
        refusal.until = Some(now + BACK_OFF.after(refusal.back_offs));
        Recorded::BacksOff
    }

    /// The pod has been bound or deleted. Returns whether any node had refused it.
    pub fn stopped_waiting(&mut self, inventory: &Inventory, name: &ObjectName, now: Timestamp) -> bool {
        self.waiting_since.remove(name);
        let Some(refusal) = self.refusals.0.remove(name) else { return false };
        let node = inventory.pod(name).filter(|pod| pod.uid == refusal.uid).and_then(|pod| pod.node.as_ref());
        if refusal.needs_new_node && node.is_some_and(|node| !refusal.nodes.contains(node)) {
            let placed = Refusal { back_offs: 0, until: None, stays_until: Some(now + SHORTEST_STAY), ..refusal };
            self.refusals.0.insert(name.clone(), placed);
        }
        true
    }

    pub fn end_expired_back_offs(&mut self, now: Timestamp) {
        for refusal in self.refusals.0.values_mut() {
            refusal.until = refusal.backs_off_until(now);
        }
    }

    pub fn end_all_back_offs(&mut self) {
        for refusal in self.refusals.0.values_mut() {
            refusal.until = None;
        }
    }

    pub fn waiting_since(&self, pod: &ObjectName) -> Option<Timestamp> {
        self.waiting_since.get(pod).copied()
    }

    pub fn set_waiting(&mut self, waiting_since: BTreeMap<ObjectName, Timestamp>) {
        self.waiting_since = waiting_since;
    }
}
