//! Notices when a registered node can run its pods.

use jiff::SignedDuration;
use serde_json::json;
use tenon_api::{Condition, ConditionStatus, Effective, NodeClaim, NodeTaint, keys};
use tenon_inventory::{BOOT_TAINTS, Inventory, NodeRecord};

use super::{abandon, registration::node_not_found, upkeep, waiting_since};
use crate::{
    Fact, in_place, notes,
    step::{Step, Subject, label_of, name_of},
};

/// A healthy node passes several obstacles within moments of registering; those are not worth a write each.
const QUIET: SignedDuration = SignedDuration::from_secs(10);
const REQUEUE: SignedDuration = SignedDuration::from_mins(1);

/// What the node still waits for, as a condition's reason and message.
pub fn obstacle(inventory: &Inventory, claim: &NodeClaim, node: &NodeRecord) -> Option<(&'static str, String)> {
    if !node.is_ready() {
        return Some(("NodeNotReady", "the Node is not Ready".to_owned()));
    }
    let effective = Effective::of(claim);
    if let Some(taint) = effective.startup_taints().find(|wanted| node.spec.taints.iter().any(|it| it.is(wanted))) {
        return Some(("StartupTaintsExist", format!("the Node still has the startup taint {}", taint.to_model())));
    }
    if let Some(taint) = node.spec.taints.iter().map(NodeTaint::to_model).find(keys::is_transient_taint) {
        return Some(("KnownEphemeralTaintsExist", format!("the Node still has the taint {taint}")));
    }
    let (requests, room) = (claim.spec.resources.requests.to_model().ok()?, &node.allocatable);
    // A DRA driver can serve a plain request, and the Node then never lists the resource.
    let is_in_use = |name: &str| inventory.pods_on(node.name()).any(|pod| pod.spec().requests.get(name) > 0);
    let (missing, _) = requests.iter().find(|(name, amount)| *amount > 0 && room.get(name) == 0 && !is_in_use(name))?;
    Some(("ResourceNotRegistered", format!("the Node has no allocatable {missing}; check its device plugin")))
}

/// The `Initialized` condition of a node that has an obstacle.
pub fn pending(step: &Step, claim: &NodeClaim, node: &NodeRecord) -> Option<Condition> {
    let (reason, message) = obstacle(step.inventory, claim, node)?;
    Some(step.condition(claim, Condition::INITIALIZED, ConditionStatus::Unknown).because(reason, &message))
}

pub fn step(step: &mut Step, claim: &NodeClaim, node: Option<&NodeRecord>) {
    let Some(node) = node else {
        step.ensure_conditions(claim, [node_not_found(step, claim, Condition::INITIALIZED)], json!({}), None);
        return;
    };
    if node.metadata.labels.contains_key(keys::INITIALIZED) {
        let initialized = step.condition(claim, Condition::INITIALIZED, ConditionStatus::True);
        let fact = Fact::ClaimInitialized { claim: name_of(claim).into() };
        step.ensure_conditions(claim, [initialized, upkeep::consistency(step, claim, node)], json!({}), Some(fact));
        notes::clear_stall(step, &label_of(claim, keys::NODE_POOL));
    } else if let Some(condition) = pending(step, claim, node) {
        if step.has_come(waiting_since(claim, Condition::REGISTERED) + QUIET) {
            step.ensure_conditions(claim, [condition.clone()], json!({}), None);
        }
        enforce_deadline(step, claim, node, &condition.message);
    } else if (!node.is_held() || step.memory.disruption.keeps_shut(name_of(claim)))
        && !in_place::is_unrecorded(step, claim)
    {
        let mut metadata = json!({"labels": {keys::INITIALIZED: "true"}});
        if let Some(taints) = node.undeclared_taints(claim) {
            metadata["annotations"] = json!({BOOT_TAINTS: taints});
        }
        step.patch(node.target(), json!({"metadata": metadata}), None);
    }
}

fn enforce_deadline(step: &mut Step, claim: &NodeClaim, node: &NodeRecord, obstacle: &str) {
    // Pods that come and go do not requeue the claim.
    step.has_come(step.now + REQUEUE);
    if !step.inventory.initialization_deadline(claim).is_some_and(|deadline| step.has_come(deadline)) {
        return;
    }
    let is_protected = node.metadata.annotations.get(keys::DO_NOT_DISRUPT).is_some_and(|value| value == "true");
    let is_kept =
        is_protected || step.inventory.pods_on(node.name()).any(|pod| pod.is_active() && !pod.is_tied_to_node());
    let outcome = if is_kept { "kept for its workload or its do-not-disrupt annotation" } else { "deleted" };
    step.warn(claim, "InitializationTimeout", || format!("The node is past its deadline and is {outcome}: {obstacle}"));
    if !is_kept {
        notes::record_timeout(step, claim);
        abandon(step, claim, "initialization_timeout");
    }
}

pub fn warn_of_boot_taints(step: &mut Step, claim: &NodeClaim, node: &NodeRecord) {
    // A healthy network agent removes its taint sooner.
    const USUAL: SignedDuration = SignedDuration::from_mins(1);
    if let Some(taint) = node.boot_taints().next()
        && step.has_come(waiting_since(claim, Condition::INITIALIZED) + USUAL)
    {
        step.warn(node, "UndeclaredTaint", || {
            format!(
                "The Node booted with the taint {taint} and still has it, so pods wait for it instead of getting \
                 another node. Add it to the NodePool's startupTaints or taints, and check what should remove it."
            )
        });
    }
}
