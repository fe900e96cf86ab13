//! A quick look at doing without some nodes: their pods fill the room that there is, and the rest get new nodes.

use super::{
    candidates::pool_of,
    cast::{Cast, Mover},
    hazards::Hazards,
    order::Order,
    rehearsal::Rehearsal,
    rest::Packing,
    seating::Seating,
    trial::Trial,
};
use crate::{
    claim::Claims,
    pack::Effort,
    place::{
        fleet::{Fleet, HostId},
        separation::Separation,
    },
};

/// What packing costs, in a rehearsal's units of work.
const PACKING_WORK: u64 = 20_000;
const PACKING_WORK_PER_POD: u64 = 150;
const THOROUGH_WORK: u64 = 1_000_000;

pub struct Sketch<'r, 'p> {
    pub sources: Vec<HostId>,
    order_seed: u64,
    rehearsal: Rehearsal<'r, 'p>,
    order: Order,
    pub rest: Packing<'p>,
    /// Per hour: the sources, and the new nodes.
    pub removed: f64,
    pub bought: f64,
    pub work: u64,
}

fn price_from(fleet: &Fleet, first_new: HostId) -> f64 {
    let shapes = fleet.hosts[first_new..].iter().filter_map(|host| host.shape);
    shapes.fold(0.0, |sum, shape| sum + fleet.problem.market.shapes[shape].price)
}

impl<'r, 'p> Sketch<'r, 'p> {
    /// Replicas that share a source are put apart, unless the move would then save no more than it `must_save`.
    pub fn new(
        cast: &'r Cast<'p>,
        start: &Fleet<'p>,
        sources: Vec<HostId>,
        order_seed: u64,
        must_save: Option<f64>,
    ) -> Self {
        let apart = Self::with(Separation::Evicted, cast, start, sources, order_seed);
        let owners = &cast.problem.owners;
        let is_gathered =
            |mover: &Mover| mover.owner.is_some_and(|it| start.replicas.on(it, mover.host) > owners.half(it));
        if must_save.is_some_and(|least| apart.removed - apart.bought <= least)
            && apart.sources.iter().flat_map(|host| &cast.movers[*host]).any(is_gathered)
        {
            let together = Self::with(Separation::NoWorse, cast, start, apart.sources, order_seed);
            return Self { work: apart.work + together.work, ..together };
        }
        apart
    }

    fn with(
        separation: Separation,
        cast: &'r Cast<'p>,
        start: &Fleet<'p>,
        sources: Vec<HostId>,
        order_seed: u64,
    ) -> Self {
        let problem = cast.problem;
        let (mut inhabited, mut work) = (start.tally.inhabited.clone(), 0);
        loop {
            let (mut fleet, mut removed) = (Fleet { separation, ..start.clone() }, 0.0);
            fleet.tally.inhabited.clone_from(&inhabited);
            for node in sources.iter().map(|host| problem.nodes[*host].node) {
                for pool in problem.snapshot.pools.iter().filter(|pool| pool.name == pool_of(node)) {
                    fleet.budget.refund(&problem.market.meters.limit_charges(pool, &node.capacity));
                }
                removed += node.price;
            }
            let mut rehearsal = Rehearsal::new(cast, fleet, &sources);
            let mut order = Order::new(&rehearsal, order_seed);
            order.fill(&mut rehearsal, &mut Seating::free());
            let rest = rehearsal.pack_the_rest(Effort::Hasty);
            work += rehearsal.work + PACKING_WORK + PACKING_WORK_PER_POD * rest.seated.len() as u64;

            // A replacement in a new domain exists before the first eviction, and changes what a spread allows.
            let mut is_settled = true;
            for (axis, known) in inhabited.iter_mut().enumerate() {
                for domain in rest.fleet.tally.inhabited[axis].intersection(&rehearsal.fleet.tally.assumed_absent[axis])
                {
                    is_settled &= known.put(domain);
                }
            }
            if is_settled {
                let bought = price_from(&rest.fleet, cast.movers.len());
                return Self { sources, order_seed, rehearsal, order, rest, removed, bought, work };
            }
        }
    }

    /// Sources that a replacement would only duplicate: each costs no more, and runs all of that one's pods.
    pub fn bought_back(&self) -> Vec<HostId> {
        let (cast, fleet) = (self.rehearsal.cast, &self.rest.fleet);
        let mut duplicated = Vec::new();
        for host in &fleet.hosts[cast.movers.len()..] {
            let price = host.shape.map_or(0.0, |shape| cast.problem.market.shapes[shape].price);
            let is_duplicated = |source: &&HostId| {
                let runs = |class| cast.movers[**source].iter().filter(|mover| mover.class == class).count();
                cast.problem.nodes[**source].node.price <= price
                    && host.tenants.iter().all(|(tenant, count)| runs(tenant.class) >= *count as usize)
                    && !duplicated.contains(*source)
            };
            let found = self.sources.iter().rev().find(is_duplicated);
            duplicated.extend(found);
        }
        duplicated
    }

    /// Rehearses the filling of the replacements too. Pods that kube-scheduler would leave over get further nodes.
    pub fn finish(self, effort: Effort) -> Trial<'p> {
        let Self { sources, order_seed, mut rehearsal, mut order, mut rest, removed, .. } = self;
        let (first_new, work_before) = (rehearsal.fleet.hosts.len(), rehearsal.work);
        let (mut work, mut hazards) = (0, Hazards::default());
        if !rest.seated.is_empty() && rest.homeless.is_empty() {
            if effort != Effort::Hasty && rest.fleet.hosts.len() > first_new {
                rest = rehearsal.pack_the_rest(effort);
                work += THOROUGH_WORK;
            }
            let rehearsed = rehearsal.evictions.len();
            let replacements = launch(&mut rehearsal, &rest);
            let planned = rest.seated.iter().map(|(mover, host)| (mover.kind(), Some(*host)));
            order.fill_in_turn(&mut rehearsal, &replacements, Seating::new(replacements.clone(), planned));
            let (last, groups) = (rehearsal.pack_the_rest(Effort::Hasty), rehearsal.groups());
            hazards.find_gathered(&last.fleet, rehearsal.evictions.iter());
            hazards.find_stranded(&last, &groups);
            hazards.find_deadlocked(&groups);
            if last.homeless.is_empty() && replacements.iter().all(|host| !last.fleet.hosts[*host].tenants.is_empty()) {
                rest = last;
            } else {
                // The plan on paper still holds if the pods leave together.
                rehearsal.evictions.truncate(rehearsed);
                rehearsal.openings.clear();
            }
        }
        let Packing { fleet, seated, homeless } = rest;
        let (mut evictions, mut openings) = (rehearsal.evictions, rehearsal.openings);
        open_before_use(&mut evictions, &mut openings, seated, first_new);
        hazards.find_gathered(&fleet, evictions.iter());
        let (saving, work) = (removed - price_from(&fleet, first_new), work + rehearsal.work - work_before);
        Trial { sources, order_seed, fleet, first_new, evictions, openings, homeless, hazards, saving, work }
    }
}

/// Adds the packing's new nodes. Replicas score best away from their own zones, so the claims' choice of zones matters.
fn launch(rehearsal: &mut Rehearsal, rest: &Packing) -> Vec<HostId> {
    let mut claims = Vec::new();
    if rest.seated.iter().any(|(mover, _)| mover.owner.is_some()) {
        claims = Claims::new(&rest.fleet).of_new_hosts();
    }
    let shapes = rest.fleet.hosts.iter().filter_map(|host| host.shape).enumerate();
    shapes.map(|(at, shape)| rehearsal.launch(shape, claims.get(at).map(|claim| claim.zone.as_str()))).collect()
}

fn open_before_use<'p>(
    evictions: &mut Vec<(Mover<'p>, HostId)>,
    openings: &mut Vec<(usize, HostId)>,
    seated: Vec<(Mover<'p>, HostId)>,
    first_new: HostId,
) {
    for (mover, host) in seated {
        if host >= first_new && openings.iter().all(|(_, opened)| *opened != host) {
            openings.push((evictions.len(), host));
        }
        evictions.push((mover, host));
    }
}
