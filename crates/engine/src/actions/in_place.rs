//! Gives a Node the labels, annotations and taints that follow its pool's template and its instance type.

use serde_json::json;
use tenon_api::NodeClaim;
use tenon_inventory::{DesiredMetadata, EVICTING, NodeRecord};
use tenon_model::{Taint, propagation::Tracked};

use crate::{context::Context, objects::ApiObject};

/// Without the `postponed` taints. `None` if nothing about the claim changes in place.
pub fn desired_metadata(cx: &Context, claim: &NodeClaim, postponed: &[Taint]) -> Option<DesiredMetadata> {
    cx.inventory.desired_metadata(claim, cx.shared.catalogs.of_claim(claim), postponed)
}

/// One patch. Returns whether the Node needed it.
pub fn update_node(
    cx: &mut Context,
    claim: &NodeClaim,
    node: &NodeRecord,
    desired: &DesiredMetadata,
    postponed: &[Taint],
    evicting: Option<Tracked>,
) -> bool {
    let (taints, tracked) = desired.taints(claim, node, postponed);
    let labels = desired.label_changes(node);
    let mut annotations = desired.annotation_changes(node);
    annotations.extend(desired.ownership_changes(node, &tracked));
    if let Some(taints) = evicting {
        annotations.insert(EVICTING.to_owned(), Some(taints.to_string()));
    }
    let differs = taints != node.spec.taints || !labels.is_empty() || !annotations.is_empty();
    if differs {
        let patch = json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": {"taints": taints}});
        cx.patch(node.object_ref(), patch);
    }
    differs
}
