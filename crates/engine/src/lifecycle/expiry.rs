//! Ends a claim at its `expireAfter`. No budget delays that, though its drain still waits for pods.

use jiff::SignedDuration;
use tenon_api::NodeClaim;
use tenon_inventory::{DISRUPT_BARE_PODS, DISRUPT_LOCAL_VOLUMES};

use crate::{node_class, step::Step};

/// A change to a volume or a pod wakes no claim.
const RECHECK: SignedDuration = SignedDuration::from_mins(1);

pub fn is_due(step: &mut Step, claim: &NodeClaim) -> bool {
    tenon_inventory::expires_at(claim).is_some_and(|deadline| step.has_come(deadline))
        && step.cache_is_synced()
        && !is_blocked(step, claim)
}

/// Every pool expires its nodes unless told otherwise, so that alone is no consent to lose data or a pod.
fn is_blocked(step: &mut Step, claim: &NodeClaim) -> bool {
    let Some(loss) = step.inventory.node_of(claim).and_then(|node| step.inventory.describe_loss(node)) else {
        return false;
    };
    if step.inventory.drain_limit(claim, node_class::catalog_of(step, claim)).is_some() {
        return false;
    }
    step.warn(claim, "ExpiryBlocked", || {
        format!(
            "It has expired, but {loss}. Remove that, or set {DISRUPT_LOCAL_VOLUMES} or {DISRUPT_BARE_PODS} to \
             \"true\" on the NodePool"
        )
    });
    step.has_come(step.now + RECHECK);
    true
}
