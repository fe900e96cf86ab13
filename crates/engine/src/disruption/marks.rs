//! The taints and the condition that moves put on nodes and claims. Each claim's job keeps them true.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_api::{Condition, ConditionStatus, NodeClaim, NodeTaint, keys};
use tenon_inventory::{Inventory, NodeRecord, OUTGOING};
use tenon_model::{Effect, Text};

use super::underway::{Source, claim_name_of, live_claim, node_of};
use crate::{
    agenda::Job,
    step::{Step, Subject, condition_of, has_reached, name_of},
};

/// Karpenter sets the same `karpenter.sh/disrupted` taint. This annotation repeats the `timeAdded` of Tenon's, so it
/// says nothing of a taint that was set later.
const TAINTED_AT: &str = "internal.tenon.sh/tainted-at";

fn is_ours(taint: &NodeTaint) -> bool {
    [keys::DISRUPTED_TAINT, OUTGOING].contains(&taint.key.as_str())
}

fn has_taint(node: &NodeRecord, key: &str) -> bool {
    node.spec.taints.iter().any(|taint| taint.key == key)
}

/// The node has a taint that must not outlast the moves. One whose termination has begun keeps its taints.
pub fn is_marked(inventory: &Inventory, node: &NodeRecord) -> bool {
    node.metadata.deletion_timestamp.is_none()
        && node.spec.taints.iter().any(is_ours)
        && match inventory.claim_with_provider_id(&node.spec.provider_id) {
            Some(claim) => claim.metadata.deletion_timestamp.is_none(),
            None => has_taint(node, OUTGOING),
        }
}

pub fn unmarked_taints(node: &NodeRecord) -> Vec<NodeTaint> {
    node.spec.taints.iter().filter(|taint| !is_ours(taint)).cloned().collect()
}

/// A patch that lifts the taints which Tenon's moves set and leaves Karpenter's, if there is anything to clear.
pub fn without_own_marks(node: &NodeRecord) -> Option<Value> {
    let annotation = node.metadata.annotations.get(TAINTED_AT);
    let tainted_at = annotation.and_then(|text| text.parse::<Timestamp>().ok());
    let mut taints = node.spec.taints.clone();
    taints.retain(|taint| match taint.key.as_str() {
        keys::DISRUPTED_TAINT => tainted_at.is_none() || taint.time_added != tainted_at,
        key => key != OUTGOING,
    });
    (annotation.is_some() || taints != node.spec.taints)
        .then(|| json!({"metadata": {"annotations": {TAINTED_AT: null}}, "spec": {"taints": taints}}))
}

/// For a claim that is not being deleted. This also clears what a process that stopped during a move has left.
pub fn keep_marks(step: &mut Step, claim: &NodeClaim, node: &NodeRecord) {
    let state = &step.memory.disruption;
    let cause = state.marked.get(name_of(claim)).copied();
    let wanted = match cause {
        Some(_) => Some((keys::DISRUPTED_TAINT, Effect::NoSchedule)),
        None => state.outgoing.contains(name_of(claim)).then_some((OUTGOING, Effect::PreferNoSchedule)),
    };
    let present = node.spec.taints.iter().filter(|taint| is_ours(taint));
    if !present.map(|taint| (taint.key.as_str(), taint.effect)).eq(wanted) {
        let mut taints = unmarked_taints(node);
        // The API server keeps whole seconds.
        let time_added = cause.map(|_| Timestamp::constant(step.now.as_second(), 0));
        taints.extend(wanted.map(|(key, effect)| NodeTaint { key: key.into(), value: None, effect, time_added }));
        let patch = json!({"metadata": {"annotations": {TAINTED_AT: time_added}}, "spec": {"taints": taints}});
        step.patch(node.target(), patch, None);
    }
    if let Some(cause) = cause {
        let reason = step.condition(claim, Condition::DISRUPTION_REASON, ConditionStatus::True);
        step.ensure_conditions(claim, [reason.because(cause.as_str(), cause.as_str())], json!({}), None);
    } else if let Some(status) = &claim.status
        && condition_of(claim, Condition::DISRUPTION_REASON).is_some()
    {
        let mut conditions = status.conditions.clone();
        conditions.remove(Condition::DISRUPTION_REASON);
        step.patch_status(claim.target(), json!({"status": {"conditions": conditions}}), None);
    }
}

/// Both writes carry a version, so once they show, nothing older on either object is unseen.
pub fn are_written(step: &Step, source: &Source) -> bool {
    live_claim(step.inventory, &source.claim).is_some_and(|claim| has_reached(claim, Condition::DISRUPTION_REASON))
        && step.inventory.node(&source.node).is_some_and(|node| has_taint(node, keys::DISRUPTED_TAINT))
}

pub fn release(step: &mut Step, source: &Source) {
    step.memory.disruption.marked.remove(&source.claim);
    step.memory.agenda.wake(Job::Claim(source.claim.clone()));
}

pub fn are_outgoing_tainted(step: &Step) -> bool {
    let mut nodes = step.memory.disruption.outgoing.iter().filter_map(|claim| node_of(step.inventory, claim));
    nodes.all(|node| node.is_leaving() || has_taint(node, OUTGOING))
}

/// Earlier moves that are still under way count on their own outgoing nodes.
pub fn set_outgoing(step: &mut Step, nodes: &[Text], keeps_earlier: bool) {
    let state = &mut step.memory.disruption;
    let claim = |node: &Text| claim_name_of(step.inventory, node);
    let mut outgoing: BTreeSet<_> = nodes.iter().filter_map(claim).collect();
    outgoing.extend(state.outgoing.iter().filter(|_| keeps_earlier).cloned());
    let destinations: BTreeSet<_> = state.moves.iter().flat_map(|each| each.homes.values()).collect();
    for destination in destinations.into_iter().filter_map(claim) {
        outgoing.remove(&destination);
    }
    for claim in outgoing.symmetric_difference(&state.outgoing) {
        step.memory.agenda.wake(Job::Claim(claim.clone()));
    }
    state.outgoing = outgoing;
}

/// After a review that started nothing. A drain that ends may free the budget for the next move.
pub fn lift_outgoing_if_idle(step: &mut Step) {
    let state = &step.memory.disruption;
    let is_idle = state.moves.is_empty() && state.draining.is_empty() && state.reviews.proposal.is_none();
    if is_idle && !state.successors.are_expected() {
        set_outgoing(step, &[], false);
    }
}
