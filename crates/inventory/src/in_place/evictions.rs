//! Kubernetes deletes the pods that do not tolerate a NoExecute taint, and asks no PodDisruptionBudget.

use jiff::Timestamp;
use tenon_api::keys;
use tenon_model::{
    Node, NodeStage, ObjectName, Pod, Snapshot, Taint, Text,
    propagation::{Tracked, new_evictors},
};

use super::node::models;
use crate::{Inputs, Inventory, NodeRecord, PodRecord};

/// A Node's annotation with the new taints whose pods have yet to go. Meanwhile it uses up its pool's budgets.
pub const EVICTING: &str = "internal.tenon.sh/evicting";

/// The pods that a node will lose to taints which it has yet to get.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaintEviction {
    pub node: Text,
    pub taints: Vec<Taint>,
    pub pods: Vec<ObjectName>,
    /// It waits for as long as the node, or one of these pods, has `do-not-disrupt`.
    pub is_protected: bool,
}

impl NodeRecord {
    pub fn is_evicting(&self) -> bool {
        self.metadata.annotations.contains_key(EVICTING)
    }

    /// Those of its taints that [`EVICTING`] lists.
    pub fn evicting_taints(&self) -> Vec<Taint> {
        let listed = self.metadata.annotations.get(EVICTING).map(|text| Tracked::parse(text)).unwrap_or_default();
        models(&self.spec.taints).into_iter().filter(|taint| listed.contains(taint)).collect()
    }
}

impl Inventory {
    /// The node's pods that these NoExecute taints remove, at once or after their `tolerationSeconds`.
    pub fn pods_evicted_by<'a>(
        &'a self,
        node: &NodeRecord,
        taints: &'a [Taint],
        now: Timestamp,
    ) -> impl Iterator<Item = &'a PodRecord> + use<'a> {
        self.pods_on(node.name()).filter(move |pod| taints.iter().any(|taint| pod.is_evicted_by(taint, now)))
    }

    /// The node, or a pod that these taints would evict, has `do-not-disrupt`.
    pub fn is_protected_from(&self, node: &NodeRecord, taints: &[Taint], now: Timestamp) -> bool {
        node.metadata.annotations.get(keys::DO_NOT_DISRUPT).is_some_and(|value| value == "true")
            || self.pods_evicted_by(node, taints, now).any(|pod| pod.is_protected(now))
    }

    /// `snapshot` must have been made from this inventory and these inputs.
    pub fn taint_evictions(&self, snapshot: &Snapshot, inputs: &Inputs<'_>) -> Vec<TaintEviction> {
        let eviction = |node: &Node| {
            let record = self.node(&node.name).filter(|_| node.stage != NodeStage::Leaving)?;
            let taints = self.awaited_evictors(node, record, inputs).filter(|taints| !taints.is_empty())?;
            let is_evicted = |pod: &Pod, taint| match self.pod(&pod.name) {
                Some(known) => known.node.is_some() && known.is_active() && known.is_evicted_by(taint, inputs.now),
                None => !pod.spec.tolerates(taint),
            };
            let pods = node.pods.iter().filter(|pod| taints.iter().any(|taint| is_evicted(pod, taint)));
            let pods: Vec<_> = pods.map(|pod| pod.name.clone()).collect();
            let is_protected = self.is_protected_from(record, &taints, inputs.now);
            (!pods.is_empty()).then(|| TaintEviction { node: node.name.clone(), taints, pods, is_protected })
        };
        snapshot.nodes.iter().filter_map(eviction).collect()
    }

    fn awaited_evictors(&self, node: &Node, record: &NodeRecord, inputs: &Inputs<'_>) -> Option<Vec<Taint>> {
        let pool = node.pool.as_ref()?;
        if let Some(claim) = self.claim(node.claim.as_ref()?) {
            return Some(
                self.desired_metadata(claim, inputs.catalogs.get(pool).map(|it| &**it), &[])?.evictors(claim, record),
            );
        }
        // In files, a Node needs no claim.
        let wanted = self.in_place_pool(Some(pool))?.spec.template.spec.model_taints();
        Some(new_evictors(&models(&record.spec.taints), &wanted).cloned().collect())
    }
}
