//! Undoes steering and the marks of moves, for when no engine is running.

use serde_json::Value;
use tenon_api::keys;
use tenon_inventory::{Inventory, Object};

use super::{is_marked, nomination::without_nomination, without_hold};
use crate::{Write, disruption::without_own_marks};

/// The write that clears Tenon's hold on a node, a move's taints or the nomination of a pod, if there is one.
pub fn release(object: Object) -> Option<Write> {
    let (name, version) = (object.name(), Value::from(object.resource_version()));
    let guarded = |mut patch: Value| {
        patch["metadata"]["resourceVersion"] = version.clone();
        patch
    };
    let mut inventory = Inventory::default();
    inventory.apply(object).ok()?;
    if let Some(node) = inventory.node(&name.name) {
        // Termination labels a node as it taints it.
        let is_draining = node.metadata.deletion_timestamp.is_some()
            || node.label(keys::EXCLUDE_FROM_LOAD_BALANCERS) == Some("karpenter");
        // A held node has no move's taint.
        let patch = if node.is_held() {
            without_hold(node, node.spec.taints.clone())
        } else if is_draining {
            return None;
        } else {
            without_own_marks(node)?
        };
        return Some(Write::Patch(guarded(patch)));
    }
    inventory.pod(&name).filter(|pod| is_marked(pod)).map(|pod| Write::PatchStatus(guarded(without_nomination(pod))))
}
