//! Which topology domains nodes are in.

use tenon_model::Text;

use crate::{
    demand::{
        counters::{Counters, TopologyKeyId},
        filter::FilterId,
    },
    ids::{IdRange, IdVec, Interner, define_id},
};

define_id!(CellId);
define_id!(DomainId);

/// A cell is a node's domain for every topology key. Thousands of nodes share a handful.
pub struct TopologyCells {
    all: Interner<CellId, IdVec<TopologyKeyId, Option<DomainId>>>,
    /// The label values seen for each topology key.
    pub domains: IdVec<TopologyKeyId, Interner<DomainId, Text>>,
}

impl TopologyCells {
    pub fn new(counters: &Counters) -> Self {
        Self { all: Interner::default(), domains: IdVec::filled(Interner::default(), counters.topology_keys.len()) }
    }

    pub fn ids(&self) -> IdRange<CellId> {
        self.all.ids()
    }

    pub fn intern<'t>(
        &mut self,
        counters: &Counters,
        label: impl Fn(&str) -> Option<&'t Text>,
        passes: impl Fn(FilterId) -> bool,
    ) -> CellId {
        let cell = counters.topology_keys.iter().zip(self.domains.iter_mut()).map(|(topology_key, domains)| {
            let counts = topology_key.other_labels.iter().all(|key| label(key).is_some())
                && topology_key.scope.is_none_or(&passes);
            if !counts {
                return None;
            }
            Some(domains.intern(label(&topology_key.label)?.clone()))
        });
        self.all.intern(cell.collect())
    }

    pub fn domain(&self, cell: CellId, topology_key: TopologyKeyId) -> Option<DomainId> {
        self.all[cell][topology_key]
    }
}
