//! A snapshot compiled for the search.

use std::cell::OnceCell;

use fixedbitset::FixedBitSet;
use tenon_model::{Node, NodeStage, Pod, Snapshot, keys};

use crate::{
    demand::{Demand, counters::AxisId, filter::FilterId},
    owners::Owners,
    supply::{
        Market,
        loci::{Loci, LocusId},
    },
};

pub struct ExistingNode<'a> {
    pub node: &'a Node,
    pub locus: LocusId,
    taints: FixedBitSet,
}

pub struct Problem<'a> {
    pub snapshot: &'a Snapshot,
    pub demand: Demand<'a>,
    pub market: Market<'a>,
    pub loci: Loci,
    /// The nodes that are not leaving: the running ones by name, then the booting and reserved ones by name.
    pub nodes: Vec<ExistingNode<'a>>,
    pub owners: Owners<'a>,
    passing: Vec<OnceCell<FixedBitSet>>,
}

impl<'a> Problem<'a> {
    /// `pods` are those that a search may have to place.
    pub fn compile(snapshot: &'a Snapshot, pods: impl IntoIterator<Item = &'a Pod>) -> Self {
        let demand = Demand::compile(snapshot, pods);
        let mut loci = Loci::new(&demand.counters);
        let market = Market::compile(snapshot, &demand, &mut loci);
        let mut staying: Vec<_> = snapshot.nodes.iter().filter(|node| node.stage != NodeStage::Leaving).collect();
        staying.sort_unstable_by_key(|node| (node.stage != NodeStage::Running, &node.name));
        let owners = Owners::new(snapshot, &demand.classes, staying.iter().copied());
        let existing = |node: &'a Node| {
            let taints = demand.filters.taints(&node.taints);
            let passes = |scope| demand.filters[scope].passes_node(node, &taints);
            ExistingNode { node, locus: loci.intern(&demand.counters, |key| node.labels.get(key), passes), taints }
        };
        let nodes = staying.into_iter().map(existing).collect();
        Self { snapshot, passing: vec![OnceCell::new(); demand.filters.count()], demand, market, loci, nodes, owners }
    }

    /// Whether one of these axes is the zone, and nodes in this locus are in none.
    pub fn is_zoneless(&self, locus: LocusId, axes: &[AxisId]) -> bool {
        axes.iter().any(|&axis| {
            self.demand.counters.axes[axis].key == keys::ZONE
                && self.loci.domain(locus, axis).is_some_and(|domain| self.loci.domains[axis][domain] == keys::NO_ZONE)
        })
    }

    /// The existing nodes that pass a filter.
    pub fn passing(&self, filter: FilterId) -> &FixedBitSet {
        self.passing[filter].get_or_init(|| {
            let passes = |each: &ExistingNode| self.demand.filters[filter].passes_node(each.node, &each.taints);
            self.nodes.iter().enumerate().filter(|(_, each)| passes(each)).map(|(at, _)| at).collect()
        })
    }
}
