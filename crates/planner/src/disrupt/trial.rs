//! Tries doing without a set of nodes: their pods fill the room that there is, and the rest get new nodes.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenon_model::{Cause, ClaimSpec, MinValuesPolicy, Node, Objection, Policy, keys};

use super::{
    candidates::{Candidates, pool_of},
    cast::{Cast, Mover},
    order::{Anywhere, Order},
    rehearsal::Rehearsal,
};
use crate::{
    claim::{Claims, Thrift},
    place::{
        self,
        fleet::{Fleet, HostId},
    },
};

/// Karpenter's guard against trading a spot node for the one type that is cheapest and likeliest to be reclaimed.
const SPOT_TO_SPOT_TYPES: usize = 15;
/// What packing costs beside the rehearsal, in its units of work.
const PACKING_WORK: u64 = 100_000;
const PACKING_WORK_PER_POD: u64 = 300;

pub struct Trial<'p> {
    pub sources: Vec<HostId>,
    pub style: u64,
    /// The fleet afterwards. Its hosts from `first_new` on are the replacements.
    pub fleet: Fleet<'p>,
    pub first_new: HostId,
    /// The pods that kube-scheduler will put on nodes that stay, in the order of eviction.
    pub rehearsed: Vec<(Mover<'p>, HostId)>,
    /// The others, with their planned hosts.
    pub packed: Vec<(Mover<'p>, HostId)>,
    pub homeless: Vec<Mover<'p>>,
    pub saving: f64,
    pub work: u64,
}

pub fn is_spot(node: &Node) -> bool {
    node.labels.get(keys::CAPACITY_TYPE).is_some_and(|kind| kind == keys::SPOT)
}

impl<'p> Trial<'p> {
    pub fn run(cast: &Cast<'p>, start: &Fleet<'p>, sources: Vec<HostId>, style: u64) -> Self {
        let problem = cast.problem;
        let mut rehearsal = Rehearsal::new(cast, start.clone(), &sources);
        Order::new(&rehearsal, style).fill(&mut rehearsal, &mut Anywhere);
        let rest: Vec<_> = rehearsal.remaining().copied().collect();
        let mut fleet = rehearsal.with_the_rest_waiting();
        let mut saving = 0.0;
        for node in sources.iter().map(|host| problem.nodes[*host].node) {
            for pool in problem.snapshot.pools.iter().filter(|pool| pool.name == pool_of(node)) {
                fleet.budget.refund(&problem.market.meters.limit_charges(pool, &node.capacity));
            }
            saving += node.price;
        }
        let (first_new, mut work) = (fleet.hosts.len(), rehearsal.work);
        if !rest.is_empty() {
            fleet = place::solve_waiting(&fleet);
            work += PACKING_WORK + PACKING_WORK_PER_POD * rest.len() as u64;
        }
        let shapes = fleet.hosts[first_new..].iter().filter_map(|host| host.shape);
        saving -= shapes.map(|shape| problem.market.shapes[shape].price).sum::<f64>();
        let (packed, homeless) = name_tenants(&fleet, rest);
        Self { sources, style, fleet, first_new, rehearsed: rehearsal.evictions, packed, homeless, saving, work }
    }

    pub fn nodes(&self) -> impl Iterator<Item = &'p Node> + Clone + use<'p, '_> {
        self.sources.iter().map(|host| self.fleet.problem.nodes[*host].node)
    }

    /// The saving that the evictions call for.
    pub fn toll(&self, candidates: &Candidates) -> f64 {
        let price: f64 = self.nodes().map(|node| node.price).sum();
        let balanced = self.nodes().filter(|node| candidates.policy(node) == Policy::Balanced);
        let mut pools = crate::OrderedMap::<_, (f64, f64)>::default();
        for node in balanced {
            let (own_price, toll) = pools.entry(pool_of(node)).or_default();
            (*own_price, *toll) = (*own_price + node.price, *toll + candidates.toll(node));
        }
        // A Balanced pool must be paid from its own share of the saving.
        let shares = pools.values().map(|(own_price, toll)| toll * price / own_price);
        shares.fold(self.nodes().map(|node| candidates.toll(node)).sum(), f64::max)
    }

    /// The replacements' claims, and what speaks against the move.
    pub fn claims(&self, candidates: &Candidates, cause: Cause) -> (Vec<Arc<ClaimSpec>>, Option<Objection>) {
        let price: f64 = self.nodes().map(|node| node.price).sum();
        let is_cheaper = self.saving > 1e-9 * price;
        let from_spot = self.nodes().all(is_spot);
        let thrift = Thrift {
            // Even if every replacement gets its dearest type, they cost less together than the nodes that go.
            markup: (cause == Cause::Underutilized && is_cheaper).then(|| price / (price - self.saving)),
            most_spot_types: (cause == Cause::Underutilized && from_spot && self.sources.len() == 1)
                .then_some(SPOT_TO_SPOT_TYPES),
        };
        let mut claims = Claims::for_replacements(&self.fleet, thrift);
        let new = self.fleet.hosts[self.first_new..].iter();
        let claims: Vec<_> = new.filter_map(|host| Some(claims.claim(host, host.shape?))).collect();

        let spot = claims.iter().filter(|claim| from_spot && claim.capacity_type == keys::SPOT);
        let fewest_spot_types = spot.map(|claim| type_count(claim)).min();
        let is_strict = self.fleet.problem.snapshot.settings.min_values_policy == MinValuesPolicy::Strict;
        let needed = self.toll(candidates);
        let objection = match fewest_spot_types {
            _ if is_strict && claims.iter().any(|claim| claim.min_values_relaxed) => Some(Objection::MinValues),
            _ if cause != Cause::Underutilized => None,
            _ if !is_cheaper => Some(Objection::NotCheaper),
            Some(_) if !candidates.review.settings.spot_to_spot => Some(Objection::SpotToSpot),
            Some(found) if self.sources.len() == 1 && found < SPOT_TO_SPOT_TYPES => {
                Some(Objection::TooFewSpotTypes { found, needed: SPOT_TO_SPOT_TYPES })
            }
            _ => (self.saving < needed).then_some(Objection::SavesTooLittle { needed }),
        };
        (claims, objection)
    }
}

fn type_count(claim: &ClaimSpec) -> usize {
    let types = claim.requirements.iter().find(|each| each.requirement.key == keys::INSTANCE_TYPE);
    types.map_or(0, |each| each.requirement.values.len())
}

/// Gives each of the fleet's tenants one of these pods. Also returns the pods that are left over.
pub fn name_tenants<'p>(fleet: &Fleet, pods: Vec<Mover<'p>>) -> (Vec<(Mover<'p>, HostId)>, Vec<Mover<'p>>) {
    if pods.is_empty() {
        return Default::default();
    }
    let mut seats = FxHashMap::<_, Vec<_>>::default();
    for (id, host) in fleet.hosts.iter().enumerate().rev() {
        for (tenant, count) in &host.tenants {
            seats.entry(tenant.class).or_default().extend(std::iter::repeat_n(id, *count as usize));
        }
    }
    let (mut named, mut homeless) = (Vec::new(), Vec::new());
    for mover in pods {
        match seats.get_mut(&mover.class).and_then(Vec::pop) {
            Some(host) => named.push((mover, host)),
            None => homeless.push(mover),
        }
    }
    named.sort_by_key(|(_, host)| *host);
    (named, homeless)
}
