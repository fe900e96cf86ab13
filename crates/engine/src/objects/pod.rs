//! Tenon's nomination of a pod.

use serde_json::{Value, json};
use tenon_inventory::{NOMINATED, PodRecord};

/// It has the annotation by which Tenon knows its own nominations. On a bound pod, that is not worth a write.
pub fn has_nomination_mark(pod: &PodRecord) -> bool {
    pod.node.is_none() && pod.nomination_mark().is_some()
}

/// A status patch that removes the mark, and the nomination too if it is the marked one.
pub fn without_nomination(pod: &PodRecord) -> Value {
    let mut patch = json!({"metadata": {"annotations": {NOMINATED: null}}});
    if pod.nominated_node() == pod.nomination_mark() {
        patch["status"] = json!({"nominatedNodeName": null});
    }
    patch
}
