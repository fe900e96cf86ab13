//! The sets of domains that a pod's topology rules can tell apart.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::{
    OrderedMap,
    demand::{counters::TopologyKeyId, filter::FilterId},
    ids::{IdSet, IdVec},
    problem::Problem,
    supply::{GroupId, cells::CellId},
};

/// Cells that are in the same domain for each of a relaxation's topology keys.
pub struct DomainSet {
    /// Any one of them.
    pub cell: CellId,
    /// The offering groups in them that admit the relaxation.
    pub groups: Rc<IdSet<GroupId>>,
}

pub struct DomainSets {
    pub all: Vec<DomainSet>,
    pub of_cell: IdVec<CellId, usize>,
}

impl DomainSets {
    fn new(problem: &Problem, filter: FilterId, topology_keys: &[TopologyKeyId], closed: &IdSet<GroupId>) -> Self {
        let groups = &problem.supply.groups;
        let mut domain_sets = OrderedMap::default();
        let domain_set_of = |cell| {
            let domains: Vec<_> =
                topology_keys.iter().map(|topology_key| problem.cells.domain(cell, *topology_key)).collect();
            let entry = domain_sets.entry(domains);
            let domain_set = entry.index();
            entry.or_insert_with(|| (cell, IdSet::with_capacity(groups.len())));
            domain_set
        };
        let of_cell: IdVec<CellId, _> = problem.cells.ids().map(domain_set_of).collect();
        for (id, group) in groups
            .enumerated()
            .filter(|(id, group)| !closed.contains(*id) && group.admits_pinned(filter, topology_keys))
        {
            domain_sets[of_cell[group.key.cell]].1.insert(id);
        }
        Self {
            all: domain_sets.into_values().map(|(cell, groups)| DomainSet { cell, groups: Rc::new(groups) }).collect(),
            of_cell,
        }
    }
}

#[derive(Default)]
pub struct DomainSetCache<'p> {
    known: FxHashMap<(FilterId, &'p [TopologyKeyId]), Rc<DomainSets>>,
    closed_groups: IdSet<GroupId>,
}

impl<'p> DomainSetCache<'p> {
    pub fn without(closed_groups: IdSet<GroupId>) -> Self {
        Self { closed_groups, ..Self::default() }
    }

    pub fn get(&mut self, problem: &Problem, filter: FilterId, topology_keys: &'p [TopologyKeyId]) -> Rc<DomainSets> {
        let domain_sets = || Rc::new(DomainSets::new(problem, filter, topology_keys, &self.closed_groups));
        self.known.entry((filter, topology_keys)).or_insert_with(domain_sets).clone()
    }
}
