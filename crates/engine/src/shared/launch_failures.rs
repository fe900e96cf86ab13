//! What failed launches have shown: sold-out offerings, stalled pools, and each pool's last error.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tenon_api::{CloudError, NodePool, PoolNotes, SoldOut};
use tenon_model::{InstanceType, Offering, Text};
use tenon_provider::Market;

use crate::objects::name_of;

/// As in Karpenter's AWS provider.
const SOLD_OUT_FOR: SignedDuration = SignedDuration::from_mins(3);
/// An older error says little about why a pod waits now.
pub const ERROR_KEPT_FOR: SignedDuration = SignedDuration::from_hours(1);
pub const EVERY_POOL: &str = "";

/// Each with the pool that it holds for, or [`EVERY_POOL`], and with its expiry.
type SoldOutMarkets = BTreeMap<(Text, Market), Timestamp>;

#[derive(Default)]
pub struct LaunchFailures {
    /// By NodeClass.
    sold_out: BTreeMap<Text, SoldOutMarkets>,
    /// These two are by pool. `None` overrules a stall that the pool's annotation still shows.
    stalled_at: BTreeMap<Text, Option<Timestamp>>,
    errors: BTreeMap<Text, CloudError>,
    /// Claims that found something sold out which no plan knew of, so another plan would choose differently.
    worth_replanning: BTreeSet<Text>,
}

impl LaunchFailures {
    pub fn sold_out(&self) -> BTreeMap<Text, Vec<SoldOut>> {
        self.sold_out.iter().map(|(class, markets)| (class.clone(), entries(markets))).collect()
    }

    pub fn is_sold_out(&self, class: &str, kind: &InstanceType, offering: &Offering, now: Timestamp) -> bool {
        let mut markets = self.sold_out.get(class).into_iter().flatten();
        markets.any(|((pool, market), until)| pool == EVERY_POOL && now < *until && market.covers(kind, offering))
    }

    /// Returns whether any of them was not yet known to be.
    pub fn record_sold_out(&mut self, class: &str, pool: &str, markets: &[Market], now: Timestamp) -> bool {
        let known = self.sold_out.entry(class.into()).or_default();
        known.retain(|_, until| *until > now);
        let before = known.len();
        known.extend(markets.iter().map(|market| ((pool.into(), market.clone()), now + SOLD_OUT_FOR)));
        known.len() > before
    }

    pub fn mark_worth_replanning(&mut self, claim: &str) {
        self.worth_replanning.insert(claim.into());
    }

    pub fn take_worth_replanning(&mut self, claim: &str) -> bool {
        self.worth_replanning.remove(claim)
    }

    pub fn stalled_at(&self) -> &BTreeMap<Text, Option<Timestamp>> {
        &self.stalled_at
    }

    pub fn record_stall(&mut self, pool: Text, now: Timestamp) {
        self.stalled_at.insert(pool, Some(now));
    }

    pub fn clear_stall(&mut self, pool: &NodePool) {
        self.stalled_at.insert(name_of(pool).into(), None);
    }

    pub fn record_error(&mut self, pool: Text, error: CloudError) {
        self.errors.insert(pool, error);
    }

    pub fn forget_pool(&mut self, pool: &str) {
        self.stalled_at.remove(pool);
        self.errors.remove(pool);
    }

    /// The pool's stored notes, with what this process has learnt since and without what has expired.
    pub fn updated_notes(&self, pool: &NodePool, now: Timestamp) -> PoolNotes {
        let stored = PoolNotes::of(pool);
        let class = pool.spec.template.spec.node_class_ref.name.as_str();
        let mut markets = self.sold_out.get(class).cloned().unwrap_or_default();
        for SoldOut { instance_type, zone, capacity_type, pool, until } in stored.sold_out {
            let known = markets.entry((pool, Market { instance_type, zone, capacity_type })).or_insert(until);
            *known = until.max(*known);
        }
        markets.retain(|(scope, _), until| *until > now && [EVERY_POOL, name_of(pool)].contains(&scope.as_str()));
        let last_error = self.errors.get(name_of(pool)).cloned().or(stored.last_error);
        PoolNotes {
            sold_out: entries(&markets),
            last_error: last_error.filter(|error| now.duration_since(error.time) < ERROR_KEPT_FOR),
            stalled_at: self.stalled_at.get(name_of(pool)).copied().unwrap_or(stored.stalled_at),
            ..stored
        }
    }
}

fn entries(markets: &SoldOutMarkets) -> Vec<SoldOut> {
    let entry = |((pool, market), until): (&(Text, Market), &Timestamp)| {
        let Market { instance_type, zone, capacity_type } = market.clone();
        SoldOut { instance_type, zone, capacity_type, pool: pool.clone(), until: *until }
    };
    markets.iter().map(entry).collect()
}
