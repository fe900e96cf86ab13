//! Why a new node has its type: how full it is, what else would do, and what is wrong with everything cheaper.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{
    ClaimSpec, InstanceType, Launch, ObjectName, Offering, OfferingFilter, Pod, Pool, Requirement, Resources, Snapshot,
    keys,
};

use super::Report;
use crate::{figures::price, terminal::count};

pub fn describe(snapshot: &Snapshot, launch: &Launch, name: &ObjectName, report: &mut Report) {
    let claim = &*launch.claim;
    report.fact("Type", format!("{}, {}, {}", claim.instance_type, claim.capacity_type, claim.zone));
    report.fact("Price", price(claim.price));
    let aboard: BTreeSet<_> = launch.pods.iter().collect();
    let pods: Vec<_> = snapshot.pending.iter().filter(|pod| aboard.contains(&pod.name)).collect();
    let requests = pods.iter().find(|pod| pod.name == *name).map(|pod| &pod.spec.requests);
    report.facts("Pod requests", requests.filter(|requests| !requests.is_empty()).map(ToString::to_string));
    report.fact("Shared with", count(launch.pods.len() - 1, "other pod"));
    let shares = claim.requests.iter().filter(|(_, amount)| *amount > 0).map(|(resource, amount)| {
        let room = claim.allocatable.get(resource);
        format!("{:.0}% of {}", 100.0 * amount as f64 / room.max(1) as f64, Resources::describe(resource, room))
    });
    report.fact("Filled to", shares.collect::<Vec<_>>().join(", "));
    if let Some(pool) = snapshot.pools.iter().find(|pool| pool.name == claim.pool) {
        let choice = Choice { pool, claim, selected: pods.into_iter().flat_map(binding_requirements).collect() };
        report.fact("Alternatives", choice.alternatives());
        report.facts("Cheaper types", choice.cheaper_types());
    }
}

struct Choice<'a> {
    pool: &'a Pool,
    claim: &'a ClaimSpec,
    /// What the node's pods ask of its labels.
    selected: BTreeSet<&'a Requirement>,
}

/// Of several affinity terms, no single one is binding.
fn binding_requirements(pod: &Pod) -> impl Iterator<Item = &Requirement> {
    let terms = &pod.spec.required_node_terms;
    pod.spec.node_selector.iter().chain(terms.iter().filter(|_| terms.len() == 1).flatten())
}

impl Choice<'_> {
    fn filter<'r>(&self, requirements: impl IntoIterator<Item = &'r Requirement>) -> OfferingFilter<'r> {
        OfferingFilter::new(&self.pool.catalog, requirements, &self.claim.labels)
    }

    fn claim_requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.claim.requirements.iter().map(|stated| &stated.requirement)
    }

    fn other_types(&self) -> impl Iterator<Item = &InstanceType> {
        self.pool.catalog.types.iter().filter(|other| other.name != self.claim.instance_type)
    }

    fn alternatives(&self) -> String {
        let filter = self.filter(self.claim_requirements());
        let lowest_price = |other: &InstanceType| {
            let available = filter.offerings(other).filter(|offering| offering.available);
            available.map(|offering| offering.price).min_by(f64::total_cmp)
        };
        let allowed: Vec<_> =
            self.other_types().filter_map(|other| Some((lowest_price(other)?, &other.name))).collect();
        match allowed.iter().min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((price, name)) => format!(
                "the claim allows {}; the next cheapest is {name}, at ${price:.4} an hour",
                count(allowed.len(), "other type")
            ),
            None => "the claim allows no other type".into(),
        }
    }

    /// One line for each objection, commonest first, with the most expensive type that it rules out: the nearest miss.
    fn cheaper_types(&self) -> Vec<String> {
        let mut by_objection = BTreeMap::<String, Vec<(f64, &str)>>::new();
        let in_pool = self.filter(self.pool.requirements.iter().map(|stated| &stated.requirement));
        for other in self.other_types() {
            let cheaper: Vec<_> =
                in_pool.offerings(other).filter(|offering| offering.price < self.claim.price).collect();
            if let Some(price) = cheaper.iter().map(|offering| offering.price).min_by(f64::total_cmp) {
                by_objection.entry(self.objection(other, cheaper)).or_default().push((price, &other.name));
            }
        }
        let mut groups: Vec<_> = by_objection.into_iter().collect();
        groups.sort_by_key(|(_, types)| std::cmp::Reverse(types.len()));
        let line = |(objection, types): &(String, Vec<(f64, &str)>)| {
            let (price, name) = types.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
            Some(format!("{} {objection}, such as {name} at ${price:.4}", types.len()))
        };
        let lines: Vec<_> = groups.iter().filter_map(line).collect();
        if lines.is_empty() { vec![format!("none in NodePool {}", self.pool.name)] } else { lines }
    }

    fn objection(&self, other: &InstanceType, mut offerings: Vec<&Offering>) -> String {
        let mut requests = self.claim.requests.iter();
        if let Some((resource, amount)) = requests.find(|(resource, amount)| *amount > other.allocatable.get(resource))
        {
            return format!("too small for the node's {}", Resources::describe(resource, amount));
        }
        offerings.retain(|offering| offering.available);
        if offerings.is_empty() {
            return "sold out".into();
        }
        // The claim's list of types is the outcome of the choice, not a cause.
        let claimed = self.claim_requirements().filter(|requirement| requirement.key != keys::INSTANCE_TYPE);
        for requirement in self.selected.iter().copied().chain(claimed) {
            let filter = self.filter([requirement]);
            offerings.retain(|offering| filter.allows(other, offering));
            if offerings.is_empty() {
                return format!("ruled out by {requirement}");
            }
        }
        "ruled out by the pods' other constraints, DaemonSets or the pool's limits".into()
    }
}
