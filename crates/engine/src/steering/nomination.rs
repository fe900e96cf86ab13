//! Writes and clears `status.nominatedNodeName`.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tenon_inventory::{NOMINATED, NodeRecord, PodRecord};
use tenon_model::ObjectName;

use crate::step::{Step, Subject};

/// Three times kube-scheduler's longest back-off. While a nomination lasts, Karpenter would ignore the pod.
const LIFETIME: SignedDuration = SignedDuration::from_secs(30);
const LIFETIME_IN_BACKLOG: SignedDuration = SignedDuration::from_mins(10);

/// Once a pod is bound its nomination means nothing, and the mark is not worth a write.
pub fn is_marked(pod: &PodRecord) -> bool {
    pod.node.is_none() && pod.nomination_mark().is_some()
}

/// The mark names the node, so a nomination of any other node is known to be the scheduler's.
pub fn nominate(step: &mut Step, pod: &PodRecord, node: &NodeRecord) {
    let node = &node.metadata.name;
    step.memory.steering.nominated.insert(pod.name.clone(), step.now);
    let patch = json!({"metadata": {"annotations": {NOMINATED: node}}, "status": {"nominatedNodeName": node}});
    step.patch_status(pod.target(), patch, None);
}

/// Clears a nomination that is old or an earlier process's, and a mark that the scheduler's own has outdated.
pub fn tidy(step: &mut Step, name: &ObjectName) {
    let Some(pod) = step.inventory.pod(name).filter(|pod| pod.node.is_none()) else {
        step.memory.steering.nominated.remove(name);
        return;
    };
    if !is_marked(pod) {
        return;
    }
    let is_ours = pod.nominated_node() == pod.nomination_mark();
    let is_outdated = !is_ours && pod.nominated_node().is_some();
    let written = step.memory.steering.nominated.get(name).copied();
    if step.memory.stopping || is_outdated || written.is_none_or(|time| has_expired(step, pod, time)) {
        step.patch_status(pod.target(), without_nomination(pod), None);
    }
}

/// In a backlog, the pod's next try may be minutes away, and its room must last until then.
fn has_expired(step: &mut Step, pod: &PodRecord, written: Timestamp) -> bool {
    if !step.has_come(written + LIFETIME) {
        return false;
    }
    let claim = step.memory.assignments.home_of(&pod.name).and_then(|home| step.inventory.claim(home));
    let planned = claim.and_then(|claim| step.inventory.node_of(claim)).map(|node| &node.metadata.name);
    let is_needed = step.memory.backlog.exists && planned == pod.nomination_mark();
    !is_needed || step.has_come((written + LIFETIME_IN_BACKLOG).min(step.now + LIFETIME))
}

/// A status patch that removes the mark, and the nomination too if it is the marked one.
pub fn without_nomination(pod: &PodRecord) -> Value {
    let mut patch = json!({"metadata": {"annotations": {NOMINATED: null}}});
    if pod.nominated_node() == pod.nomination_mark() {
        patch["status"] = json!({"nominatedNodeName": null});
    }
    patch
}
