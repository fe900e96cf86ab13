//! Leaves kube-scheduler time to fill the nodes that have just opened.
//!
//! Until it has, some pods stand where the plan had others. Planning those others again would buy nodes for pods
//! that are about to find room.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_model::{Node, Pod, Snapshot, Text};

/// kube-scheduler has done what it can once no planned pod has been bound for this long.
const QUIET: SignedDuration = SignedDuration::from_secs(3);
/// In a cluster that is never quiet, a pod that found no room is planned again after this long.
const LONGEST: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default)]
pub struct Settling {
    /// By claim.
    opened: BTreeMap<Text, Timestamp>,
    last_activity: Timestamp,
}

impl Settling {
    pub fn opened(&mut self, claim: Text, now: Timestamp) {
        self.until(now);
        self.opened.insert(claim, now);
        self.last_activity = now;
    }

    pub fn planned_pod_bound(&mut self, now: Timestamp) {
        self.until(now);
        self.last_activity = now;
    }

    /// When a node last opened, or a planned pod was last bound.
    pub fn last_activity(&self) -> Timestamp {
        self.last_activity
    }

    /// When the next node will have settled, if any has yet to.
    pub fn until(&mut self, now: Timestamp) -> Option<Timestamp> {
        let ends = |opened: &Timestamp| (*opened + LONGEST).min(self.last_activity + QUIET);
        self.opened.retain(|_, opened| ends(opened) > now);
        self.opened.values().map(ends).min()
    }

    pub fn includes(&self, node: &Node) -> bool {
        node.claim.as_ref().is_some_and(|claim| self.opened.contains_key(claim))
    }
}

/// Treats the pending pods that are `expected` on their planned nodes as if they ran there.
pub fn assume_bound(snapshot: &mut Snapshot, expected: impl Fn(&Pod, &Node) -> bool) {
    let mut nodes: BTreeMap<_, _> = snapshot.nodes.iter_mut().map(|node| (node.name.clone(), node)).collect();
    for pod in std::mem::take(&mut snapshot.pending) {
        match pod.planned_node.as_ref().and_then(|name| nodes.get_mut(name)) {
            Some(node) if expected(&pod, node) => node.pods.push(pod),
            _ => snapshot.pending.push(pod),
        }
    }
}
