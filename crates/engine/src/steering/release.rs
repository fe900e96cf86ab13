//! Undoes steering and the marks of moves, for when no engine is running.

use serde_json::Value;
use tenon_api::keys;
use tenon_inventory::{Inventory, Object};

use super::{is_marked, nomination::without_nomination, without_hold};
use crate::{Write, disruption::unmarked_taints};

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
        let taints = if is_draining { node.spec.taints.clone() } else { unmarked_taints(node) };
        return (node.is_held() || taints != node.spec.taints)
            .then(|| Write::Patch(guarded(without_hold(node, taints))));
    }
    inventory.pod(&name).filter(|pod| is_marked(pod)).map(|pod| Write::PatchStatus(guarded(without_nomination(pod))))
}
