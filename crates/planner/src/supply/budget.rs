//! What is left of pool limits and capacity reservations.

use smallvec::SmallVec;
use tenon_model::{NodeStage, Pool, Resources, Snapshot, Text, keys};

use super::offerings::Entry;
use crate::OrderedMap;

pub type MeterId = usize;
/// What one node takes from each meter that applies to it, in order of meter.
pub type Charges = SmallVec<[(MeterId, i64); 2]>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Meter<'a> {
    Limit { pool: &'a Text, resource: &'a Text },
    Reservation(&'a Text),
}

pub struct Meters<'a>(OrderedMap<Meter<'a>, i64>);

impl<'a> Meters<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut left = OrderedMap::default();
        for pool in &snapshot.pools {
            for (resource, limit) in pool.limits.iter() {
                left.insert(
                    Meter::Limit { pool: &pool.name, resource },
                    limit.saturating_sub(used(snapshot, pool, resource)),
                );
            }
        }
        let mut catalogs: Vec<_> = snapshot.pools.iter().map(|pool| &*pool.catalog).collect();
        catalogs.sort_unstable_by_key(|catalog| &raw const **catalog);
        catalogs.dedup_by_key(|catalog| &raw const **catalog);
        let offerings = catalogs.into_iter().flat_map(|catalog| &catalog.types).flat_map(|each| &each.offerings);
        for reservation in offerings.filter_map(|offering| offering.reservation.as_ref()) {
            let least = left.entry(Meter::Reservation(&reservation.id)).or_insert(i64::MAX);
            *least = i64::from(reservation.remaining).min(*least);
        }
        left.sort_unstable_keys();
        Self(left)
    }

    pub fn budget(&self) -> Budget {
        Budget(self.0.values().copied().collect())
    }

    pub fn get(&self, id: MeterId) -> Option<&Meter<'a>> {
        self.0.get_index(id).map(|(meter, _)| meter)
    }

    pub fn id(&self, meter: &Meter<'a>) -> Option<MeterId> {
        self.0.get_index_of(meter)
    }

    pub fn charges(&self, pool: &'a Pool, entry: &Entry<'a>) -> Charges {
        let mut charges = self.limit_charges(pool, &entry.instance_type.capacity);
        let reservation = entry.offering.reservation.as_ref().map(|reservation| Meter::Reservation(&reservation.id));
        charges.extend(reservation.and_then(|meter| Some((self.0.get_index_of(&meter)?, 1))));
        charges
    }

    /// What a node of this size takes from its pool's limits.
    pub fn limit_charges(&self, pool: &'a Pool, capacity: &Resources) -> Charges {
        let charge = |(resource, _)| {
            let meter = self.0.get_index_of(&Meter::Limit { pool: &pool.name, resource })?;
            Some((meter, if resource == keys::NODES { 1 } else { capacity.get(resource) }))
        };
        pool.limits.iter().filter_map(charge).collect()
    }
}

fn used(snapshot: &Snapshot, pool: &Pool, resource: &str) -> i64 {
    let nodes = snapshot.nodes.iter().filter(|node| node.stage != NodeStage::Leaving);
    let own = nodes.filter(|node| node.pool.as_ref() == Some(&pool.name));
    own.map(|node| if resource == keys::NODES { 1 } else { node.capacity.get(resource) }).fold(0, i64::saturating_add)
}

#[derive(Clone, Debug)]
pub struct Budget(Vec<i64>);

impl Budget {
    pub fn is_unlimited(&self) -> bool {
        self.0.is_empty()
    }

    pub fn left(&self, meter: MeterId) -> i64 {
        self.0[meter]
    }

    pub fn affords(&self, charges: &Charges) -> bool {
        self.exceeded_by(charges).is_none()
    }

    pub fn exceeded_by(&self, charges: &Charges) -> Option<MeterId> {
        charges.iter().find(|(meter, amount)| *amount > self.0[*meter]).map(|(meter, _)| *meter)
    }

    pub fn spend(&mut self, charges: &Charges) {
        charges.iter().for_each(|(meter, amount)| self.0[*meter] -= amount);
    }

    pub fn refund(&mut self, charges: &Charges) {
        charges.iter().for_each(|(meter, amount)| self.0[*meter] += amount);
    }
}
