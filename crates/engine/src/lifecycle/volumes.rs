//! Waits for a drained node's volumes: a disk that is still attached to a dead instance takes minutes to move.

use jiff::Timestamp;
use serde_json::json;
use tenon_api::{Condition, ConditionStatus, NodeClaim};
use tenon_inventory::NodeRecord;

use super::drain::RECHECK;
use crate::step::Step;

/// Returns whether the wait is over.
pub fn step(step: &mut Step, claim: &NodeClaim, node: &NodeRecord, deadline: Option<Timestamp>) -> bool {
    let is_late = deadline.is_some_and(|deadline| step.has_come(deadline));
    let condition = |status| step.condition(claim, Condition::VOLUMES_DETACHED, status);
    let attached = step.inventory.volumes_to_detach(node.name(), step.now).next();
    let message = attached.map(|volume| format!("PersistentVolume {volume} is still attached"));
    let condition = match &message {
        None => condition(ConditionStatus::True),
        Some(message) if is_late => condition(ConditionStatus::False).because("TerminationGracePeriodElapsed", message),
        Some(message) => condition(ConditionStatus::Unknown).because("AwaitingVolumeDetachment", message),
    };
    let is_recorded = step.ensure_conditions(claim, [condition], json!({}), None);
    if let Some(message) = message.filter(|_| !is_late) {
        step.inform(node, "AwaitingVolumeDetachment", || message);
        step.has_come(step.now + RECHECK);
        return false;
    }
    is_recorded
}
