//! Pools whose latest launch never became a working node.

use jiff::SignedDuration;
use tenon_api::{NodePool, PoolNotes};
use tenon_model::{Node, NodeStage, Pool, keys};

use crate::{Inputs, Inventory};

/// A failed probe keeps its pods waiting for a whole timeout, so probes are rare beside that.
const PROBE_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// Below every weight that a NodePool can have.
const LAST_RESORT: i32 = -1;

impl Inventory {
    /// Such a pool is tried last, except for one node now and then. Pods that no other pool takes still get nodes.
    pub(super) fn demote_if_stalled(&self, pool: &NodePool, model: &mut Pool, nodes: &[Node], inputs: &Inputs<'_>) {
        let known = inputs.stalled_at.get(&model.name).copied();
        let Some(stalled_at) = known.unwrap_or_else(|| PoolNotes::of(pool).stalled_at) else { return };
        let own =
            || nodes.iter().filter(|node| node.pool.as_ref() == Some(&model.name) && node.stage != NodeStage::Leaving);
        let is_probing = own().any(|node| node.stage == NodeStage::Booting);
        if is_probing || inputs.now.duration_since(stalled_at) < PROBE_AFTER {
            model.weight = LAST_RESORT;
        } else {
            let one_more = own().count() as i64 + 1;
            let limit = model.limits.entry(keys::NODES).map_or(one_more, |limit| limit.min(one_more));
            model.limits.set(keys::NODES, limit);
        }
    }
}
