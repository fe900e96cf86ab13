//! The places that a level's topology can tell apart.

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::{
    OrderedMap,
    demand::{counters::AxisId, filter::FilterId},
    problem::Problem,
    supply::loci::LocusId,
};

/// Loci that agree on all of a level's axes.
pub struct Site {
    /// Any one of them.
    pub locus: LocusId,
    /// The lanes in them that admit the level.
    pub lanes: Rc<FixedBitSet>,
}

pub struct Sites {
    pub all: Vec<Site>,
    pub of_locus: Vec<usize>,
}

impl Sites {
    fn new(problem: &Problem, filter: FilterId, axes: &[AxisId], closed: &FixedBitSet) -> Self {
        let lanes = &problem.market.lanes;
        let mut sites = OrderedMap::default();
        let site_of = |locus| {
            let domains: Vec<_> = axes.iter().map(|axis| problem.loci.domain(locus, *axis)).collect();
            let entry = sites.entry(domains);
            let site = entry.index();
            entry.or_insert_with(|| (locus, FixedBitSet::with_capacity(lanes.len())));
            site
        };
        let of_locus: Vec<_> = (0..problem.loci.count()).map(site_of).collect();
        for (id, lane) in
            lanes.iter().enumerate().filter(|(id, lane)| !closed.contains(*id) && lane.admits_pinned(filter, axes))
        {
            sites[of_locus[lane.traits.locus]].1.insert(id);
        }
        Self {
            all: sites.into_values().map(|(locus, lanes)| Site { locus, lanes: Rc::new(lanes) }).collect(),
            of_locus,
        }
    }
}

#[derive(Default)]
pub struct SiteCache<'p> {
    known: FxHashMap<(FilterId, &'p [AxisId]), Rc<Sites>>,
    closed_lanes: FixedBitSet,
}

impl<'p> SiteCache<'p> {
    pub fn without(closed_lanes: FixedBitSet) -> Self {
        Self { closed_lanes, ..Self::default() }
    }

    pub fn get(&mut self, problem: &Problem, filter: FilterId, axes: &'p [AxisId]) -> Rc<Sites> {
        let sites = || Rc::new(Sites::new(problem, filter, axes, &self.closed_lanes));
        self.known.entry((filter, axes)).or_insert_with(sites).clone()
    }
}
