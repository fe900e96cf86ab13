//! Removes a claim whose instance has gone.

use tenon_api::{Condition, NodeClaim};
use tenon_inventory::NodeRecord;

use super::{abandon, nodes_of, provider_id, waiting_since};
use crate::{
    ProviderCall,
    agenda::Job,
    collection::GRACE,
    step::{Step, has_reached, name_of},
};

/// A Ready node is alive, whatever the provider says.
fn is_alive(step: &Step, claim: &NodeClaim) -> bool {
    nodes_of(step, claim).any(NodeRecord::is_ready)
}

/// The claim's instance was missing from a listing.
pub fn suspect(step: &mut Step, claim: &NodeClaim) {
    let is_new = !has_reached(claim, Condition::REGISTERED)
        && step.now.duration_since(waiting_since(claim, Condition::LAUNCHED)) < GRACE;
    if step.config.serves(&claim.spec.node.node_class_ref) && !is_new && !is_alive(step, claim) {
        step.calls(claim).unlisted = true;
        step.memory.agenda.wake(Job::Claim(name_of(claim).into()));
    }
}

/// The provider's last word is that the instance does not exist, and its Node has not been Ready since.
pub fn is_certain(step: &mut Step, claim: &NodeClaim) -> bool {
    if is_alive(step, claim) {
        let calls = step.calls(claim);
        (calls.unlisted, calls.not_found) = (false, false);
    }
    step.calls(claim).not_found
}

pub fn look_up(step: &mut Step, claim: &NodeClaim) {
    if let Some(id) = provider_id(claim).filter(|_| !is_alive(step, claim)) {
        let not_before = step.calls(claim).next_lookup;
        step.call(claim, not_before, || ProviderCall::Get(id.into()));
    }
}

pub fn step(step: &mut Step, claim: &NodeClaim) {
    if is_certain(step, claim) {
        abandon(step, claim, "instance_gone");
    } else if step.calls(claim).unlisted {
        look_up(step, claim);
    }
}
