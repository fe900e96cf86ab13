//! Makes a new Node its claim's.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::{Value, json};
use tenon_api::{Condition, ConditionStatus, NodeClaim, NodeTaint, keys};
use tenon_inventory::{NodeRecord, object::OwnerReference};

use super::{initialization, nodes_of, public_annotations, time_out, waiting_since};
use crate::{
    Fact, notes, pool, steering,
    step::{Step, Subject, has_reached, label_of, name_of},
};

/// Karpenter's limit.
const TIMEOUT: SignedDuration = SignedDuration::from_mins(15);
/// A Node that joined while no controller ran gets this long to be registered, however late it is.
const LAST_CHANCE: SignedDuration = SignedDuration::from_mins(1);
/// The claim's annotation for an instance whose Node joins with the startup taints already on it.
pub const BOOTS_TAINTED: &str = "internal.tenon.sh/boots-tainted";

pub fn node_not_found(step: &Step, claim: &NodeClaim, stage: &str) -> Condition {
    step.condition(claim, stage, ConditionStatus::Unknown)
        .because("NodeNotFound", "no Node has the claim's provider ID")
}

pub fn step(step: &mut Step, claim: &NodeClaim, node: Option<&NodeRecord>) {
    // The launch is on record, so the provider's answer is no longer needed.
    step.calls(claim).launched = None;
    let namesakes = nodes_of(step, claim).count();
    let (node, now) = (node.filter(|_| namesakes == 1), step.now);
    let deadline = waiting_since(claim, Condition::REGISTERED) + TIMEOUT;
    let last_chance = node.map(|_| *step.calls(claim).node_seen.get_or_insert(now) + LAST_CHANCE);
    match node {
        Some(node) if is_registered(claim, node) => mark_registered(step, claim, node),
        _ if step.has_come(last_chance.map_or(deadline, |time| time.max(deadline))) => {
            time_out(step, claim, "registration_timeout");
        }
        Some(node) if step.can_send(&node.target()) => register(step, claim, node),
        None if namesakes > 1 => {
            let refused = step.condition(claim, Condition::REGISTERED, ConditionStatus::False);
            let message = "several Nodes have the claim's provider ID; delete those that are left over";
            step.ensure_conditions(claim, [refused.because("MultipleNodesFound", message)], json!({}), None);
        }
        _ => {}
    }
}

fn is_registered(claim: &NodeClaim, node: &NodeRecord) -> bool {
    node.metadata.labels.contains_key(keys::REGISTERED)
        && node.metadata.owner_references.iter().any(|owner| owner.uid == claim.uid_text())
}

fn mark_registered(step: &mut Step, claim: &NodeClaim, node: &NodeRecord) {
    let registered = step.condition(claim, Condition::REGISTERED, ConditionStatus::True);
    let conditions = [registered].into_iter().chain(initialization::pending(step, claim, node));
    let (pool, zone) = (label_of(claim, keys::NODE_POOL), label_of(claim, keys::ZONE));
    let fact = Fact::NodeRegistered { node: node.metadata.name.clone(), pool, zone };
    step.ensure_conditions(claim, conditions, json!({"nodeName": node.metadata.name}), Some(fact));
    pool::record_registration(step, claim, None);
    notes::clear_stall(step, &label_of(claim, keys::NODE_POOL));
}

fn awaits_registration(node: &NodeRecord) -> bool {
    node.spec.taints.iter().any(|taint| taint.key == keys::UNREGISTERED_TAINT)
}

/// A kubelet whose Node was removed by force creates it again, as it first did.
pub fn repeat_if_recreated(step: &mut Step, claim: &NodeClaim, node: &NodeRecord) {
    if awaits_registration(node) && !is_registered(claim, node) && nodes_of(step, claim).count() == 1 {
        register(step, claim, node);
    }
}

/// One patch, so that the node is never open to pods without its labels, its taints or its hold.
fn register(step: &mut Step, claim: &NodeClaim, node: &NodeRecord) {
    if !awaits_registration(node) {
        let (name, taint) = (&node.metadata.name, keys::UNREGISTERED_TAINT);
        let message = || {
            format!(
                "Node {name} could take pods before it was set up; start its kubelet with the taint {taint}:NoExecute"
            )
        };
        step.warn(claim, "UnregisteredTaintMissing", message);
    }
    let mut labels = claim.labels().clone();
    labels.insert(keys::REGISTERED.to_owned(), "true".to_owned());
    if has_reached(claim, Condition::INITIALIZED) {
        labels.insert(keys::INITIALIZED.to_owned(), "true".to_owned());
    }
    let mut finalizers = node.metadata.finalizers.clone();
    finalizers.retain(|finalizer| finalizer != keys::TERMINATION_FINALIZER);
    finalizers.push(keys::TERMINATION_FINALIZER.into());
    let mut patch = json!({
        "metadata": {
            "labels": labels,
            "annotations": public_annotations(claim).collect::<BTreeMap<_, _>>(),
            "finalizers": finalizers,
            "ownerReferences": owners(claim, node),
        },
        "spec": {"taints": taints(claim, node)},
    });
    steering::hold_if_wanted(step, claim, node, &mut patch);
    step.patch(node.target(), patch, None);
}

fn owners(claim: &NodeClaim, node: &NodeRecord) -> Value {
    let claim = OwnerReference {
        api_version: "karpenter.sh/v1".into(),
        kind: "NodeClaim".into(),
        name: name_of(claim).into(),
        uid: claim.uid_text(),
        controller: None,
        block_owner_deletion: Some(true),
    };
    let others = node.metadata.owner_references.iter().filter(|owner| owner.uid != claim.uid);
    json!(others.chain([&claim]).collect::<Vec<_>>())
}

pub fn is_same_taint(on_node: &NodeTaint, wanted: &NodeTaint) -> bool {
    on_node.key == wanted.key && on_node.effect == wanted.effect
}

fn taints(claim: &NodeClaim, node: &NodeRecord) -> Vec<NodeTaint> {
    let mut taints = node.spec.taints.clone();
    taints.retain(|taint| taint.key != keys::UNREGISTERED_TAINT);
    let opted_out = |value: Option<&str>| value == Some("true");
    if opted_out(node.label(keys::DO_NOT_SYNC_TAINTS))
        || opted_out(claim.labels().get(keys::DO_NOT_SYNC_TAINTS).map(String::as_str))
    {
        return taints;
    }
    let is_missing = |wanted: &&NodeTaint| !node.spec.taints.iter().any(|taint| is_same_taint(taint, wanted));
    let startup = claim.spec.node.startup_taints.as_deref().unwrap_or_default();
    // If the node booted with its startup taints, a missing one has been cleared, and nothing would clear it again.
    let had_them = claim.annotations().contains_key(BOOTS_TAINTED)
        || has_reached(claim, Condition::REGISTERED)
        || !startup.iter().all(|taint| is_missing(&taint));
    let startup = if had_them { &[] } else { startup };
    taints.extend(claim.spec.node.taints.iter().flatten().chain(startup).filter(is_missing).cloned());
    taints
}
