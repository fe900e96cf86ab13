//! The engine's state, as a scrape reads it.

use jiff::Timestamp;
use tenon_api::NodePool;
use tenon_inventory::Inventory;
use tenon_model::{Catalog, InstanceType, Offering, Text};

use crate::{
    Config, Gauges, ObjectRef, PoolGauges, Status, pool,
    step::{Memory, name_of},
};

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub inventory: &'a Inventory,
    pub config: &'a Config,
    pub(crate) memory: &'a Memory,
}

impl<'a> View<'a> {
    pub fn status(self, target: &ObjectRef) -> Option<Status> {
        Status::of(self.inventory, self.config, target)
    }

    /// By NodeClass, without overlays.
    pub fn catalogs(self) -> impl Iterator<Item = (&'a Text, &'a Catalog)> {
        self.memory.catalogs.iter().filter_map(|(class, state)| Some((class, state.catalog.as_deref()?)))
    }

    /// The provider offers it, and no recent launch found it sold out.
    pub fn is_available(self, class: &str, (kind, offering): (&InstanceType, &Offering), now: Timestamp) -> bool {
        offering.available && !self.memory.notes.is_sold_out(class, kind, offering, now)
    }

    pub fn gauges(self) -> Gauges {
        let inventory = self.inventory;
        let is_ours = |pool: &&std::sync::Arc<NodePool>| self.config.serves(&pool.spec.template.spec.node_class_ref);
        let pools = inventory.pools().filter(is_ours).map(|pool| PoolGauges {
            name: Text::from(name_of(&**pool)),
            usage: pool::usage(inventory, pool),
            limits: pool.spec.limits.to_model().unwrap_or_default(),
        });
        let awaited = inventory.claims().filter(|claim| inventory.node_of(claim).is_none()).count();
        Gauges {
            nodes: inventory.nodes().count() + awaited,
            unschedulable_pods: self.memory.batch.unschedulable,
            backed_off_pods: self.memory.refused.backed_off(),
            eligible_nodes: self.memory.disruption.reviews.eligible,
            unclaimed_instances: self.memory.collection.unclaimed(),
            is_collection_blocked: self.memory.collection.is_blocked,
            pools: pools.collect(),
        }
    }
}
