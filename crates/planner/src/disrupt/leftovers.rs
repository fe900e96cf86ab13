//! The pods that a simulation could not evict one at a time.

use rustc_hash::FxHashMap;

use super::{movable::MovablePod, simulation::SchedulerSimulation};
use crate::{
    OrderedMap,
    demand::{RuleKind, counters::CounterId},
    pack::Effort,
    place::{
        self,
        fleet::{Fleet, HostId},
    },
    supply::cells::CellId,
};

pub struct Leftovers<'p> {
    pub fleet: Fleet<'p>,
    /// In order of host.
    pub placed: Vec<(MovablePod<'p>, HostId)>,
    pub unplaced: Vec<MovablePod<'p>>,
}

impl<'p> SchedulerSimulation<'_, 'p> {
    /// Packs the remaining pods as if they were all evicted together.
    pub fn pack_leftovers(&self, effort: Effort) -> Leftovers<'p> {
        let mut fleet = Fleet { effort, ..self.fleet.clone() };
        let settled: Vec<_> = fleet.hosts.iter_mut().map(|host| std::mem::take(&mut host.assigned)).collect();
        let mut waiting = OrderedMap::<_, Vec<_>>::default();
        for moving in self.remaining() {
            fleet.recount(moving.host, moving.class, -1);
            fleet.replicas.shift(moving.owner, Some(moving.host), None);
            fleet.waiting[moving.class] += 1;
            waiting.entry(moving.class).or_default().push(moving.owner);
        }
        if !waiting.is_empty() {
            fleet.set_caps(self.remaining().filter_map(|moving| Some((moving.class, moving.owner?))));
            let last_replicas = self.last_replicas();
            for &(counter, cell) in &last_replicas {
                fleet.topology.record(counter, cell, 1);
            }
            fleet = place::solve_waiting(&fleet);
            for (counter, cell) in last_replicas {
                fleet.topology.record(counter, cell, -1);
            }
            fleet.drop_caps();
        }
        let mut hosts = FxHashMap::default();
        for (class, slots) in fleet.slots_by_class() {
            hosts.insert(class, fleet.distribute(&waiting[&class], &slots).into_iter());
        }
        for (host, assigned) in fleet.hosts.iter_mut().zip(settled) {
            host.assigned.extend(assigned);
        }
        let mut packing = Leftovers { fleet, placed: Vec::new(), unplaced: Vec::new() };
        for moving in self.remaining() {
            match hosts.get_mut(&moving.class).and_then(Iterator::next) {
                Some(host) => packing.placed.push((*moving, host)),
                None => packing.unplaced.push(*moving),
            }
        }
        packing.placed.sort_by_key(|(_, host)| *host);
        packing
    }

    /// Where the last of several replicas is, for each affinity that keeps them in one zone or other domain. Outside a
    /// gang, that one stays until another is Ready, so the others cannot start anew elsewhere.
    fn last_replicas(&self) -> Vec<(CounterId, CellId)> {
        let mut cells = OrderedMap::<_, Vec<_>>::default();
        for moving in self.remaining().filter(|moving| moving.pod.gang.is_none()) {
            let rules = &self.fleet.problem.demand.classes[moving.class].bare().rules;
            for rule in rules.iter().filter(|rule| rule.own && rule.kind == RuleKind::Affinity) {
                cells.entry(rule.counter).or_default().push(self.fleet.hosts[moving.host].cell);
            }
        }
        cells.into_iter().filter_map(|(counter, cells)| Some((counter, *cells.get(1)?))).collect()
    }
}
