//! The nodes, existing and planned, and the pods that the search has put on them so far.

use std::{collections::BTreeMap, rc::Rc};

use fixedbitset::FixedBitSet;
use tenon_model::{Pod, Reason};

use super::{
    separation::{Caps, Separation},
    tally::Tally,
};
use crate::{
    demand::{HostRule, Level},
    occupancy::Occupancy,
    owners::ReplicaCounts,
    pack::Effort,
    problem::Problem,
    supply::{LaneId, Shape, ShapeId, budget::Budget, loci::LocusId},
};

pub type ClassId = usize;
pub type HostId = usize;

/// A class at one level of relaxation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tenant {
    pub class: ClassId,
    pub level: usize,
}

#[derive(Clone)]
pub struct Host {
    /// `None` for an existing node, whose position is the same here and in `Problem::nodes`.
    pub shape: Option<ShapeId>,
    pub locus: LocusId,
    pub occupancy: Occupancy,
    pub tenants: Vec<(Tenant, u32)>,
}

#[derive(Clone)]
pub struct Fleet<'p> {
    pub problem: &'p Problem<'p>,
    pub hosts: Vec<Host>,
    pub tally: Tally<'p>,
    pub budget: Budget,
    /// Choose nodes by what they take of the budget rather than by price.
    pub sparing: bool,
    pub effort: Effort,
    /// Not for evicted pods: they leave one at a time, in an order that is rehearsed.
    pub uses_parcels: bool,
    /// Lanes in which no node is to be bought.
    pub closed_lanes: FixedBitSet,
    /// Those of them whose claims would fall short of a Strict `minValues`, and by how much.
    pub narrow_lanes: BTreeMap<LaneId, Reason>,
    /// By class, the pods without a place.
    pub waiting: Vec<u32>,
    /// By class, how far it has relaxed.
    pub levels: Vec<usize>,
    /// Pods that stay on the node that an earlier plan chose; they are not among that host's `tenants`.
    pub kept: Vec<(&'p Pod, HostId)>,
    pub separation: Separation,
    /// On the waiting pods.
    pub caps: Rc<Caps>,
    /// It counts the hosts' `tenants` only once they have been dealt.
    pub replicas: ReplicaCounts<'p>,
}

impl<'p> Fleet<'p> {
    pub fn tenant(&self, class: ClassId) -> Tenant {
        Tenant { class, level: self.levels[class] }
    }

    pub fn level(&self, tenant: Tenant) -> &'p Level {
        &self.problem.demand.classes[tenant.class].levels[tenant.level]
    }

    pub fn unplaced(&self) -> u32 {
        self.waiting.iter().sum()
    }

    /// Drops the class's next preference, if it has one left.
    pub fn relax(&mut self, class: ClassId) -> bool {
        let possible = self.levels[class] + 1 < self.problem.demand.classes[class].levels.len();
        self.levels[class] += usize::from(possible);
        possible
    }

    pub fn admits(&self, host: HostId, level: &Level) -> bool {
        let market = &self.problem.market;
        match self.hosts[host].shape {
            Some(shape) => market.lanes[market.shapes[shape].lane].admits(level),
            None => self.problem.passing(level.existing_nodes).contains(host),
        }
    }

    pub fn has_company(&self, occupancy: &Occupancy, level: &Level) -> bool {
        level.footprint.rules.iter().all(|rule| match *rule {
            HostRule::Beside { counter, own } => {
                occupancy.count(counter) > 0 || (own && self.tally.is_first(level, counter))
            }
            _ => true,
        })
    }

    /// How many such pods the host can take, domain rules aside.
    pub fn room_on(&self, host: HostId, level: &Level) -> u32 {
        let occupancy = &self.hosts[host].occupancy;
        let suits = level.footprint.requests.fits_in(&occupancy.free)
            && self.admits(host, level)
            && self.has_company(occupancy, level);
        if suits { occupancy.room_for(&level.footprint) } else { 0 }
    }

    pub fn launch(&mut self, shape: ShapeId) -> HostId {
        let market = &self.problem.market;
        let locus = market.lanes[market.shapes[shape].lane].traits.locus;
        self.budget.spend(&market.shapes[shape].charges);
        self.tally.inhabit(locus, 0..self.problem.demand.counters.axes.len());
        let Shape { template, offering, .. } = market.shapes[shape];
        for counter in market.templates[template].daemon_counters(offering, &self.problem.demand) {
            self.tally.record(counter, locus, 1);
        }
        let occupancy = market.shapes[shape].occupancy();
        self.hosts.push(Host { shape: Some(shape), locus, occupancy, tenants: Vec::new() });
        self.hosts.len() - 1
    }

    /// Takes room on a host for pods whose domains are counted elsewhere.
    pub fn lodge(&mut self, host: HostId, tenant: Tenant, pods: u32) {
        self.occupy(host, tenant, pods);
        let tenants = &mut self.hosts[host].tenants;
        match tenants.last_mut() {
            Some((last, count)) if *last == tenant => *count += pods,
            _ => tenants.push((tenant, pods)),
        }
    }

    pub fn occupy(&mut self, host: HostId, tenant: Tenant, pods: u32) {
        let footprint = &self.level(tenant).footprint;
        let host = &mut self.hosts[host];
        host.occupancy.add(footprint, pods);
        footprint.marks.iter().for_each(|counter| self.tally.record(*counter, host.locus, pods as i32));
    }

    /// Counts pods in a locus's domains, and takes them off the waiting list. A negative number undoes that.
    pub fn count_in(&mut self, locus: LocusId, class: ClassId, pods: i32) {
        let tallies = &self.problem.demand.classes[class].tallies;
        tallies.iter().for_each(|counter| self.tally.record(*counter, locus, pods));
        self.waiting[class] = self.waiting[class].saturating_add_signed(-pods);
    }

    pub fn place(&mut self, host: HostId, tenant: Tenant, pods: u32) {
        self.lodge(host, tenant, pods);
        self.count_in(self.hosts[host].locus, tenant.class, pods as i32);
    }
}
