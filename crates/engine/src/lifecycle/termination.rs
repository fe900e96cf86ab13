//! Removes a deleted claim: its pods, then its instance, then its Node, and the claim last.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::json;
use tenon_api::{Condition, ConditionStatus, NodeClaim, NodeTaint, keys};
use tenon_inventory::NodeRecord;
use tenon_model::{Effect, Text};

use super::{drain, for_provider_with_node, loss, repair, stragglers, volumes, waiting_since};
use crate::{
    Fact, ProviderCall, Read, Request, collection, definition, disruption, steering,
    step::{Step, Subject, has_reached, label_of, name_of},
};

/// A pod that was bound just before the taint must get the time to appear in the watch.
pub const SHORTEST_DRAIN: SignedDuration = SignedDuration::from_secs(5);
/// Time for a stalled watch to be replaced. A Node that refuses every write must not keep its instance for ever.
const LONGEST_PROOF: SignedDuration = SignedDuration::from_mins(6);

pub fn has_finalizer(node: &NodeRecord) -> bool {
    node.metadata.finalizers.iter().any(|finalizer| finalizer == keys::TERMINATION_FINALIZER)
}

pub fn step(step: &mut Step, claim: &NodeClaim, node: Option<&NodeRecord>) {
    if !claim.finalizers().iter().any(|finalizer| finalizer == keys::TERMINATION_FINALIZER) {
        return;
    }
    if !is_permitted(step, claim) || !stragglers::is_launch_settled(step, claim) {
        return;
    }
    if !step.calls(claim).instance_gone {
        let deadline = deadline(step, claim, node);
        // A dead machine never finishes its pods.
        let inhabited = node.filter(|_| !loss::is_certain(step, claim));
        if inhabited.is_none_or(|node| vacate(step, claim, node, deadline)) {
            delete_instance(step, claim);
        }
        return;
    }
    let (pool, zone) = (label_of(claim, keys::NODE_POOL), label_of(claim, keys::ZONE));
    match node {
        Some(node) if node.metadata.deletion_timestamp.is_none() => step.delete(node, None),
        Some(node) => {
            release_node(step, node, Some(Fact::NodeTerminated { node: node.metadata.name.clone(), pool, zone }))
        }
        None if !stragglers::has_no_unseen_node(step, claim) => {}
        None => {
            let others: Vec<_> =
                claim.finalizers().iter().filter(|name| *name != keys::TERMINATION_FINALIZER).collect();
            let capacity_type = label_of(claim, keys::CAPACITY_TYPE);
            let fact = Fact::ClaimTerminated { claim: name_of(claim).into(), pool, capacity_type, zone };
            step.patch(claim.target(), json!({"metadata": {"finalizers": others}}), Some(fact));
        }
    }
}

fn is_permitted(step: &mut Step, claim: &NodeClaim) -> bool {
    let next = step.memory.definition.ticket();
    let ticket = *step.calls(claim).removal.get_or_insert(next);
    let permitted = definition::permits(step, ticket);
    if !permitted && step.memory.definition.is_deleting() {
        let message = || "The NodeClaim CRD is being deleted, so this node is kept as it is".to_owned();
        step.warn(claim, "TerminationBlocked", message);
    }
    permitted
}

fn write_deadline(step: &mut Step, claim: &NodeClaim, deadline: Timestamp) {
    let annotations = json!({keys::TERMINATION_TIMESTAMP: format!("{deadline:.0}")});
    step.patch(claim.target(), json!({"metadata": {"annotations": annotations}}), None);
}

fn is_overdue(claim: &NodeClaim, now: Timestamp) -> bool {
    let written = claim.annotations().get(keys::TERMINATION_TIMESTAMP);
    written.and_then(|text| text.parse().ok()).is_some_and(|time: Timestamp| time <= now)
}

/// Brings the drain's deadline forward to now. Returns whether that has yet to be stored.
pub fn end_drain(step: &mut Step, claim: &NodeClaim) -> bool {
    let is_needed = !is_overdue(claim, step.now);
    if is_needed {
        write_deadline(step, claim, step.now);
    }
    is_needed
}

/// When the drain must be over. It is written to the claim, where anyone may bring it forward.
fn deadline(step: &mut Step, claim: &NodeClaim, node: Option<&NodeRecord>) -> Option<Timestamp> {
    let written = claim.annotations().get(keys::TERMINATION_TIMESTAMP);
    if !is_overdue(claim, step.now) && node.is_some_and(|node| repair::is_due(step, claim, node)) {
        write_deadline(step, claim, step.now);
        return Some(step.now);
    }
    if let Some(written) = written {
        let problem =
            || format!("write the annotation {} as an RFC 3339 time, not {written:?}", keys::TERMINATION_TIMESTAMP);
        return written.parse().inspect_err(|_| step.warn(claim, "FailedDraining", problem)).ok();
    }
    let grace = step.inventory.drain_limit(claim, crate::node_class::catalog_of(step, claim))?.length()?;
    let deadline = claim.metadata.deletion_timestamp.as_ref()?.0.checked_add(grace).ok()?;
    write_deadline(step, claim, deadline);
    let message = || format!("Every pod will be gone by {deadline}");
    step.warn(claim, "TerminationGracePeriodExpiring", message);
    node.inspect(|node| step.warn(*node, "TerminationGracePeriodExpiring", message));
    Some(deadline)
}

/// Returns whether the instance may go.
fn vacate(step: &mut Step, claim: &NodeClaim, node: &NodeRecord, deadline: Option<Timestamp>) -> bool {
    // Only a write proves that the node was not registered, and given pods, by a patch whose reply was lost.
    if !has_finalizer(node) && !has_reached(claim, Condition::REGISTERED) {
        let deleted = claim.metadata.deletion_timestamp.as_ref().map_or(step.now, |time| time.0);
        return taint(step, node) || step.has_come(deleted + LONGEST_PROOF);
    }
    if !taint(step, node) {
        return false;
    }
    // Without its finalizer, the Node would vanish with its pods still on it.
    if node.metadata.deletion_timestamp.is_none() && has_finalizer(node) {
        step.delete(node, None);
        return false;
    }
    let is_vacant = is_drained(step, claim, node, deadline)
        && volumes::step(step, claim, node, deadline)
        && has_no_unseen_pod(step, claim, node, deadline);
    if !is_vacant {
        loss::look_up(step, claim);
    }
    is_vacant
}

/// The drain goes by the watch, which may not yet show a pod that was bound just before the taint.
fn has_no_unseen_pod(step: &mut Step, claim: &NodeClaim, node: &NodeRecord, deadline: Option<Timestamp>) -> bool {
    if step.calls(claim).deletion_began || deadline.is_some_and(|deadline| step.has_come(deadline)) {
        return true;
    }
    let seen: Vec<_> = step.inventory.pods_on(node.name()).map(|pod| &pod.uid).collect();
    let again_at = match &step.calls(claim).census {
        Some((_, pods)) if pods.iter().all(|pod| seen.contains(&pod)) => return true,
        census => census.as_ref().map(|(taken, _)| *taken + drain::RECHECK),
    };
    if again_at.is_none_or(|time| step.has_come(time)) {
        step.send(claim.target(), Request::Read(Read::PodsOn(node.name().clone())), None);
    }
    false
}

fn is_drained(step: &mut Step, claim: &NodeClaim, node: &NodeRecord, deadline: Option<Timestamp>) -> bool {
    let is_empty = drain::step(step, node, deadline);
    if has_reached(claim, Condition::DRAINED) && is_empty {
        return true;
    }
    let draining = step.condition(claim, Condition::DRAINED, ConditionStatus::Unknown);
    let draining = draining.because("Draining", "waiting for the node's pods to leave");
    // A transition time is cut to whole seconds.
    let earliest_end = waiting_since(claim, Condition::DRAINED) + SHORTEST_DRAIN + SignedDuration::from_secs(1);
    if step.ensure_conditions(claim, [draining], json!({}), None) && is_empty && step.has_come(earliest_end) {
        let drained = step.condition(claim, Condition::DRAINED, ConditionStatus::True);
        step.ensure_conditions(claim, [drained], json!({}), None);
    }
    false
}

/// Returns whether the node already repels pods and load balancers.
fn taint(step: &mut Step, node: &NodeRecord) -> bool {
    let is_ours = |taint: &NodeTaint| taint.key == keys::DISRUPTED_TAINT && taint.effect == Effect::NoSchedule;
    let mut taints = node.spec.taints.clone();
    if taints.iter().any(is_ours) && node.metadata.labels.contains_key(keys::EXCLUDE_FROM_LOAD_BALANCERS) {
        return true;
    }
    taints.retain(|taint| !is_ours(taint));
    taints.push(NodeTaint {
        key: keys::DISRUPTED_TAINT.into(),
        value: None,
        effect: Effect::NoSchedule,
        time_added: None,
    });
    let mut patch = steering::without_hold(node, taints);
    patch["metadata"]["labels"] = json!({keys::EXCLUDE_FROM_LOAD_BALANCERS: "karpenter"});
    step.patch(node.target(), patch, None);
    false
}

fn delete_instance(step: &mut Step, claim: &NodeClaim) {
    if step.calls(claim).deletion_began {
        let terminating = step.condition(claim, Condition::INSTANCE_TERMINATING, ConditionStatus::True);
        step.ensure_conditions(claim, [terminating], json!({}), None);
    }
    let not_before = step.calls(claim).next_deletion;
    let (unrecorded, inventory) = (step.calls(claim).unrecorded_id(), step.inventory);
    step.call(claim, not_before, || {
        let mut claim = for_provider_with_node(inventory, claim);
        claim.provider_id = claim.provider_id.or(unrecorded);
        ProviderCall::Delete(claim)
    });
}

fn release_node(step: &mut Step, node: &NodeRecord, fact: Option<Fact>) {
    if has_finalizer(node) {
        let others: Vec<_> =
            node.metadata.finalizers.iter().filter(|name| *name != keys::TERMINATION_FINALIZER).collect();
        step.patch(node.target(), json!({"metadata": {"finalizers": others}}), fact);
    }
}

/// A Node whose claim was removed by force must not stay shut, nor undeletable once it is drained.
pub fn release_unclaimed(step: &mut Step, name: &Text) {
    let is_unclaimed = |node: &&NodeRecord| step.inventory.claim_with_provider_id(&node.spec.provider_id).is_none();
    let Some(node) = step.inventory.node(name).filter(is_unclaimed).filter(|node| step.config.manages(node)) else {
        return;
    };
    if node.is_held() {
        steering::open(step, node);
    } else if disruption::is_marked(step.inventory, node) {
        step.patch(node.target(), json!({"spec": {"taints": disruption::unmarked_taints(node)}}), None);
    } else if node.metadata.deletion_timestamp.is_some()
        && has_finalizer(node)
        && !step.memory.stopping
        && collection::drain_deleted_node(step, node)
    {
        release_node(step, node, None);
    }
}
