//! The inventory, fed from two sides: watches, and the replies to the engine's own writes.
//!
//! A reply usually arrives before the watch event for the same write. Whichever is older must not undo the other.

use std::collections::{BTreeMap, BTreeSet};

use tenon_inventory::{Inventory, Kind, Object};
use tenon_model::ObjectName;

use crate::{ObjectRef, Version};

/// Zero if the object has none.
pub fn version_of(object: &Object) -> Version {
    object.resource_version().parse().unwrap_or_default()
}

/// For the kinds that the engine makes requests about.
pub fn stored_version(inventory: &Inventory, target: &ObjectRef) -> Option<Version> {
    let name = &target.name.name;
    let text = match target.kind {
        Kind::Pod => inventory.pod(&target.name)?.resource_version.as_str(),
        Kind::Node => &inventory.node(name)?.metadata.resource_version,
        Kind::NodeClaim => inventory.claim(name)?.metadata.resource_version.as_deref()?,
        Kind::NodePool => inventory.pool(name)?.metadata.resource_version.as_deref()?,
        Kind::NodeOverlay => inventory.overlay(name)?.metadata.resource_version.as_deref()?,
        Kind::CapacityBuffer => inventory.buffer(&target.name)?.metadata.resource_version.as_deref()?,
        Kind::NodeClass => inventory.class(name)?["metadata"]["resourceVersion"].as_str()?,
        _ => return None,
    };
    text.parse().ok()
}

pub struct Mirror {
    pub inventory: Inventory,
    /// The newest version that each kind's watch has shown.
    positions: BTreeMap<Kind, Version>,
    /// Objects that a reply has brought further than their watch.
    ahead: BTreeMap<ObjectRef, Version>,
    /// The kinds whose list is unfinished, or whose watch is interrupted.
    stale: BTreeSet<Kind>,
}

impl Mirror {
    pub fn new(kinds: impl IntoIterator<Item = Kind>) -> Self {
        let (stale, mut inventory) = (BTreeSet::from_iter(kinds), Inventory::default());
        if !stale.contains(&Kind::CapacityBuffer) {
            inventory.ignore_templates();
        }
        Self { inventory, positions: BTreeMap::new(), ahead: BTreeMap::new(), stale }
    }

    pub fn is_synced(&self) -> bool {
        self.stale.is_empty()
    }

    pub fn mark_stale(&mut self, kinds: impl IntoIterator<Item = Kind>) {
        self.stale.extend(kinds);
    }

    pub fn mark_synced(&mut self, kind: Kind) {
        self.stale.remove(&kind);
    }

    pub fn begin_list(&mut self, kind: Kind, version: Version) {
        self.stale.insert(kind);
        self.positions.insert(kind, version);
        self.inventory.begin_relist(kind);
        self.ahead.retain(|target, newest| target.kind != kind || *newest > version);
        for target in self.ahead.keys().filter(|target| target.kind == kind) {
            self.inventory.keep(kind, &target.name);
        }
    }

    /// The objects that turned out to be gone. They are still in the inventory, for the caller to remove.
    pub fn end_list(&mut self, kind: Kind) -> BTreeSet<ObjectName> {
        self.mark_synced(kind);
        self.inventory.take_unseen(kind)
    }

    /// Whether a watch event is news.
    pub fn admits_event(&mut self, target: &ObjectRef, version: Version, deleted: bool) -> bool {
        let position = self.positions.entry(target.kind).or_default();
        *position = version.max(*position);
        let Some(&newest) = self.ahead.get(target) else { return true };
        if version >= newest {
            self.ahead.remove(target);
        }
        version > newest || (deleted && version == newest)
    }

    /// Whether a reply is news. Once the watch has passed it, the object may even have been deleted.
    pub fn admits_reply(&mut self, target: &ObjectRef, version: Version) -> bool {
        let is_news = self.positions.get(&target.kind).is_none_or(|position| version > *position);
        if is_news {
            self.ahead.insert(target.clone(), version);
        }
        is_news
    }
}
