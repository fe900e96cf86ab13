//! Keeps a new node empty until its pods are nominated.
//!
//! The hold is a taint of Tenon's own, so that anyone else's cordon shows and stands. But the DaemonSet controller adds
//! a toleration only for a cordon, so a cordon replaces the taint while a DaemonSet's pod is on its way.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_api::{NodeClaim, NodeTaint};
use tenon_inventory::{CORDON, HELD, HELD_UNTIL, HOLD_TAINT, Hold, NodeRecord, PodRecord, hold_taint};

use super::{
    policy::{LONGEST_BOOT, LONGEST_HOLD, RECHECK, RENEWAL_LEAD},
    tolerations,
};
use crate::{
    Fact, lifecycle,
    step::{Step, Subject, name_of},
};

/// Adds the hold to the patch that registers the node, unless the API server has refused that patch before.
pub fn hold_if_wanted(step: &mut Step, claim: &NodeClaim, node: &NodeRecord, patch: &mut Value) {
    let has_pods = || step.memory.assignments.waiting(name_of(claim), step.inventory).next().is_some();
    if step.config.steering
        && !node.spec.unschedulable
        && (step.memory.disruption.keeps_shut(name_of(claim)) || has_pods())
        && !was_refused(step, node)
        && let Some(taints) = patch["spec"]["taints"].as_array_mut()
    {
        taints.retain(|taint| taint["key"] != HOLD_TAINT);
        taints.push(json!(NodeTaint::from(&hold_taint())));
        patch["metadata"]["annotations"][HELD_UNTIL] = annotation(step.now + LONGEST_HOLD);
    }
}

/// If so, tells users that the node does without steering.
fn was_refused(step: &mut Step, node: &NodeRecord) -> bool {
    let Some(refusal) = step.memory.outbox.refusal(&node.target()).map(str::to_owned) else { return false };
    step.warn(node, "HoldRefused", || {
        format!("Pods are not steered to this node, because the API server refused the patch that holds it: {refusal}")
    });
    true
}

fn annotation(deadline: Timestamp) -> Value {
    format!("{deadline:.0}").into()
}

/// Someone has lifted the hold by hand, or has cordoned the node, which they then own.
pub fn is_overruled(node: &NodeRecord) -> bool {
    match node.hold() {
        Some(Hold::Taint) => node.spec.unschedulable || node.spec.taints.iter().all(|taint| taint.key != HOLD_TAINT),
        Some(Hold::Cordon) => !node.spec.unschedulable,
        None => false,
    }
}

/// `None` if it has passed or cannot be read.
pub fn deadline(step: &mut Step, node: &NodeRecord) -> Option<Timestamp> {
    let deadline = node.held_until()?;
    (!step.has_come(deadline)).then_some(deadline)
}

/// Gives the hold the form and the deadline that it needs now. Returns `false` if it must end instead.
pub fn maintain(step: &mut Step, claim: &NodeClaim, node: &NodeRecord) -> bool {
    let Some(deadline) = deadline(step, node) else { return false };
    let wanted = if tolerations::taint_blocks_a_daemon(step, node) { Hold::Cordon } else { Hold::Taint };
    let mut wanted_deadline = deadline;
    if lifecycle::obstacle(step.inventory, claim, node).is_some() {
        let may_help_boot = |pod| tolerations::may_help_boot(pod, claim, node);
        if step.memory.assignments.waiting(name_of(claim), step.inventory).any(may_help_boot) {
            return false;
        }
        let renewal = deadline - RENEWAL_LEAD;
        if wanted == Hold::Taint && step.has_come(renewal) && may_renew(step, claim, node) {
            wanted_deadline = step.now + LONGEST_HOLD;
        }
        // A DaemonSet that the node needs may be created meanwhile, and nothing on the node would show it.
        step.memory.agenda.wake_at(step.job.clone(), step.now + RECHECK);
    }
    if node.hold() == Some(wanted) && wanted_deadline == deadline {
        return true;
    }
    if was_refused(step, node) {
        return false;
    }
    step.patch(node.target(), with_hold(node, wanted, wanted_deadline), None);
    true
}

/// A slow boot keeps its hold for as long as no pod could run there without it.
fn may_renew(step: &Step, claim: &NodeClaim, node: &NodeRecord) -> bool {
    let is_young = |created| step.now + LONGEST_HOLD <= created + LONGEST_BOOT;
    let is_kept_waiting = |pod: &PodRecord| {
        pod.awaits_node()
            && step.memory.assignments.home_of(&pod.name).is_none_or(|home| home == name_of(claim))
            && tolerations::could_run(pod, node)
    };
    // A Ready node may be able to serve a resource that it does not list, and only a pod can show that.
    let may_be_complete = node.is_ready() && lifecycle::missing_resource(step.inventory, claim, node).is_some();
    node.metadata.creation_timestamp.is_some_and(is_young)
        && !may_be_complete
        && !step.inventory.unbound_pods().any(is_kept_waiting)
}

pub fn is_open(node: &NodeRecord) -> bool {
    !node.spec.unschedulable && node.spec.taints.iter().all(|taint| taint.key != CORDON && taint.key != HOLD_TAINT)
}

/// One patch, so that the node is never open in between.
fn with_hold(node: &NodeRecord, hold: Hold, deadline: Timestamp) -> Value {
    let mut taints = node.spec.taints.clone();
    taints.retain(|taint| taint.key != HOLD_TAINT && taint.key != CORDON);
    let (annotations, unschedulable) = match hold {
        Hold::Taint => {
            taints.push((&hold_taint()).into());
            (json!({HELD: null, HELD_UNTIL: annotation(deadline)}), None)
        }
        Hold::Cordon => (json!({HELD: annotation(deadline), HELD_UNTIL: null}), Some(true)),
    };
    json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": unschedulable, "taints": taints}})
}

/// A patch that gives the node these taints, and lifts the hold if there is one.
pub fn without_hold(node: &NodeRecord, mut taints: Vec<NodeTaint>) -> Value {
    taints.retain(|taint| taint.key != HOLD_TAINT);
    let metadata = json!({"annotations": {HELD: null, HELD_UNTIL: null}});
    match node.hold() {
        None => json!({"spec": {"taints": taints}}),
        Some(Hold::Taint) => json!({"metadata": metadata, "spec": {"taints": taints}}),
        Some(Hold::Cordon) => {
            taints.retain(|taint| taint.key != CORDON);
            json!({"metadata": metadata, "spec": {"unschedulable": null, "taints": taints}})
        }
    }
}

pub fn open(step: &mut Step, node: &NodeRecord) {
    let fact = Fact::NodeOpened { node: node.metadata.name.clone() };
    step.patch(node.target(), without_hold(node, node.spec.taints.clone()), Some(fact));
}
