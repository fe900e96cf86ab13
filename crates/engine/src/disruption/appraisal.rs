//! When the fleet's cost is worth working out again, and from what. Nothing happens unless someone asks.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use jiff::{SignedDuration, Timestamp};
use tenon_api::{Condition, NodeClaim, NodePool, keys};
use tenon_model::{Catalog, DisruptionInput, Snapshot, Text};

use super::{
    assume_moved,
    assumption::assume_terminated,
    review::{LONGEST_REST, look, timers},
};
use crate::step::{Step, has_reached, name_of};

/// A scale-out comes first, but some clusters never stop scaling out.
const LONGEST_DELAY: SignedDuration = SignedDuration::from_mins(2);

#[derive(Default)]
pub struct Appraisals {
    /// The catalogs that the last appraisal saw.
    catalogs: Vec<Weak<Catalog>>,
    /// When it goes out of date by time alone.
    expires: Timestamp,
    /// When a scale-out first put the next one off.
    delayed_since: Option<Timestamp>,
}

/// The answer to [`Engine::appraise`](crate::Engine::appraise).
pub enum Appraisal {
    /// The last books still hold.
    Unchanged,
    /// They do not, but this is no time for new ones.
    Postponed,
    Due(Box<Books>),
}

/// The fleet's cost, and what the planner needs to say how much lower it could be.
pub struct Books {
    pub pools: BTreeMap<Text, PoolCost>,
    pub snapshot: Snapshot,
    pub review: DisruptionInput,
}

/// Every claim that has an instance counts until it is gone, as on a bill.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PoolCost {
    /// Per hour, by capacity type.
    pub prices: BTreeMap<Text, f64>,
    pub unpriced_nodes: usize,
}

pub fn step(step: &mut Step, may_start: bool) -> Appraisal {
    let now = step.now;
    let catalogs = step.memory.catalogs.values().filter_map(|state| state.catalog.as_ref());
    let catalogs: Vec<_> = catalogs.map(Arc::downgrade).collect();
    let state = &step.memory.disruption;
    let same_prices = catalogs.iter().map(Weak::as_ptr).eq(state.appraisals.catalogs.iter().map(Weak::as_ptr));
    if same_prices && now < state.appraisals.expires && !state.reviews.is_unappraised {
        return Appraisal::Unchanged;
    }
    // Two snapshots at once would raise the peak of memory.
    let is_searching = state.reviews.is_asking() || step.memory.batch.is_planning();
    if !may_start || is_searching || step.memory.catalogs.values().any(|state| state.awaited) {
        return Appraisal::Postponed;
    }
    if is_scaling_out(step) {
        let since = *step.memory.disruption.appraisals.delayed_since.get_or_insert(now);
        if now.duration_since(since) < LONGEST_DELAY {
            return Appraisal::Postponed;
        }
    }

    let (mut snapshot, review) = look(step);
    let pools = costs(step, &snapshot);
    assume_moved(step, &mut snapshot);
    assume_terminated(step, &mut snapshot);
    // A review tells when a budget's schedule ends, but not when one begins.
    let has_schedule = |pool: &Arc<NodePool>| pool.spec.disruption.budgets.iter().any(|it| it.schedule.is_some());
    let latest = if step.inventory.pools().any(has_schedule) { now + LONGEST_REST } else { Timestamp::MAX };
    let expires = timers(&review).filter(|time| *time > now).fold(latest, Timestamp::min);
    step.memory.disruption.appraisals = Appraisals { catalogs, expires, delayed_since: None };
    step.memory.disruption.reviews.is_unappraised = false;
    Appraisal::Due(Books { pools, snapshot, review }.into())
}

fn is_scaling_out(step: &mut Step) -> bool {
    let is_starting = |claim: &Arc<NodeClaim>| {
        !has_reached(claim, Condition::INITIALIZED)
            && claim.metadata.deletion_timestamp.is_none()
            && step.config.serves(&claim.spec.node.node_class_ref)
    };
    (step.memory.batch.is_under_way() && step.inventory.pending_pods().next().is_some())
        || step.inventory.claims().any(is_starting)
        || step.memory.settling.until(step.now).is_some()
}

fn costs(step: &Step, snapshot: &Snapshot) -> BTreeMap<Text, PoolCost> {
    let ours = step.inventory.pools().filter(|pool| step.config.serves(&pool.spec.template.spec.node_class_ref));
    let mut pools: BTreeMap<_, _> = ours.map(|pool| (Text::from(name_of(&**pool)), PoolCost::default())).collect();
    let is_billed = |claim: &Arc<NodeClaim>| {
        has_reached(claim, Condition::LAUNCHED) && step.config.serves(&claim.spec.node.node_class_ref)
    };
    for node in &snapshot.nodes {
        if node.claim.as_ref().and_then(|name| step.inventory.claim(name)).is_some_and(is_billed) {
            let pool = pools.entry(node.pool.clone().unwrap_or_default()).or_default();
            let capacity_type = node.labels.get(keys::CAPACITY_TYPE).cloned().unwrap_or_default();
            *pool.prices.entry(capacity_type).or_default() += node.price;
            pool.unpriced_nodes += usize::from(node.price <= 0.0);
        }
    }
    pools
}
