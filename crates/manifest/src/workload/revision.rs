//! The label that tells one revision's pods from another's, which `matchLabelKeys` often names.

use tenon_inventory::{PodRecord, Replicas};
use tenon_model::Text;

use super::WorkloadKind;

pub const TEMPLATE_HASH: &str = "pod-template-hash";

fn label(kind: WorkloadKind) -> Option<&'static str> {
    match kind {
        WorkloadKind::Deployment => Some(TEMPLATE_HASH),
        WorkloadKind::StatefulSet => Some("controller-revision-hash"),
        _ => None,
    }
}

pub fn of_pod(kind: WorkloadKind, pod: &PodRecord) -> Option<&Text> {
    pod.labels.get(label(kind)?)
}

/// Labels the pods as their controller would. Only equality matters, so any text serves as a hash.
pub fn stamp(kind: WorkloadKind, replicas: &mut Replicas, revision: &Text) {
    let Some(label) = label(kind) else { return };
    replicas.template.metadata.labels.insert(label.into(), revision.clone());
    if kind == WorkloadKind::Deployment {
        // Default spread constraints count what the ReplicaSet selects.
        replicas.selector.match_labels.insert(label.into(), revision.clone());
    }
}
