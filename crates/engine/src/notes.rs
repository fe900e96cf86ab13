//! What failed launches have shown: sold-out offerings, stalled pools, and each pool's last error.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::json;
use tenon_api::{CloudError, Condition, NodeClaim, NodePool, PoolNotes, SoldOut, keys};
use tenon_inventory::offerings_for;
use tenon_model::{InstanceType, Offering, Text};
use tenon_provider::{Error, Market};

use crate::{
    ObjectRef,
    agenda::Job,
    disruption, node_class,
    step::{Step, has_reached, label_of, name_of},
};

/// As in Karpenter's AWS provider.
const SOLD_OUT_FOR: SignedDuration = SignedDuration::from_mins(3);
/// An older error says little about why a pod waits now.
const ERROR_KEPT_FOR: SignedDuration = SignedDuration::from_hours(1);
/// A shortage can fail hundreds of claims within moments.
const WRITE_INTERVAL: SignedDuration = SignedDuration::from_secs(10);

const EVERY_POOL: &str = "";

/// Each with the pool that it holds for, or [`EVERY_POOL`], and with its expiry.
type SoldOutMarkets = BTreeMap<(Text, Market), Timestamp>;

#[derive(Default)]
pub struct Notes {
    /// By NodeClass.
    sold_out: BTreeMap<Text, SoldOutMarkets>,
    /// These three are by pool. `None` overrules a published stall.
    pub stalled_at: BTreeMap<Text, Option<Timestamp>>,
    errors: BTreeMap<Text, CloudError>,
    next_write: BTreeMap<Text, Timestamp>,
    /// Claims whose failure was news, so that another plan would choose differently.
    pub refused: BTreeSet<Text>,
}

impl Notes {
    pub fn sold_out(&self) -> BTreeMap<Text, Vec<SoldOut>> {
        self.sold_out.iter().map(|(class, markets)| (class.clone(), entries(markets))).collect()
    }

    pub fn is_sold_out(&self, class: &str, kind: &InstanceType, offering: &Offering, now: Timestamp) -> bool {
        let mut markets = self.sold_out.get(class).into_iter().flatten();
        markets.any(|((pool, market), until)| pool == EVERY_POOL && now < *until && market.covers(kind, offering))
    }

    pub fn forget_pool(&mut self, pool: &str) {
        self.stalled_at.remove(pool);
        self.errors.remove(pool);
        self.next_write.remove(pool);
    }
}

fn entries(markets: &SoldOutMarkets) -> Vec<SoldOut> {
    let entry = |((pool, market), until): (&(Text, Market), &Timestamp)| {
        let Market { instance_type, zone, capacity_type } = market.clone();
        SoldOut { instance_type, zone, capacity_type, pool: pool.clone(), until: *until }
    };
    markets.iter().map(entry).collect()
}

pub fn record_failure(step: &mut Step, claim: &NodeClaim, error: &Error) {
    let (pool, class) = (label_of(claim, keys::NODE_POOL), &claim.spec.node.node_class_ref.name);
    if let Error::InsufficientCapacity { sold_out, .. } = error {
        let is_news = if sold_out.is_empty() {
            // The cause may lie with the claim, so other pools find out for themselves.
            let allowed = markets_of(step, claim);
            record_sold_out(step, class, &pool, &allowed)
        } else {
            record_sold_out(step, class, EVERY_POOL, sold_out)
        };
        if is_news {
            step.memory.notes.refused.insert(name_of(claim).into());
        }
    }
    if step.inventory.pool(&pool).is_some() {
        let error = CloudError { time: step.now, claim: name_of(claim).into(), message: error.to_string() };
        step.memory.notes.errors.insert(pool, error);
    }
    wake_pools(step, class);
}

/// An interruption's news is about the cloud, whichever NodeClass the instance had.
pub fn record_sold_out_everywhere(step: &mut Step, markets: &[Market]) {
    let classes = step.inventory.classes().filter_map(|class| class["metadata"]["name"].as_str());
    for class in classes.filter(|_| !markets.is_empty()) {
        record_sold_out(step, class, EVERY_POOL, markets);
        wake_pools(step, class);
    }
}

/// Returns whether any of them is news.
fn record_sold_out(step: &mut Step, class: &str, pool: &str, markets: &[Market]) -> bool {
    let known = step.memory.notes.sold_out.entry(class.into()).or_default();
    known.retain(|_, until| *until > step.now);
    let before = known.len();
    known.extend(markets.iter().map(|market| ((pool.into(), market.clone()), step.now + SOLD_OUT_FOR)));
    known.len() > before
}

fn wake_pools(step: &mut Step, class: &str) {
    for pool in step.inventory.pools().filter(|pool| pool.spec.template.spec.node_class_ref.name == class) {
        step.memory.agenda.wake(Job::Pool(name_of(&**pool).into()));
    }
}

/// The API server has refused to store the claim.
pub fn record_rejection(step: &mut Step, claim: &NodeClaim, answer: &str) {
    let name = label_of(claim, keys::NODE_POOL);
    let Some(pool) = step.inventory.pool(&name) else { return };
    let message = format!("the API server refused the NodeClaim: {answer}");
    step.warn(&**pool, "FailedCreate", || format!("No node can be launched, because {message}"));
    step.memory.notes.errors.insert(name.clone(), CloudError { time: step.now, claim: name_of(claim).into(), message });
    step.memory.agenda.wake(Job::Pool(name));
}

/// One bad machine says nothing about a pool in which a claim as new has got further.
pub fn record_timeout(step: &mut Step, claim: &NodeClaim) {
    let missed = if has_reached(claim, Condition::REGISTERED) { Condition::INITIALIZED } else { Condition::REGISTERED };
    let pool = label_of(claim, keys::NODE_POOL);
    let did_better = |other: &NodeClaim| {
        has_reached(other, missed)
            && other.metadata.creation_timestamp >= claim.metadata.creation_timestamp
            && label_of(other, keys::NODE_POOL) == pool
    };
    if step.inventory.pool(&pool).is_some() && !step.inventory.claims().any(|other| did_better(other)) {
        step.memory.notes.stalled_at.insert(pool.clone(), Some(step.now));
        step.memory.agenda.wake(Job::Pool(pool));
    }
}

/// For a pool that has just initialized a node, or has been edited. Its job publishes that when it next runs.
pub fn clear_stall(step: &mut Step, pool: &str) {
    if step.inventory.pool(pool).is_some() {
        step.memory.notes.stalled_at.insert(pool.into(), None);
    }
}

/// Everything that the claim allows, in few entries: a type that it allows in every zone needs no list of zones.
fn markets_of(step: &Step, claim: &NodeClaim) -> Vec<Market> {
    let catalogs = step.inventory.overlaid(&node_class::catalogs(step));
    let offered = catalogs.of_claim(claim).map(|catalog| offerings_for(claim, catalog)).unwrap_or_default();
    let mut markets = BTreeSet::new();
    for (InstanceType { name, offerings, .. }, allowed) in offered {
        for offering in &allowed {
            let is_alike = |other: &&Offering| other.capacity_type() == offering.capacity_type();
            let everywhere =
                allowed.iter().copied().filter(is_alike).count() == offerings.iter().filter(is_alike).count();
            markets.insert(Market {
                instance_type: name.clone(),
                zone: if everywhere { "" } else { offering.zone() }.into(),
                capacity_type: if allowed.len() == offerings.len() { "" } else { offering.capacity_type() }.into(),
            });
        }
    }
    markets.into_iter().collect()
}

/// The pool's published notes, with what this process has learnt since and without what has expired.
fn current(step: &Step, pool: &NodePool) -> PoolNotes {
    let (published, notes) = (PoolNotes::of(pool), &step.memory.notes);
    let class = pool.spec.template.spec.node_class_ref.name.as_str();
    let mut markets = notes.sold_out.get(class).cloned().unwrap_or_default();
    for SoldOut { instance_type, zone, capacity_type, pool, until } in published.sold_out {
        let known = markets.entry((pool, Market { instance_type, zone, capacity_type })).or_insert(until);
        *known = until.max(*known);
    }
    markets.retain(|(scope, _), until| *until > step.now && [EVERY_POOL, name_of(pool)].contains(&scope.as_str()));
    let last_error = notes.errors.get(name_of(pool)).cloned().or(published.last_error);
    let last_error = last_error.filter(|error| step.now.duration_since(error.time) < ERROR_KEPT_FOR);
    let stalled_at = notes.stalled_at.get(name_of(pool)).copied().unwrap_or(published.stalled_at);
    let (back_offs, node_back_offs) = disruption::back_offs_of(step, name_of(pool));
    PoolNotes { sold_out: entries(&markets), last_error, stalled_at, back_offs, node_back_offs }
}

/// Returns whether it wrote to the pool.
pub fn publish(step: &mut Step, pool: &NodePool, target: &ObjectRef) -> bool {
    let notes = current(step, pool);
    let error_expiry = notes.last_error.as_ref().and_then(|error| error.time.checked_add(ERROR_KEPT_FOR).ok());
    if let Some(expiry) = notes.sold_out.iter().map(|entry| entry.until).max().or(error_expiry) {
        step.has_come(expiry);
    }
    let (wanted, not_before) = (notes.to_annotation(), step.memory.notes.next_write.get(name_of(pool)).copied());
    let writes = wanted.as_ref() != pool.annotations().get(PoolNotes::ANNOTATION)
        && not_before.is_none_or(|time| step.has_come(time));
    if writes {
        step.memory.notes.next_write.insert(name_of(pool).into(), step.now + WRITE_INTERVAL);
        step.patch(target.clone(), json!({"metadata": {"annotations": {PoolNotes::ANNOTATION: wanted}}}), None);
    }
    writes
}
