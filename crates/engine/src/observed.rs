//! Stores on each pool how its nodes differ from the catalog.

use tenon_api::{NodeClaim, NodePool, keys};
use tenon_inventory::Observations;

use crate::{
    agenda::Job,
    node_class,
    step::{Step, label_of, name_of},
};

/// Runs with every reconcile of a claim, because a node that is too small may be gone within moments.
pub fn record(step: &mut Step, claim: &NodeClaim) {
    let Some(pool) = step.inventory.pool(&label_of(claim, keys::NODE_POOL)) else { return };
    let (catalog, now) = (node_class::catalog_of(step, claim), step.now);
    if let Some((instance_type, observed)) = catalog.and_then(|catalog| step.inventory.observe(claim, catalog, now))
        && of_pool(step, pool).record(claim, instance_type, observed, now)
    {
        step.memory.agenda.wake(Job::Pool(name_of(&**pool).into()));
    }
}

pub fn of_pool<'a>(step: &'a mut Step, pool: &NodePool) -> &'a mut Observations {
    let known = step.memory.observed.entry(name_of(pool).into()).or_insert_with(|| Observations::of(pool, step.now));
    known.drop_outdated(pool, step.now);
    known
}
