//! Undoes steering, for when no engine is running.

use serde_json::Value;
use tenon_inventory::{Inventory, Object};

use super::{is_marked, nomination::without_nomination, without_hold};
use crate::Write;

/// The write that clears Tenon's hold on a node or its nomination of a pod, if there is one.
pub fn release(object: Object) -> Option<Write> {
    let (name, version) = (object.name(), Value::from(object.resource_version()));
    let guarded = |mut patch: Value| {
        patch["metadata"]["resourceVersion"] = version.clone();
        patch
    };
    let mut inventory = Inventory::default();
    inventory.apply(object).ok()?;
    if let Some(node) = inventory.node(&name.name).filter(|node| node.is_held()) {
        return Some(Write::Patch(guarded(without_hold(node, node.spec.taints.clone()))));
    }
    inventory.pod(&name).filter(|pod| is_marked(pod)).map(|pod| Write::PatchStatus(guarded(without_nomination(pod))))
}
