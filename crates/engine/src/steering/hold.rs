//! The cordon that keeps a new node empty until its pods are nominated.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_api::{NodeClaim, NodeTaint};
use tenon_inventory::{HELD, NodeRecord};

use super::policy::LONGEST_HOLD;
use crate::{
    Fact,
    step::{Step, Subject, name_of},
};

/// Kubernetes mirrors a cordon in this taint, a moment later in both directions.
const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

/// Adds the hold to the patch that registers the node. A cordon that is already there is someone else's.
pub fn hold_if_wanted(step: &Step, claim: &NodeClaim, node: &NodeRecord, patch: &mut Value) {
    let has_pods = || step.memory.assignments.waiting(name_of(claim), step.inventory).next().is_some();
    if step.config.steering
        && !node.spec.unschedulable
        && (step.memory.disruption.keeps_shut(name_of(claim)) || has_pods())
    {
        patch["spec"]["unschedulable"] = true.into();
        patch["metadata"]["annotations"][HELD] = format!("{:.0}", step.now + LONGEST_HOLD).into();
    }
}

/// The deadline has passed or cannot be read, or someone has uncordoned the node.
pub fn is_over(step: &mut Step, node: &NodeRecord) -> bool {
    let deadline = node.metadata.annotations.get(HELD).and_then(|text| text.parse::<Timestamp>().ok());
    !node.spec.unschedulable || deadline.is_none_or(|deadline| step.has_come(deadline))
}

pub fn is_open(node: &NodeRecord) -> bool {
    !node.spec.unschedulable && node.spec.taints.iter().all(|taint| taint.key != CORDON_TAINT)
}

/// A patch that gives the node these taints, and lifts the hold if there is one.
pub fn without_hold(node: &NodeRecord, mut taints: Vec<NodeTaint>) -> Value {
    if !node.is_held() {
        return json!({"spec": {"taints": taints}});
    }
    taints.retain(|taint| taint.key != CORDON_TAINT);
    json!({"metadata": {"annotations": {HELD: null}}, "spec": {"unschedulable": null, "taints": taints}})
}

pub fn open(step: &mut Step, node: &NodeRecord) {
    let fact = Fact::NodeOpened { node: node.metadata.name.clone() };
    step.patch(node.target(), without_hold(node, node.spec.taints.clone()), Some(fact));
}
