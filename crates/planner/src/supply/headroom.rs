//! What is left of pool limits and capacity reservations.

use smallvec::SmallVec;
use tenon_model::{NodeStage, Pool, Resources, Snapshot, Text, keys};

use super::offerings::Entry;
use crate::{
    OrderedMap,
    ids::{Id, IdVec, define_id},
};

define_id!(LimitId);
/// What one node takes from each limit that applies to it, in order of limit.
pub type Charges = SmallVec<[(LimitId, i64); 2]>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Limit<'a> {
    Pool { pool: &'a Text, resource: &'a Text },
    Reservation(&'a Text),
}

pub struct Limits<'a>(OrderedMap<Limit<'a>, i64>);

impl<'a> Limits<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut left = OrderedMap::default();
        for pool in &snapshot.pools {
            for (resource, limit) in pool.limits.iter() {
                left.insert(
                    Limit::Pool { pool: &pool.name, resource },
                    limit.saturating_sub(used(snapshot, pool, resource)),
                );
            }
        }
        let mut catalogs: Vec<_> = snapshot.pools.iter().map(|pool| &*pool.catalog).collect();
        catalogs.sort_unstable_by_key(|catalog| &raw const **catalog);
        catalogs.dedup_by_key(|catalog| &raw const **catalog);
        let offerings = catalogs.into_iter().flat_map(|catalog| &catalog.types).flat_map(|each| &each.offerings);
        for reservation in offerings.filter_map(|offering| offering.reservation.as_ref()) {
            let least = left.entry(Limit::Reservation(&reservation.id)).or_insert(i64::MAX);
            *least = i64::from(reservation.remaining).min(*least);
        }
        left.sort_unstable_keys();
        Self(left)
    }

    pub fn headroom(&self) -> Headroom {
        Headroom(self.0.values().copied().collect())
    }

    pub fn get(&self, id: LimitId) -> Option<&Limit<'a>> {
        self.0.get_index(id.index()).map(|(limit, _)| limit)
    }

    pub fn id(&self, limit: &Limit<'a>) -> Option<LimitId> {
        self.0.get_index_of(limit).map(LimitId::new)
    }

    pub fn charges(&self, pool: &'a Pool, entry: &Entry<'a>) -> Charges {
        let mut charges = self.limit_charges(pool, &entry.instance_type.capacity);
        let reservation = entry.offering.reservation.as_ref().map(|reservation| Limit::Reservation(&reservation.id));
        charges.extend(reservation.and_then(|limit| Some((self.id(&limit)?, 1))));
        charges
    }

    /// What a node of this size takes from its pool's limits.
    pub fn limit_charges(&self, pool: &'a Pool, capacity: &Resources) -> Charges {
        let charge = |(resource, _)| {
            let limit_id = self.id(&Limit::Pool { pool: &pool.name, resource })?;
            Some((limit_id, if resource == keys::NODES { 1 } else { capacity.get(resource) }))
        };
        pool.limits.iter().filter_map(charge).collect()
    }
}

fn used(snapshot: &Snapshot, pool: &Pool, resource: &str) -> i64 {
    let nodes = snapshot.nodes.iter().filter(|node| node.stage != NodeStage::Leaving);
    let own = nodes.filter(|node| node.pool.as_ref() == Some(&pool.name));
    own.map(|node| if resource == keys::NODES { 1 } else { node.capacity.get(resource) }).fold(0, i64::saturating_add)
}

/// What is left of each limit.
#[derive(Clone, Debug)]
pub struct Headroom(IdVec<LimitId, i64>);

impl Headroom {
    pub fn is_unlimited(&self) -> bool {
        self.0.is_empty()
    }

    pub fn left(&self, limit_id: LimitId) -> i64 {
        self.0[limit_id]
    }

    pub fn affords(&self, charges: &Charges) -> bool {
        self.exceeded_by(charges).is_none()
    }

    pub fn exceeded_by(&self, charges: &Charges) -> Option<LimitId> {
        charges.iter().find(|(limit_id, amount)| *amount > self.0[*limit_id]).map(|(limit_id, _)| *limit_id)
    }

    pub fn spend(&mut self, charges: &Charges) {
        for (limit_id, amount) in charges {
            self.0[*limit_id] -= amount;
        }
    }

    pub fn refund(&mut self, charges: &Charges) {
        for (limit_id, amount) in charges {
            self.0[*limit_id] += amount;
        }
    }
}
