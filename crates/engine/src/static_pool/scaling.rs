//! Creates and deletes claims until a pool has `replicas` of them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use rand_chacha::ChaCha8Rng;
use tenon_api::{Condition, NodeClaim, NodePool, keys};
use tenon_inventory::{Inventory, NodeRecord};
use tenon_model::Text;

use super::{claim_for, order};
use crate::{
    lifecycle::provider_id,
    outbox::back_off,
    pool::claims_of,
    provision::{Requested, unused_name},
    step::{Step, has_reached, name_of},
};

/// The most claims of one pool that await an instance at once.
const BATCH: usize = 50;
const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(5);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(5);
/// The API server gives up on a write after 34 s, so by then a dead process's creates have landed or never will.
const INHERITED_WRITES: SignedDuration = SignedDuration::from_secs(35);

#[derive(Default)]
pub struct StaticPools {
    started_at: Option<Timestamp>,
    pools: BTreeMap<Text, Progress>,
}

#[derive(Default)]
struct Progress {
    generation: Option<i64>,
    /// Our claims that have yet to register, and whether the API server has shown each.
    launching: BTreeMap<Text, bool>,
    /// Names whose creates were never confirmed. They are used first, so one that did land is not doubled.
    doubtful: BTreeSet<Text>,
    /// Chosen to go. They count as gone before a watch shows it, or others would be chosen too.
    removing: BTreeSet<Text>,
    failures: u32,
    paused_until: Timestamp,
}

/// Returns the claims to add to the inventory.
pub fn step(step: &mut Step, random: &mut ChaCha8Rng) -> Vec<NodeClaim> {
    let started_at = *step.memory.static_pools.started_at.get_or_insert(step.now);
    let (mut earlier, mut created) = (std::mem::take(&mut step.memory.static_pools.pools), Vec::new());
    for pool in step.inventory.pools().filter(|pool| step.config.serves(&pool.spec.template.spec.node_class_ref)) {
        let Some(replicas) = pool.spec.replicas.and_then(|replicas| usize::try_from(replicas).ok()) else { continue };
        if pool.metadata.deletion_timestamp.is_some() {
            continue;
        }
        let mut progress = earlier.remove(name_of(&**pool)).unwrap_or_default();
        progress.take_stock(step.inventory, pool, step.now);
        let claims: Vec<_> = claims_of(step.inventory, pool).collect();
        let stays = |claim: &&NodeClaim| !is_deleting(claim) && !progress.removing.contains(name_of(*claim));
        let staying: Vec<_> = claims.iter().copied().filter(stays).collect();
        progress.shrink(step, &staying, replicas);

        // A marked claim's replacement is its move's to create.
        let missing = replicas.saturating_sub(staying.len());
        let room = node_limit(pool).saturating_sub(claims.len());
        let is_inherited = pool.metadata.creation_timestamp.as_ref().is_none_or(|created| created.0 < started_at);
        let may_overshoot = is_inherited && room < 2 * missing.min(BATCH);
        if missing.min(room) > 0
            && is_ready(pool)
            && step.has_come(progress.paused_until)
            && (!may_overshoot || step.has_come(started_at + INHERITED_WRITES))
        {
            let unlaunched = staying.iter().filter(|claim| provider_id(claim).is_none()).count();
            let batch = if progress.failures == 0 { BATCH } else { 1 };
            for _ in 0..missing.min(room).min(batch.saturating_sub(unlaunched)) {
                let name = progress.doubtful.pop_first().unwrap_or_else(|| unused_name(step, name_of(&**pool), random));
                created.push(claim_for(pool, &name));
                step.memory.requested.insert(name.clone(), Requested::new(step.now));
                progress.launching.insert(name, false);
            }
        }
        step.memory.static_pools.pools.insert(name_of(&**pool).into(), progress);
    }
    created
}

impl Progress {
    fn take_stock(&mut self, inventory: &Inventory, pool: &NodePool, now: Timestamp) {
        let (mut failed, mut succeeded) = (false, false);
        self.launching.retain(|name, stored| {
            let claim = inventory.claim(name);
            *stored |= claim.is_some_and(|claim| claim.metadata.uid.is_some());
            let registered = claim.is_some_and(|claim| has_reached(claim, Condition::REGISTERED));
            let lost = !registered && claim.is_none_or(|claim| is_deleting(claim));
            self.doubtful.extend((lost && !*stored).then(|| name.clone()));
            failed |= lost && !self.removing.contains(name);
            succeeded |= registered;
            !registered && !lost
        });
        self.doubtful.retain(|name| inventory.claim(name).is_none());
        self.removing.retain(|name| inventory.claim(name).is_some_and(|claim| !is_deleting(claim)));
        // An edit may have mended what failed.
        if std::mem::replace(&mut self.generation, pool.metadata.generation) != pool.metadata.generation || succeeded {
            (self.failures, self.paused_until) = (0, now);
        }
        if failed && self.paused_until <= now {
            self.failures += 1;
            self.paused_until = now + back_off(self.failures, FIRST_PAUSE, LONGEST_PAUSE);
        }
    }

    fn shrink(&mut self, step: &mut Step, staying: &[&NodeClaim], replicas: usize) {
        let active: Vec<_> = staying.iter().copied().filter(|claim| !is_marked(step, claim)).collect();
        if active.len() > replicas {
            let surplus = order::cheapest_first(step.inventory, &active, step.now).into_iter();
            self.removing.extend(surplus.take(active.len() - replicas).map(|claim| name_of(claim).into()));
        }
        let chosen = self.removing.iter().filter_map(|name| step.inventory.claim(name));
        for claim in chosen.filter(|claim| claim.metadata.uid.is_some()) {
            step.inform(&**claim, "ScaledDown", || "Its NodePool has more claims than replicas".to_owned());
            step.delete(&**claim, None);
        }
    }
}

fn is_deleting(claim: &NodeClaim) -> bool {
    claim.metadata.deletion_timestamp.is_some()
}

fn is_marked(step: &Step, claim: &NodeClaim) -> bool {
    has_reached(claim, Condition::DISRUPTION_REASON)
        || step.inventory.node_of(claim).is_some_and(NodeRecord::is_leaving)
}

fn is_ready(pool: &NodePool) -> bool {
    pool.status.as_ref().is_some_and(|status| status.conditions.is_true(Condition::READY)) && pool.validate().is_ok()
}

fn node_limit(pool: &NodePool) -> usize {
    let limit = pool.spec.limits.to_model().map_or(Some(0), |limits| limits.entry(keys::NODES));
    limit.map_or(usize::MAX, |limit| usize::try_from(limit).unwrap_or(0))
}
