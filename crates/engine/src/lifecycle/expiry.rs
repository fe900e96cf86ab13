//! Ends a claim at its `expireAfter`. No budget or pod delays that, though its drain still waits for pods.

use jiff::SignedDuration;
use tenon_api::NodeClaim;
use tenon_inventory::DISRUPT_LOCAL_VOLUMES;
use tenon_model::Blocker;

use crate::{node_class, step::Step};

/// A change to a volume wakes no claim.
const RECHECK: SignedDuration = SignedDuration::from_mins(1);

pub fn is_due(step: &mut Step, claim: &NodeClaim) -> bool {
    tenon_inventory::expires_at(claim).is_some_and(|deadline| step.has_come(deadline)) && !keeps_data(step, claim)
}

/// Every pool expires its nodes unless told otherwise, so that alone is no consent to lose a disk's data.
fn keeps_data(step: &mut Step, claim: &NodeClaim) -> bool {
    let blocker = step.inventory.node_of(claim).and_then(|node| step.inventory.local_volume(node));
    let Some(Blocker::LocalVolume { claim: data, .. }) = blocker else { return false };
    if step.inventory.drain_limit(claim, node_class::catalog_of(step, claim)).is_some() {
        return false;
    }
    step.warn(claim, "ExpiryBlocked", || {
        format!(
            "It has expired, but holds the data of PersistentVolumeClaim {data}. Move the data and delete that claim, \
             or annotate the NodePool with {DISRUPT_LOCAL_VOLUMES}: \"true\""
        )
    });
    step.has_come(step.now + RECHECK);
    true
}
