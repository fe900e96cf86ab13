//! Puts pods on nodes that have room, and settles the topology domains of the rest.
//!
//! Pods are admitted one at a time under kube-scheduler's rules, so the order in which that happens here is an order
//! in which they can be bound. What remains for the packer is free of any rule that spans nodes.

use std::{cmp::Reverse, collections::VecDeque, rc::Rc};

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use tenon_model::NodeStage;

use super::{
    company::Follower,
    fleet::{ClassId, Fleet, HostId, Tenant},
    separation::{ALLOWANCE, Separation},
    sites::{Site, SiteCache, Sites},
};
use crate::{
    OrderedMap,
    amounts::Amounts,
    demand::{
        Level, RuleKind,
        counters::{AxisId, CounterId},
    },
    supply::{Rank, loci::LocusId},
};

/// Pods that need a new node in one of these lanes.
pub struct Ticket {
    pub tenant: Tenant,
    pub lanes: Rc<FixedBitSet>,
    pub pods: u32,
}

/// By class, the most pods that may get tickets.
pub type Rations = FxHashMap<ClassId, u32>;

struct Assigner<'f, 'p> {
    fleet: &'f mut Fleet<'p>,
    rations: Rations,
    sites: SiteCache<'p>,
    /// The hosts that some pod might still fit on.
    roomy: Vec<HostId>,
    /// Room only shrinks, so the hosts before this position in `roomy` are too full for these requests for good.
    too_full: FxHashMap<&'p Amounts, usize>,
    /// The counters that a class earlier in this pass is waiting on.
    contested: FxHashSet<CounterId>,
    /// By counter, the classes that wait to be near its pods: each one's axis, and the loci where it could follow.
    suitors: FxHashMap<CounterId, Vec<(AxisId, Vec<LocusId>)>>,
    tickets: OrderedMap<(Tenant, usize), Ticket>,
    /// The waiting pods ask for more than all hosts have left.
    must_buy: bool,
}

pub fn assign(fleet: &mut Fleet, classes: &[ClassId], rations: Rations) -> Vec<Ticket> {
    let mut waiting =
        fleet.followers_first(classes.iter().copied().filter(|class| fleet.waiting[*class] > 0).collect());
    let mut requests = waiting.iter().map(|class| &fleet.level(fleet.tenant(*class)).footprint.requests);
    let Some(mut least) = requests.next().cloned() else { return Vec::new() };
    requests.for_each(|other| least.lower_to(other));
    let roomy: Vec<_> =
        (0..fleet.hosts.len()).filter(|host| least.fits_in(&fleet.hosts[*host].occupancy.free)).collect();
    let must_buy = exceeds_room(fleet, &waiting, &roomy);
    let sites = SiteCache::without(fleet.closed_lanes.clone());
    let (too_full, contested, suitors, tickets) = Default::default();
    let mut assigner = Assigner { fleet, rations, sites, roomy, too_full, contested, suitors, tickets, must_buy };
    while !waiting.is_empty() {
        let before = assigner.fleet.unplaced();
        assigner.contested.clear();
        assigner.suitors.clear();
        waiting.retain(|class| assigner.may_yet_be_admitted(*class));
        let is_stuck = assigner.fleet.unplaced() == before;
        if is_stuck && waiting.iter().filter(|class| assigner.fleet.relax(**class)).count() == 0 {
            break;
        }
    }
    assigner.tickets.into_values().collect()
}

fn exceeds_room(fleet: &Fleet, classes: &[ClassId], hosts: &[HostId]) -> bool {
    let (mut wanted, mut free) = (fleet.problem.demand.dimensions.zero(), fleet.problem.demand.dimensions.zero());
    for &class in classes {
        wanted.add(&fleet.level(fleet.tenant(class)).footprint.requests, fleet.waiting[class].into());
    }
    hosts.iter().for_each(|host| free.add(&fleet.hosts[*host].occupancy.free, 1));
    !wanted.fits_in(&free)
}

/// Whether pods may take room that is beyond the cap on their replicas.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Overflow {
    Never,
    /// If no node is to be bought for them instead.
    AsLastResort,
}

/// A lazy walk over the hosts that sorts those with room by site.
struct Vacancies {
    next: usize,
    by_site: Vec<VecDeque<HostId>>,
    /// By site, the hosts that have room, and all the replicas that the cap allows.
    at_cap: Vec<Vec<HostId>>,
}

impl<'p> Assigner<'_, 'p> {
    /// Admits what it can of the class, and says whether other pods' arrival could let in more.
    fn may_yet_be_admitted(&mut self, class: ClassId) -> bool {
        loop {
            let tenant = self.fleet.tenant(class);
            let level = self.fleet.level(tenant);
            if level.footprint.needs_company() {
                self.admit_with_company(tenant);
            }
            self.admit(tenant, 0, Overflow::AsLastResort);
            if self.fleet.waiting[class] == 0 || self.rations.get(&class) == Some(&0) {
                return false;
            }
            if !level.rules.is_empty() || level.footprint.needs_company() {
                self.contested.extend(level.rules.iter().map(|rule| rule.counter));
                for rule in level.rules.iter().filter(|rule| rule.kind == RuleKind::Near) {
                    let loci = self.launchable(tenant, level);
                    self.suitors.entry(rule.counter).or_default().push((rule.axis, loci));
                }
                return true;
            }
            if !self.fleet.relax(class) {
                return false;
            }
        }
    }

    /// Each party's followers take their room at once, or the next party could take it from them.
    fn admit_with_company(&mut self, tenant: Tenant) {
        let level = self.fleet.level(tenant);
        // The first of its kind could go anywhere, but decides where all the others must go.
        if !level.footprint.company().all(|counter| self.fleet.tally.is_first(level, counter)) {
            self.admit(tenant, 0, Overflow::Never);
        }
        let mut from = 0;
        while self.fleet.waiting[tenant.class] > 0 {
            let Some((host, followers)) = self.fleet.seat_with_company(tenant, &self.roomy, from) else { break };
            if self.roomy.last() < Some(&host) {
                self.roomy.push(host);
            }
            from = self.roomy.partition_point(|earlier| *earlier < host);
            for Follower { tenant, overflows, .. } in followers {
                self.admit(tenant, from, if overflows { Overflow::AsLastResort } else { Overflow::Never });
            }
        }
    }

    /// Looks at the hosts from position `from` in `roomy`.
    fn admit(&mut self, tenant: Tenant, from: usize, overflow: Overflow) {
        if self.fleet.waiting[tenant.class] == 0 {
            return;
        }
        let (problem, level) = (self.fleet.problem, self.fleet.level(tenant));
        let sites = self.sites.get(problem, level.new_nodes, &level.axes);
        let offers = self.best_offers(&sites, level);
        let launchable = self.launchable(tenant, level);
        let tallies = &problem.demand.classes[tenant.class].tallies;
        let mut vacancies = Vacancies {
            next: self.first_roomy(level).max(from),
            by_site: vec![VecDeque::new(); sites.all.len()],
            at_cap: vec![Vec::new(); sites.all.len()],
        };
        let mut open = Vec::new();
        // One pod at a time, so as not to take the turn of a class that can use fewer domains.
        let takes_turns = !level.rules.is_empty() && tallies.iter().any(|counter| self.contested.contains(counter));
        let enough = if takes_turns { self.fleet.waiting[tenant.class].saturating_sub(1) } else { 0 };
        while self.fleet.waiting[tenant.class] > enough {
            let tally = &self.fleet.tally;
            let floors = tally.floors(level, &launchable);
            let loci = sites.all.iter().map(|site| site.locus).enumerate();
            let allowed = loci.filter(|(_, locus)| tally.objection(level, &floors, *locus).is_none());
            open.clear();
            open.extend(allowed.map(|(site, locus)| (tally.crowding(tallies, locus), site)));
            open.sort_unstable();
            let step = if level.axes.is_empty() { self.fleet.waiting[tenant.class] } else { 1 };

            if let Some((host, room)) =
                open.iter().find_map(|(_, site)| self.vacancy(&mut vacancies, &sites, *site, tenant))
            {
                self.fleet.tally.rely_on(level, &floors);
                self.fleet.place(host, tenant, room.min(step));
                continue;
            }
            let ranked = open.iter().filter_map(|&(crowding, site)| {
                let ((rank, price), locus) = (offers[site]?, sites.all[site].locus);
                let is_zoneless = problem.is_zoneless(locus, &level.axes);
                Some((self.stranded(tallies, locus), Reverse(rank), is_zoneless, crowding, price.to_bits(), site))
            });
            let best = ranked.min().map(|(.., price, site)| (f64::from_bits(price), site));
            let is_cheap = best.is_some_and(|(price, _)| price <= ALLOWANCE);
            let mut at_cap = open.iter().flat_map(|(_, site)| &vacancies.at_cap[*site]).copied();
            let takes_more =
                |host: &HostId| !(is_cheap && self.holds_cap(*host)) && self.fleet.room_on(*host, level) > 0;
            if overflow == Overflow::AsLastResort
                && let Some(host) = at_cap.find(takes_more)
            {
                self.fleet.tally.rely_on(level, &floors);
                self.fleet.place(host, tenant, self.fleet.room_on(host, level).min(step));
                continue;
            }
            let pods = self.rations.get(&tenant.class).map_or(step, |ration| step.min(*ration));
            let Some((_, site)) = best.filter(|_| pods > 0) else { return };
            self.fleet.tally.rely_on(level, &floors);
            self.issue(tenant, &sites, site, pods);
        }
    }

    /// Whether a replica that is planned for a new node would get there, although this host has room for it.
    fn holds_cap(&self, host: HostId) -> bool {
        match self.fleet.problem.nodes.get(host) {
            // A booting node's spare room is nominated to other pods if there are enough of them.
            Some(existing) if self.fleet.separation == Separation::Pending => {
                existing.node.stage == NodeStage::Booting && self.must_buy
            }
            _ => true,
        }
    }

    /// How many waiting classes could not follow a pod with these counters to this locus.
    fn stranded(&self, tallies: &[CounterId], locus: LocusId) -> usize {
        let loci = &self.fleet.problem.loci;
        let suitors = tallies.iter().filter_map(|counter| self.suitors.get(counter)).flatten();
        suitors
            .filter(|(axis, own)| own.iter().all(|own| loci.domain(*own, *axis) != loci.domain(locus, *axis)))
            .count()
    }

    /// The loci where a node could be bought for the pod. A preference does not hide a domain from a spread.
    fn launchable(&mut self, tenant: Tenant, level: &'p Level) -> Vec<LocusId> {
        if level.rules.is_empty() {
            return Vec::new();
        }
        let (problem, alone) = (self.fleet.problem, level.footprint.alone());
        let sites = self.sites.get(problem, problem.demand.classes[tenant.class].bare().new_nodes, &level.axes);
        let has_offer = |site: &&Site| problem.market.offers(&site.lanes, &alone, &self.fleet.budget).next().is_some();
        let mut loci: Vec<_> = sites.all.iter().filter(has_offer).map(|site| site.locus).collect();
        if !loci.iter().all(|locus| problem.is_zoneless(*locus, &level.axes)) {
            loci.retain(|locus| !problem.is_zoneless(*locus, &level.axes));
        }
        loci
    }

    /// For each site, the rank and the price of the first node that would be bought for one such pod.
    fn best_offers(&self, sites: &Sites, level: &Level) -> Vec<Option<(Rank, f64)>> {
        if level.footprint.needs_company() {
            return vec![None; sites.all.len()];
        }
        let market = &self.fleet.problem.market;
        let alone = level.footprint.alone();
        let best = |lanes: &FixedBitSet| {
            let mut offers = market.offers(lanes, &alone, &self.fleet.budget);
            let first = offers.next()?;
            let rank = market.rank(first);
            let rivals = offers.take_while(|shape| sites.all.len() > 1 && market.rank(shape) == rank);
            Some((rank, rivals.fold(first.price, |least, shape| least.min(shape.price))))
        };
        sites.all.iter().map(|site| best(&site.lanes)).collect()
    }

    fn first_roomy(&mut self, level: &'p Level) -> usize {
        if self.roomy.is_empty() {
            return 0;
        }
        let requests = &level.footprint.requests;
        let next = self.too_full.entry(requests).or_default();
        let is_full = |host: &&HostId| !requests.fits_in(&self.fleet.hosts[**host].occupancy.free);
        *next += self.roomy[*next..].iter().take_while(is_full).count();
        *next
    }

    fn vacancy(&self, vacancies: &mut Vacancies, sites: &Sites, site: usize, tenant: Tenant) -> Option<(HostId, u32)> {
        let level = self.fleet.level(tenant);
        loop {
            while let Some(&host) = vacancies.by_site[site].front() {
                match (self.fleet.room_on(host, level), self.fleet.room_under_cap(Some(host), tenant)) {
                    (0, _) => {}
                    (_, 0) => vacancies.at_cap[site].push(host),
                    (room, under_cap) => return Some((host, room.min(under_cap))),
                }
                vacancies.by_site[site].pop_front();
            }
            let host = *self.roomy.get(vacancies.next)?;
            vacancies.next += 1;
            if self.fleet.room_on(host, level) > 0 {
                vacancies.by_site[sites.of_locus[self.fleet.hosts[host].locus]].push_back(host);
            }
        }
    }

    fn issue(&mut self, tenant: Tenant, sites: &Sites, site: usize, pods: u32) {
        let (fleet, place) = (&mut *self.fleet, &sites.all[site]);
        let (demand, axes) = (&fleet.problem.demand, &fleet.level(tenant).axes);
        for &counter in &demand.classes[tenant.class].tallies {
            if demand.counters[counter].axis.is_some_and(|axis| axes.contains(&axis)) {
                fleet.tally.record(counter, place.locus, pods as i32);
            }
        }
        fleet.tally.inhabit(place.locus, axes.iter().copied());
        fleet.waiting[tenant.class] -= pods;
        self.rations.entry(tenant.class).and_modify(|ration| *ration -= pods);
        let ticket = || Ticket { tenant, lanes: place.lanes.clone(), pods: 0 };
        self.tickets.entry((tenant, site)).or_insert_with(ticket).pods += pods;
    }
}
