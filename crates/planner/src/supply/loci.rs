//! Where nodes stand on the topology axes.

use tenon_model::Text;

use crate::{
    OrderedSet,
    demand::{
        counters::{AxisId, Counters},
        filter::FilterId,
    },
};

pub type LocusId = usize;
pub type DomainId = usize;

/// A locus is a node's domain on every axis. Thousands of nodes share a handful.
pub struct Loci {
    all: OrderedSet<Vec<Option<DomainId>>>,
    /// The label values seen on each axis.
    pub domains: Vec<OrderedSet<Text>>,
}

impl Loci {
    pub fn new(counters: &Counters) -> Self {
        Self { all: OrderedSet::default(), domains: vec![OrderedSet::default(); counters.axes.len()] }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn intern<'t>(
        &mut self,
        counters: &Counters,
        label: impl Fn(&str) -> Option<&'t Text>,
        passes: impl Fn(FilterId) -> bool,
    ) -> LocusId {
        let locus = counters.axes.iter().zip(&mut self.domains).map(|(axis, domains)| {
            let counts = axis.other_keys.iter().all(|key| label(key).is_some()) && axis.scope.is_none_or(&passes);
            label(&axis.key).filter(|_| counts).map(|value| domains.insert_full(value.clone()).0)
        });
        self.all.insert_full(locus.collect()).0
    }

    pub fn domain(&self, locus: LocusId, axis: AxisId) -> Option<DomainId> {
        self.all[locus][axis]
    }
}
