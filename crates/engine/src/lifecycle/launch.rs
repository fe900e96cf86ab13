//! Gets a claim its instance.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::{Value, json};
use tenon_api::{Condition, ConditionStatus, NodeClaim, ResourceList, keys};
use tenon_provider::{Claim, Error, Instance};

use super::{abandon, for_provider, provider_id, registration, time_out, waiting_since};
use crate::{
    Fact, ProviderCall, node_class, notes, overlay,
    step::{Step, Subject, condition_of, has_reached, label_of, name_of},
};

/// Karpenter's limits.
const TIMEOUT: SignedDuration = SignedDuration::from_mins(5);
const LONGEST_MESSAGE: usize = 300;
/// For a launch that the provider says is under way. Bare metal takes the longest.
const PENDING_TIMEOUT: SignedDuration = SignedDuration::from_mins(30);
pub const PENDING_POLL: SignedDuration = SignedDuration::from_secs(2);
/// The Launched condition's reason meanwhile, which is how a successor knows.
const PENDING: &str = "LaunchPending";
/// A claim that was applied together with its NodeClass may be seen first.
const CLASS_GRACE: SignedDuration = SignedDuration::from_secs(5);
/// Most launches take a few seconds, and a pod has 30 s to stop.
const LONGEST_STAY: SignedDuration = SignedDuration::from_secs(15);

pub fn step(step: &mut Step, claim: &NodeClaim) {
    if provider_id(claim).is_some() {
        return mark_launched(step, claim, json!({}), None);
    }
    if let Some(error) = step.calls(claim).unnoted.take() {
        notes::record_failure(step, claim, &error);
    }
    // A claim that ran out of time while no controller ran gets the time to look for its instance.
    let calls = step.calls(claim);
    let reprieve = calls.launch_lands_by.filter(|_| calls.launch_failures == 0).unwrap_or_default();
    let (is_sought, next_lookup) = (calls.sought_in_vain, calls.next_lookup);
    let is_pending = matches!(calls.launched, Some(Err(Error::Pending(_)))) || was_pending(claim);
    let due = waiting_since(claim, Condition::LAUNCHED) + if is_pending { PENDING_TIMEOUT } else { TIMEOUT };
    let (deadline, is_stale) = (reprieve.max(due), due <= step.now && !step.calls(claim).came_without_finalizer);
    // An instance that the API server will not record would otherwise be paid for, and waited for, for ever.
    let is_unrecordable = deadline <= step.now && step.memory.outbox.has_failed(&claim.target());
    match step.calls(claim).launched.clone() {
        Some(Ok(instance)) if !is_unrecordable => record(step, claim, &instance),
        Some(Err(Error::InsufficientCapacity { message, .. })) => {
            step.warn(claim, "InsufficientCapacityError", || message);
            node_class::refresh(step.memory, &claim.spec.node.node_class_ref.name);
            abandon(step, claim, "insufficient_capacity");
        }
        Some(Err(Error::NodeClassNotReady(_))) => abandon(step, claim, "nodeclass_not_ready"),
        _ if step.has_come(deadline) => time_out(step, claim, "launch_timeout"),
        Some(Err(error)) => {
            let reason = match &error {
                Error::Launch { reason, .. } => reason,
                _ if is_pending => PENDING,
                _ => "LaunchFailed",
            };
            explain(step, claim, reason, &error.to_string());
            step.calls(claim).launched = None;
            attempt(step, claim);
        }
        // After so long the cloud may have forgotten the launch's token, and would sell a second instance.
        None if is_stale && is_sought => abandon(step, claim, "launch_timeout"),
        None if is_stale => step.call(claim, next_lookup, || ProviderCall::Find(for_provider(claim))),
        _ => attempt(step, claim),
    }
}

/// While stopping, begins no launch but records one that is under way. Karpenter would buy its instance again.
pub fn finish(step: &mut Step, claim: &NodeClaim) {
    let Some(calls) = step.memory.calls.get_mut(name_of(claim)) else { return };
    let deadline = calls.stays_until.take().unwrap_or(step.now + LONGEST_STAY);
    let instance = calls.launched.clone().and_then(Result::ok);
    let is_under_way = instance.is_some() || step.memory.outbox.in_flight_for(&claim.target()).is_some();
    if !is_under_way || provider_id(claim).is_some() || claim.metadata.deletion_timestamp.is_some() {
        return;
    }
    if step.has_come(deadline) {
        step.memory.calls.remove(name_of(claim));
        return;
    }
    step.calls(claim).stays_until = Some(deadline);
    if let Some(instance) = instance {
        record(step, claim, &instance);
    }
}

fn was_pending(claim: &NodeClaim) -> bool {
    condition_of(claim, Condition::LAUNCHED).is_some_and(|launch| launch.reason == PENDING)
}

fn attempt(step: &mut Step, claim: &NodeClaim) {
    let reference = &claim.spec.node.node_class_ref;
    let class = step.inventory.class(&reference.name);
    // A class that stops being Ready holds back new launches, not those under way.
    let under_way = class.filter(|_| was_pending(claim));
    match under_way.map_or_else(|| node_class::readiness(&reference.kind, &reference.name, class), Ok) {
        Ok(class) => {
            let not_before = step.calls(claim).next_launch;
            let overlay_prices = overlay::prices(step, claim);
            let order = || Box::new(Claim { overlay_prices, ..*for_provider(claim) });
            let call = || ProviderCall::Create(order(), node_class::for_provider(&reference.name, class));
            step.call(claim, not_before, call);
        }
        Err(unready) if unready.certain && step.has_come(waiting_since(claim, Condition::LAUNCHED) + CLASS_GRACE) => {
            abandon(step, claim, "nodeclass_not_ready");
        }
        Err(unready) => explain(step, claim, unready.reason, &unready.message),
    }
}

fn explain(step: &mut Step, claim: &NodeClaim, reason: &str, message: &str) {
    let message: String = message.chars().take(LONGEST_MESSAGE).collect();
    let condition = step.condition(claim, Condition::LAUNCHED, ConditionStatus::Unknown).because(reason, &message);
    step.ensure_conditions(claim, [condition], json!({}), None);
}

/// Labels first and the provider ID last, so that a launched claim is always complete.
fn record(step: &mut Step, claim: &NodeClaim, instance: &Instance) {
    let class = &claim.spec.node.node_class_ref;
    let class_label = class.label_key();
    let labels = instance.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    // One label that the API server refuses would cost the whole launch, and no pod can ask for it.
    let labels = labels.filter(|(key, value)| tenon_api::is_valid_label(key, value));
    let labels = labels.chain([(class_label.as_str(), class.name.as_str())]);
    let labels: BTreeMap<_, _> = labels.filter(|(key, _)| !claim.labels().contains_key(*key)).collect();
    let mut annotations = instance.annotations.clone();
    if instance.boots_with_startup_taints {
        annotations.insert(registration::BOOTS_TAINTED.into(), "true".into());
    }
    annotations.retain(|key, value| claim.annotations().get(key.as_str()).is_none_or(|known| known != value));
    if !labels.is_empty() || !annotations.is_empty() {
        return step.patch(claim.target(), json!({"metadata": {"labels": labels, "annotations": annotations}}), None);
    }
    let fields = json!({
        "providerID": instance.provider_id,
        "imageID": instance.image_id,
        "capacity": ResourceList::from(&instance.capacity),
        "allocatable": ResourceList::from(&instance.allocatable),
    });
    let fact = Fact::ClaimLaunched {
        claim: name_of(claim).into(),
        provider_id: instance.provider_id.clone(),
        instance_type: label_of(claim, keys::INSTANCE_TYPE),
        zone: label_of(claim, keys::ZONE),
    };
    mark_launched(step, claim, fields, Some(fact));
}

fn mark_launched(step: &mut Step, claim: &NodeClaim, fields: Value, fact: Option<Fact>) {
    let launched = step.condition(claim, Condition::LAUNCHED, ConditionStatus::True);
    let later = [Condition::REGISTERED, Condition::INITIALIZED].into_iter();
    let later = later.filter(|stage| !has_reached(claim, stage));
    let later: Vec<_> = later.map(|stage| registration::node_not_found(step, claim, stage)).collect();
    step.ensure_conditions(claim, later.into_iter().chain([launched]), fields, fact);
}
