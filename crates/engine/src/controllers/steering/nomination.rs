//! Writes and clears `status.nominatedNodeName`.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tenon_inventory::{NOMINATED, NodeRecord, PodRecord};
use tenon_model::ObjectName;

use crate::{
    context::Context,
    objects::{
        ApiObject,
        claim::node_of,
        pod::{has_nomination_mark, without_nomination},
    },
    runtime::Wait,
};

/// Three times kube-scheduler's longest back-off. While a nomination lasts, Karpenter would ignore the pod.
const LIFETIME: SignedDuration = SignedDuration::from_secs(30);
const LIFETIME_IN_BACKLOG: SignedDuration = SignedDuration::from_mins(10);

/// When this process last nominated each pod that is still unbound.
#[derive(Default)]
pub struct Nominations(BTreeMap<ObjectName, Timestamp>);

impl Nominations {
    pub fn contains(&self, pod: &ObjectName) -> bool {
        self.0.contains_key(pod)
    }

    /// The mark names the node, so a nomination of any other node is known to be the scheduler's.
    pub fn nominate(&mut self, cx: &mut Context, pod: &PodRecord, node: &NodeRecord) {
        let node = node.name();
        self.0.insert(pod.name.clone(), cx.now);
        let patch = json!({"metadata": {"annotations": {NOMINATED: node}}, "status": {"nominatedNodeName": node}});
        cx.patch_status(pod.object_ref(), patch);
    }

    /// Clears a nomination that is old or an earlier process's, and a mark that the scheduler's own has outdated.
    pub fn reconcile(&mut self, cx: &mut Context, name: &ObjectName) {
        let Some(pod) = cx.inventory.pod(name).filter(|pod| pod.node.is_none()) else {
            self.0.remove(name);
            return;
        };
        if !has_nomination_mark(pod) {
            return;
        }
        let is_outdated = pod.nominated_node().is_some() && pod.nominated_node() != pod.nomination_mark();
        if cx.is_stopping
            || is_outdated
            || self.0.get(name).is_none_or(|time| wait_for_expiry(cx, pod, *time).is_over())
        {
            cx.patch_status(pod.object_ref(), without_nomination(pod));
        }
    }
}

/// In a backlog, the pod's next try may be minutes away, and its room must last until then.
fn wait_for_expiry(cx: &mut Context, pod: &PodRecord, written: Timestamp) -> Wait {
    if cx.wait_until(written + LIFETIME).is_pending() {
        return Wait::Pending;
    }
    let planned = cx.shared.assignments.planned_node(&pod.name).and_then(|claim| node_of(cx.inventory, claim));
    if !cx.shared.backlog.exists() || planned.map(NodeRecord::name) != pod.nomination_mark() {
        return Wait::Over;
    }
    cx.wait_until((written + LIFETIME_IN_BACKLOG).min(cx.now + LIFETIME))
}
