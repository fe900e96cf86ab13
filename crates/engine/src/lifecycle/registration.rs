//! Makes a new Node its claim's.

use jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::{Value, json};
use tenon_api::{Condition, ConditionStatus, NodeClaim, NodeTaint, keys};
use tenon_inventory::{DesiredMetadata, NodeRecord, object::OwnerReference};

use super::{initialization, nodes_of, public_annotations, time_out, waiting_since};
use crate::{
    Fact, in_place, node_class, pool, steering,
    step::{Step, Subject, has_reached, label_of, name_of},
};

/// Karpenter's limit.
const TIMEOUT: SignedDuration = SignedDuration::from_mins(15);
/// A Node that joined while no controller ran gets this long to be registered, however late it is.
const LAST_CHANCE: SignedDuration = SignedDuration::from_mins(1);
/// In characters: enough for a policy's name and message.
const LONGEST_REFUSAL: usize = 1000;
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
    // The node must not open without its type's taints.
    if node.is_some_and(|node| !is_registered(claim, node)) && node_class::is_awaited(step, claim) {
        return;
    }
    let node = node.filter(|node| is_registered(claim, node) || !node_class::is_withheld(step, claim));
    let (node, now) = (node.filter(|_| namesakes == 1), step.now);
    let deadline = waiting_since(claim, Condition::REGISTERED) + TIMEOUT;
    let last_chance = node.map(|_| *step.calls(claim).node_seen.get_or_insert(now) + LAST_CHANCE);
    match node {
        Some(node) if is_registered(claim, node) => mark_registered(step, claim, node),
        _ if step.has_come(last_chance.map_or(deadline, |time| time.max(deadline))) => {
            time_out(step, claim, "registration_timeout");
        }
        Some(node) => {
            report_refusal(step, claim, node);
            if step.can_send(&node.target()) {
                register(step, claim, node);
            }
        }
        None if namesakes > 1 => {
            let refused = step.condition(claim, Condition::REGISTERED, ConditionStatus::False);
            let message = "several Nodes have the claim's provider ID; delete those that are left over";
            step.ensure_conditions(claim, [refused.because("MultipleNodesFound", message)], json!({}), None);
        }
        _ => {}
    }
}

fn report_refusal(step: &mut Step, claim: &NodeClaim, node: &NodeRecord) {
    const REASON: &str = "RegistrationRefused";
    let Some(refusal) = step.memory.outbox.refusal(&node.target()) else { return };
    let refusal: String = refusal.chars().take(LONGEST_REFUSAL).collect();
    let message = format!("the API server refused the patch that registers Node {}: {refusal}", node.name());
    let conditions = [Condition::REGISTERED, Condition::INITIALIZED]
        .map(|stage| step.condition(claim, stage, ConditionStatus::Unknown).because(REASON, &message));
    step.ensure_conditions(claim, conditions, json!({}), None);
    step.warn(claim, REASON, || message);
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
    let followed = in_place::outfit(step, claim, &[]);
    let (is_tracked, outfit) = (followed.is_some(), followed.unwrap_or_else(|| DesiredMetadata::of(claim)));
    let (mut taints, tracked) = outfit.first_taints(claim, node, |taint| is_due(claim, node, &outfit, taint));
    taints.retain(|taint| taint.key != keys::UNREGISTERED_TAINT);
    let set = |(key, value): (&String, &String)| (key.clone(), Some(value.clone()));
    let (mut labels, mut annotations) = (outfit.label_changes(node), outfit.annotation_changes(node));
    annotations.extend(public_annotations(&outfit.annotations).map(set));
    if is_tracked {
        annotations.extend(outfit.ownership_changes(node, &tracked));
    }
    labels.extend(outfit.labels.iter().map(set));
    labels.insert(keys::REGISTERED.to_owned(), Some("true".to_owned()));
    if has_reached(claim, Condition::INITIALIZED) {
        labels.insert(keys::INITIALIZED.to_owned(), Some("true".to_owned()));
    }
    let mut finalizers = node.metadata.finalizers.clone();
    finalizers.retain(|finalizer| finalizer != keys::TERMINATION_FINALIZER);
    finalizers.push(keys::TERMINATION_FINALIZER.into());
    let mut patch = json!({
        "metadata": {
            "labels": labels,
            "annotations": annotations,
            "finalizers": finalizers,
            "ownerReferences": owners(claim, node),
        },
        "spec": {"taints": taints},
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

/// Whether to set a startup taint that the Node lacks. If the node has had it, it has been cleared, and nothing would
/// clear it again.
fn is_due(claim: &NodeClaim, node: &NodeRecord, outfit: &DesiredMetadata, taint: &NodeTaint) -> bool {
    let is_stated = |taint: &NodeTaint| claim.spec.node.startup_taints.iter().flatten().any(|it| it.is(taint));
    let booted_with_it = match claim.annotations().contains_key(BOOTS_TAINTED) {
        true => is_stated(taint) || outfit.effective.instance_type.startup_taints.contains(taint),
        false => is_stated(taint) && node.spec.taints.iter().any(is_stated),
    };
    !booted_with_it && !has_reached(claim, Condition::REGISTERED)
}
