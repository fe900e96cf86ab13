//! From the inventory to a review: which nodes may be disrupted, and how many.

use jiff::Timestamp;
use tenon_api::keys;
use tenon_model::{Blocker, NodeStage, PoolRules, Review, Snapshot, Standing};

use crate::{Inputs, Inventory};

impl Inventory {
    /// `snapshot` must have been made from this inventory and these inputs.
    pub fn review(&self, snapshot: &Snapshot, inputs: &Inputs<'_>) -> Review {
        let pools = self.pools.keys().map(|name| (name.clone(), PoolRules::default())).collect();
        let running = snapshot.nodes.iter().filter(|node| node.stage == NodeStage::Running && node.pool.is_some());
        let standing = |name| Standing { blocker: self.blocker(name, inputs.now), ..Standing::default() };
        let nodes = running.map(|node| (node.name.clone(), standing(&node.name))).collect();
        Review { settings: inputs.disruption, pools, nodes, proposed: None }
    }

    /// What keeps the Node of this name from being disrupted.
    pub fn blocker(&self, node: &str, now: Timestamp) -> Option<Blocker> {
        if self.node(node)?.metadata.annotations.get(keys::DO_NOT_DISRUPT).is_some_and(|value| value == "true") {
            return Some(Blocker::NodeProtected);
        }
        self.pods_on(node).find_map(|record| {
            let pod = || record.name.clone();
            let protected = record.is_protected(now).then(|| Blocker::PodProtected { pod: pod(), until: None });
            let held = || Blocker::PodBudgets { pod: pod(), budgets: Vec::new() };
            protected.or_else(|| self.is_held_by_budget(record, now).then(held))
        })
    }
}
