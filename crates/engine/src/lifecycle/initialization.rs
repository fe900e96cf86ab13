//! Notices when a registered node can run its pods.

use jiff::SignedDuration;
use serde_json::json;
use tenon_api::{Condition, ConditionStatus, Effective, NodeClaim, NodeTaint, keys};
use tenon_inventory::{BOOT_TAINTS, Inventory, NodeRecord};
use tenon_model::Text;

use super::{abandon, registration::node_not_found, upkeep, waiting_since};
use crate::{
    Fact, in_place, notes,
    provision::refusals,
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
    let missing = missing_resource(inventory, claim, node)?;
    Some(("ResourceNotRegistered", format!("the Node has no allocatable {missing}; check its device plugin")))
}

/// A resource that the claim asked for, and that the node is not known to have.
pub fn missing_resource(inventory: &Inventory, claim: &NodeClaim, node: &NodeRecord) -> Option<Text> {
    let is_alike = |other: &&NodeRecord| {
        [keys::NODE_POOL, keys::INSTANCE_TYPE].iter().all(|key| other.label(key) == node.label(key))
    };
    // A DRA driver can serve a plain request, and Nodes then never list the resource.
    let is_served_unlisted = |name: &str| {
        let mut peers = inventory.nodes().filter(is_alike).filter(|peer| peer.capacity.entry(name).is_none());
        peers.any(|peer| inventory.pods_on(peer.name()).any(|pod| pod.spec().requests.get(name) > 0))
    };
    let requests = claim.spec.resources.requests.to_model().ok()?;
    let mut unlisted = requests.iter().filter(|(name, amount)| *amount > 0 && node.allocatable.get(name) == 0);
    unlisted.find(|(name, _)| !is_served_unlisted(name)).map(|(name, _)| name.clone())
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
    let is_overdue = step.inventory.initialization_deadline(claim).is_some_and(|deadline| step.has_come(deadline));
    if !is_overdue || !step.cache_is_synced() {
        return;
    }
    let workload = step.inventory.pods_on(node.name()).find(|pod| pod.is_reschedulable());
    let why_kept = step.inventory.why_kept(node).or(workload.map(|pod| format!("it runs pod {}", pod.name)));
    let outcome = why_kept.as_ref().map_or("deleted".to_owned(), |why| format!("kept because {why}"));
    step.warn(claim, "InitializationTimeout", || format!("Past its deadline, {obstacle}. The node is {outcome}"));
    if why_kept.is_none() {
        refusals::record_failed_node(step, claim, node);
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
