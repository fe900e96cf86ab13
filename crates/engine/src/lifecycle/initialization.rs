//! Notices when a registered node can run its pods.

use jiff::SignedDuration;
use serde_json::json;
use tenon_api::{Condition, ConditionStatus, Effective, NodeClaim, NodeTaint, keys};
use tenon_inventory::{BOOT_TAINTS, NodeRecord};

use super::{registration::node_not_found, upkeep, waiting_since};
use crate::{
    Fact, in_place,
    step::{Step, Subject, name_of},
};

/// A healthy node passes several obstacles within moments of registering; those are not worth a write each.
const QUIET: SignedDuration = SignedDuration::from_secs(10);

/// What the node still waits for, as a condition's reason and message.
pub fn obstacle(claim: &NodeClaim, node: &NodeRecord) -> Option<(&'static str, String)> {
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
    let (missing, _) = requests.iter().find(|(name, amount)| *amount > 0 && room.get(name) == 0)?;
    Some(("ResourceNotRegistered", format!("the Node has no allocatable {missing}; check its device plugin")))
}

/// The `Initialized` condition of a node that has an obstacle.
pub fn pending(step: &Step, claim: &NodeClaim, node: &NodeRecord) -> Option<Condition> {
    let (reason, message) = obstacle(claim, node)?;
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
    } else if let Some(condition) = pending(step, claim, node) {
        if step.has_come(waiting_since(claim, Condition::REGISTERED) + QUIET) {
            step.ensure_conditions(claim, [condition], json!({}), None);
        }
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
