//! What the plan brings. Pending pods come before any move, so their room, domains and limits are taken.

use rustc_hash::FxHashMap;
use tenon_model::{ClaimSpec, InstanceType, Placement, Plan, Pool, Resources, keys};

use super::cast::Cast;
use crate::{
    place::fleet::{Fleet, HostId},
    postponement::all_launches,
    problem::Problem,
    supply::{
        budget::{Charges, Meter},
        loci::LocusId,
    },
};

pub struct Arrivals<'p> {
    plan: &'p Plan,
    /// By launch.
    sites: Vec<Option<(LocusId, Charges)>>,
}

impl<'p> Arrivals<'p> {
    /// Adds the launches' domains to the problem, and counts replicas where the plan puts them.
    pub fn new(problem: &mut Problem<'p>, plan: &'p Plan) -> Self {
        count_replicas(problem, plan);
        let mut known = FxHashMap::default();
        let claims = all_launches(plan).map(|launch| &*launch.claim);
        let sites = claims.map(|claim| known.entry(&raw const *claim).or_insert_with(|| site(problem, claim)).clone());
        Self { plan, sites: sites.collect() }
    }

    pub fn settle(&self, cast: &Cast<'p>, hosts: &FxHashMap<&str, HostId>, fleet: &mut Fleet<'p>) {
        let problem = cast.problem;
        let classes: FxHashMap<_, _> =
            problem.snapshot.pending.iter().map(|pod| (&pod.name, cast.class_of(pod))).collect();
        for placement in &self.plan.place {
            placement.pods.iter().for_each(|pod| fleet.seat(hosts[placement.node.as_str()], classes[pod]));
        }
        for (launch, site) in all_launches(self.plan).zip(&self.sites) {
            let Some((locus, charges)) = site else { continue };
            fleet.budget.spend(charges);
            fleet.tally.inhabit(*locus, 0..problem.demand.counters.axes.len());
            for class in launch.pods.iter().map(|pod| &problem.demand.classes[classes[pod]]) {
                let counters = class.tallies.iter().chain(&class.bare().footprint.marks);
                counters.for_each(|counter| fleet.tally.record(*counter, *locus, 1));
            }
        }
    }
}

fn count_replicas(problem: &mut Problem, plan: &Plan) {
    let pending = problem.snapshot.pending.iter();
    let owners: FxHashMap<_, _> = pending.filter_map(|pod| Some((&pod.name, problem.owners.of(pod)?))).collect();
    let hosts: FxHashMap<_, _> = problem.nodes.iter().map(|each| &each.node.name).zip(0..).collect();
    for Placement { node, pods } in &plan.place {
        for owner in pods.iter().filter_map(|pod| owners.get(pod)) {
            problem.owners.add_planned(*owner, hosts[node]);
        }
    }
    for owner in plan.unschedulable.iter().filter_map(|each| owners.get(&each.pod)) {
        problem.owners.remove_pending(*owner);
    }
}

fn site(problem: &mut Problem, claim: &ClaimSpec) -> Option<(LocusId, Charges)> {
    let pool = problem.snapshot.pools.iter().find(|pool| pool.name == claim.pool)?;
    let expected = pool.catalog.types.iter().find(|each| each.name == claim.instance_type)?;
    let offering = expected.offerings.iter().find(|each| each.labels == claim.offering_labels)?;
    let labels = claim.labels.iter().chain(&expected.labels).chain(&*offering.labels);
    let labels = labels.map(|(key, value)| (key.clone(), value.clone())).collect();
    let (demand, meters) = (&problem.demand, &problem.market.meters);
    let taints = demand.filters.taints(&expected.taints_with(&pool.taints));
    let passes = |scope| demand.filters[scope].passes(&labels, &taints);
    let locus = problem.loci.intern(&demand.counters, |key| tenon_model::Labels::get(&labels, key), passes);
    let mut charges = meters.limit_charges(pool, &largest(pool, claim));
    let reservation = offering.reservation.as_ref().and_then(|it| meters.id(&Meter::Reservation(&it.id)));
    charges.extend(reservation.map(|meter| (meter, 1)));
    Some((locus, charges))
}

/// Until a claim is launched, its pool's limits are charged for the largest of its types.
fn largest(pool: &Pool, claim: &ClaimSpec) -> Resources {
    let requirements = claim.requirements.iter().map(|stated| &stated.requirement);
    let lists = requirements.filter(|requirement| requirement.key == keys::INSTANCE_TYPE);
    let is_listed = |each: &&InstanceType| lists.clone().all(|list| list.allows(Some(&each.name)));
    let most = |resource| pool.catalog.types.iter().filter(is_listed).map(|each| each.capacity.get(resource)).max();
    pool.limits.iter().map(|(resource, _)| (resource.as_str(), most(resource).unwrap_or(0))).collect()
}
