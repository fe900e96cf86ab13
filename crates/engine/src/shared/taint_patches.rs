//! Patches that add an evicting taint. Each uses up a budget from when it is sent, before the cache shows it.

use std::collections::BTreeMap;

use tenon_inventory::{Inventory, Kind};
use tenon_model::Text;

use crate::objects::{ObjectRef, Version, cached_version};

/// By Node.
#[derive(Default)]
pub struct TaintPatches(BTreeMap<Text, Patch>);

struct Patch {
    pool: Text,
    /// The patch may take effect for as long as the Node has this version.
    version: Option<Version>,
}

fn version_of(inventory: &Inventory, node: &str) -> Option<Version> {
    cached_version(inventory, &ObjectRef::cluster_wide(Kind::Node, node))
}

impl Patch {
    fn is_unseen(&self, inventory: &Inventory, node: &str) -> bool {
        version_of(inventory, node) == self.version && inventory.node(node).is_some_and(|node| !node.is_evicting())
    }
}

impl TaintPatches {
    pub fn record(&mut self, inventory: &Inventory, node: &Text, pool: Text) {
        self.0.insert(node.clone(), Patch { pool, version: version_of(inventory, node) });
    }

    pub fn forget_seen(&mut self, inventory: &Inventory) {
        self.0.retain(|node, patch| patch.is_unseen(inventory, node));
    }

    pub fn contains(&self, node: &str) -> bool {
        self.0.contains_key(node)
    }

    /// How many of each pool's nodes may be evicting although they do not show it yet.
    pub fn unseen_by_pool(&self, inventory: &Inventory) -> BTreeMap<Text, u32> {
        let mut counts = BTreeMap::new();
        for (_, patch) in self.0.iter().filter(|(node, patch)| patch.is_unseen(inventory, node)) {
            *counts.entry(patch.pool.clone()).or_default() += 1;
        }
        counts
    }
}
