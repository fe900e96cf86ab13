//! Ends a claim at its `expireAfter`. No budget delays that, though its drain still waits for pods.

use jiff::SignedDuration;
use tenon_api::NodeClaim;
use tenon_inventory::{DISRUPT_BARE_PODS, DISRUPT_LOCAL_VOLUMES, expires_at};

use crate::{context::Context, event::EventReason, runtime::Wait};

/// A change to a volume or a pod enqueues no claim.
const POLL: SignedDuration = SignedDuration::from_mins(1);

pub fn wait_until_due(cx: &mut Context, claim: &NodeClaim) -> Wait {
    let Some(deadline) = expires_at(claim) else { return Wait::Pending };
    if cx.wait_until(deadline).is_pending() || cx.wait_for_cache().is_pending() {
        return Wait::Pending;
    }
    // Every pool expires its nodes unless told otherwise, so that alone is no consent to lose data or a pod.
    let Some(loss) = cx.inventory.node_of(claim).and_then(|node| cx.inventory.describe_loss(node)) else {
        return Wait::Over;
    };
    if cx.inventory.drain_limit(claim, cx.shared.catalogs.of_claim(claim)).is_some() {
        return Wait::Over;
    }
    cx.event(claim, EventReason::ExpiryBlocked, || {
        format!(
            "It has expired, but {loss}. Remove that, or set {DISRUPT_LOCAL_VOLUMES} or {DISRUPT_BARE_PODS} to \
             \"true\" on the NodePool"
        )
    });
    cx.requeue_after(POLL);
    Wait::Pending
}
