//! Keeps the claim and the Node of a running node true.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tenon_api::{Condition, ConditionStatus, NodeClaim};
use tenon_inventory::{Inventory, NodeRecord};
use tenon_model::Resources;

use super::Calls;
use crate::{
    agenda::Job,
    step::{Memory, Step, Subject, name_of},
};

/// Karpenter's figures.
const POD_EVENT_INTERVAL: SignedDuration = SignedDuration::from_secs(10);
const LEAST_CAPACITY: f64 = 0.9;

pub fn step(step: &mut Step, claim: &NodeClaim, node: &NodeRecord) {
    let consistency = consistency(step, claim, node);
    if consistency.status == ConditionStatus::False {
        step.warn(claim, "FailedConsistencyCheck", || consistency.message.clone());
    }
    step.ensure_conditions(claim, [consistency], json!({}), None);
    record_pod_event(step, claim);
}

/// Whether the node is as large as its provider promised, in the resources that were asked for.
pub fn consistency(step: &Step, claim: &NodeClaim, node: &NodeRecord) -> Condition {
    let requests = claim.spec.resources.requests.to_model().unwrap_or_default();
    let promised = claim.status.as_ref().and_then(|status| status.capacity.to_model().ok()).unwrap_or_default();
    let is_short = |name: &str| (node.capacity.get(name) as f64) < LEAST_CAPACITY * promised.get(name) as f64;
    let condition = |status| step.condition(claim, Condition::CONSISTENT_STATE_FOUND, status);
    let Some((name, _)) = requests.iter().find(|(name, amount)| *amount > 0 && is_short(name)) else {
        return condition(ConditionStatus::True);
    };
    let [found, expected] = [&node.capacity, &promised].map(|size| Resources::quantity_text(name, size.get(name)));
    let message = format!("the Node has {found} of {name}, but {expected} was expected");
    condition(ConditionStatus::False).because("ConsistencyCheckFailed", &message)
}

/// A workload's pod has come to this node, or has ended there.
pub fn note_pod_event(inventory: &Inventory, memory: &mut Memory, node: &str, now: Timestamp) {
    if let Some(claim) = inventory.node(node).and_then(|node| inventory.claim_with_provider_id(&node.spec.provider_id))
        && Calls::of(memory, claim).pod_event.replace(now).is_none()
    {
        memory.agenda.wake(Job::Claim(name_of(&**claim).into()));
    }
}

fn record_pod_event(step: &mut Step, claim: &NodeClaim) {
    let Some(event) = step.calls(claim).pod_event else { return };
    let recorded = claim.status.as_ref().and_then(|status| status.last_pod_event_time);
    // A time in the future counts as having seen the event.
    if recorded.is_some_and(|time| time.as_second() >= event.as_second()) {
        step.calls(claim).pod_event = None;
    } else if recorded.is_none_or(|time| step.has_come(time + POD_EVENT_INTERVAL)) {
        step.patch_status(claim.target(), json!({"status": {"lastPodEventTime": format!("{:.0}", step.now)}}), None);
    }
}
