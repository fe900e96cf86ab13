//! Whether a NodeClass can launch nodes.

use std::sync::Arc;

use tenon_api::{Condition, ConditionStatus, NodeClassRef};
use tenon_inventory::{Inventory, NodeClassRecord};
use tenon_provider::NodeClass;

pub fn for_provider(class: &NodeClassRecord) -> Arc<NodeClass> {
    Arc::new(NodeClass {
        name: class.name().clone(),
        uid: class.metadata.uid.clone(),
        annotations: class.metadata.annotations.clone(),
        spec: class.spec.clone(),
        status: class.status.clone(),
    })
}

/// Why a NodeClass cannot launch nodes, as a condition's reason and message.
pub struct NotReady<'a> {
    pub reason: &'a str,
    pub message: String,
    /// As opposed to not yet known.
    pub is_certain: bool,
}

pub fn ready_class<'a>(
    inventory: &'a Inventory,
    reference: &NodeClassRef,
) -> Result<&'a NodeClassRecord, NotReady<'a>> {
    const UNKNOWN: &str = "NodeClassReadinessUnknown";
    let not_ready = |reason, state: &str, is_certain| {
        Err(NotReady { reason, message: format!("{} {} {state}", reference.kind, reference.name), is_certain })
    };
    let Some(class) = inventory.class(&reference.name) else {
        return not_ready("NodeClassNotFound", "does not exist; create it, or name another", true);
    };
    if class.is_deleting() {
        return not_ready("NodeClassTerminating", "is being deleted; name another", true);
    }
    if class.is_stale() {
        return not_ready(UNKNOWN, "has changed, and has yet to be checked again", false);
    }
    match class.conditions.get(Condition::READY) {
        Some(Condition { status: ConditionStatus::True, .. }) => Ok(class),
        Some(Condition { status: ConditionStatus::False, reason, message, .. }) => {
            let reason = if reason.is_empty() { "NodeClassNotReady" } else { reason };
            let message = if message.is_empty() { "see its conditions" } else { message };
            not_ready(reason, &format!("is not ready: {message}"), true)
        }
        Some(_) | None => not_ready(UNKNOWN, "has not yet said whether it is ready", false),
    }
}
