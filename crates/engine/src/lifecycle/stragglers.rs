//! Keeps a deleted claim until no instance or Node of its own can still turn up. A registered claim never waits here.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tenon_api::{Condition, NodeClaim};
use tenon_inventory::Inventory;

use super::{Calls, POLL, for_provider, provider_id};
use crate::{
    ProviderCall, roll_call,
    step::{Memory, Step, Subject, has_reached},
};

/// A launch is assumed to take effect within this long of its sender giving up or dying, or never.
pub const LONGEST_DELAY: SignedDuration = SignedDuration::from_mins(1);
/// A claim that refuses every write must not keep its instance for ever.
const LONGEST_RECORDING: SignedDuration = SignedDuration::from_mins(2);

/// A former leader may have asked for an instance for any claim that has none on record.
pub fn doubt_inherited_launches(inventory: &Inventory, memory: &mut Memory, now: Timestamp) {
    for claim in inventory.claims().filter(|claim| provider_id(claim).is_none()) {
        Calls::of(memory, claim).launch_lands_by = Some(now + LONGEST_DELAY);
    }
}

/// Whether the claim names its instance or will never have one. Once an instance is gone, only that record leads a
/// successor to its Node.
pub fn is_launch_settled(step: &mut Step, claim: &NodeClaim) -> bool {
    if provider_id(claim).is_some() {
        return true;
    }
    if let Some(id) = step.calls(claim).unrecorded_id() {
        let limit = step.now + LONGEST_RECORDING;
        let limit = *step.calls(claim).records_until.get_or_insert(limit);
        if step.has_come(limit) {
            return true;
        }
        step.patch_status(claim.target(), json!({"status": {"providerID": id}}), None);
        return false;
    }
    let Some(lands_by) = step.calls(claim).launch_lands_by else { return true };
    let not_before = step.calls(claim).next_lookup.max(Some(lands_by));
    step.call(claim, not_before, || ProviderCall::Find(for_provider(claim)));
    false
}

/// For a claim whose instance is gone, and for which the watch shows no Node.
pub fn has_no_unseen_node(step: &mut Step, claim: &NodeClaim) -> bool {
    let Some(id) = provider_id(claim).filter(|_| !has_reached(claim, Condition::REGISTERED)) else { return true };
    if step.calls(claim).next_roll_call.is_some_and(|time| !step.has_come(time)) {
        return false;
    }
    let next = step.memory.roll_call.ticket();
    let ticket = *step.calls(claim).roll_call.get_or_insert(next);
    let found = roll_call::finds(step, ticket, id);
    if found == Some(true) {
        // The Node is deleted once the watch shows it. Someone else may delete it first, unseen too.
        let again_at = step.now + POLL;
        let calls = step.calls(claim);
        (calls.roll_call, calls.next_roll_call) = (None, Some(again_at));
        step.has_come(again_at);
    }
    found == Some(false)
}
