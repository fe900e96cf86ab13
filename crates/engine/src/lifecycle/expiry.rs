//! Ends a claim at its `expireAfter`. No budget or blocker delays that, though its drain still waits for pods.

use tenon_api::NodeClaim;

use crate::step::Step;

pub fn is_due(step: &mut Step, claim: &NodeClaim) -> bool {
    tenon_inventory::expires_at(claim).is_some_and(|deadline| step.has_come(deadline))
}
