//! Replaces a node that has been broken for longer than its provider tolerates.

use jiff::{SignedDuration, Timestamp};
use tenon_api::{NodeClaim, keys};
use tenon_inventory::NodeRecord;
use tenon_provider::RepairPolicy;

use crate::{
    Config,
    step::{Step, label_of},
};

/// Karpenter's figures. When more than one node in five is broken, the cause is rarely the nodes.
const ONE_IN: usize = 5;
const HELD_FOR: SignedDuration = SignedDuration::from_mins(5);

/// When the first toleration ends. `None` for a healthy node.
fn due_at(config: &Config, node: &NodeRecord) -> Option<Timestamp> {
    let end = |policy: &RepairPolicy| {
        let condition = node.condition(&policy.condition).filter(|condition| condition.status == policy.status)?;
        let end = condition.last_transition_time.and_then(|since| since.checked_add(policy.toleration).ok());
        Some(end.unwrap_or(Timestamp::MAX))
    };
    config.repair_policies.iter().filter_map(end).min()
}

/// Whether the node must go now, whatever runs on it.
pub fn is_due(step: &mut Step, claim: &NodeClaim, node: &NodeRecord) -> bool {
    let Some(due) = due_at(step.config, node).filter(|time| *time < Timestamp::MAX) else { return false };
    let due = step.calls(claim).repair_held_until.map_or(due, |held| held.max(due));
    if !step.has_come(due) || !step.cache_is_synced() {
        return false;
    }
    let config = step.config;
    let is_held = is_held(step, claim, node, |peer| due_at(config, peer).is_some());
    if is_held {
        let until = step.now + HELD_FOR;
        step.calls(claim).repair_held_until = Some(until);
        step.has_come(until);
    }
    !is_held
}

/// Whether too many of the pool's nodes are broken for this one to be replaced.
pub fn is_held(step: &mut Step, claim: &NodeClaim, node: &NodeRecord, is_broken: impl Fn(&NodeRecord) -> bool) -> bool {
    let pool = label_of(claim, keys::NODE_POOL);
    let is_peer = |other: &&NodeRecord| pool.is_empty() || other.label(keys::NODE_POOL) == Some(&pool);
    let peers = || step.inventory.nodes().filter(is_peer);
    let (all, broken) = (peers().count(), peers().filter(|peer| is_broken(peer)).count());
    let is_held = broken > all.div_ceil(ONE_IN);
    if is_held {
        step.warn(node, "NodeRepairBlocked", || {
            format!("{broken} of {all} nodes are unhealthy, which is over 20%; look for a cause that they share")
        });
    }
    is_held
}
