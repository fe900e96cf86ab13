//! Returns to service a node that an earlier leader chose for disruption but never deleted.
//!
//! That leader kept the rest of its decision in memory. Left alone, the node would repel pods for ever.

use serde_json::json;
use tenon_api::{Condition, NodeClaim, keys};
use tenon_inventory::NodeRecord;

use crate::step::{Step, Subject};

/// For a claim and a Node of which neither is being deleted.
pub fn step(step: &mut Step, claim: &NodeClaim, node: &NodeRecord) {
    if node.is_leaving() {
        let taints: Vec<_> = node.spec.taints.iter().filter(|taint| taint.key != keys::DISRUPTED_TAINT).collect();
        step.patch(node.target(), json!({"spec": {"taints": taints}}), None);
    } else if let Some(status) = &claim.status
        && status.conditions.get(Condition::DISRUPTION_REASON).is_some()
    {
        let mut conditions = status.conditions.clone();
        conditions.remove(Condition::DISRUPTION_REASON);
        step.patch_status(claim.target(), json!({"status": {"conditions": conditions}}), None);
    }
}
