//! Keeps a claim's conditions Drifted and Consolidatable true.

use std::{collections::BTreeMap, sync::Arc};

use jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::json;
use tenon_api::{Condition, ConditionStatus, NodeClaim, NodePool, keys};
use tenon_inventory::{Kind, consolidatable_at, disruption_problems, recorded_verdict};
use tenon_model::Text;

use crate::{
    Fact, ObjectRef,
    agenda::Job,
    node_class,
    pool::claims_of,
    step::{Step, Subject, has_reached, label_of, name_of},
};

/// An Event is kept for an hour, and a pool's bad setting must stay in sight.
const REMINDER: SignedDuration = SignedDuration::from_mins(10);

/// Each pool as its claims were last judged by it.
pub type JudgedPools = BTreeMap<Text, Arc<NodePool>>;

/// For a launched claim that is not being removed.
pub fn step(step: &mut Step, claim: &NodeClaim) {
    // A move has writes of its own to make, and the reason for it should stay on show.
    let Some(status) = claim.status.as_ref().filter(|_| !has_reached(claim, Condition::DISRUPTION_REASON)) else {
        return;
    };
    let mut conditions = status.conditions.clone();
    let wanted = [(Condition::DRIFTED, drifted(step, claim)), (Condition::CONSOLIDATABLE, consolidatable(step, claim))];
    for (type_, condition) in wanted {
        match condition {
            Some(condition) => conditions.set(condition),
            None => conditions.remove(type_),
        };
    }
    if conditions != status.conditions {
        step.patch_status(claim.target(), json!({"status": {"conditions": conditions}}), None);
    }
}

fn drifted(step: &mut Step, claim: &NodeClaim) -> Option<Condition> {
    let catalog = node_class::catalog_of(step, claim);
    let answer = step.memory.calls.get(name_of(claim)).and_then(|calls| calls.verdict.as_ref());
    let verdict = answer.map_or_else(|| recorded_verdict(claim), Option::as_deref);
    let drift = step.inventory.drift(claim, catalog, verdict, step.now).filter(|drift| step.has_come(drift.since))?;
    Some(
        step.condition(claim, Condition::DRIFTED, ConditionStatus::True)
            .because(drift.reason.as_str(), &drift.detail.to_string()),
    )
}

fn consolidatable(step: &mut Step, claim: &NodeClaim) -> Option<Condition> {
    let time = consolidatable_at(claim, step.inventory.pool(&label_of(claim, keys::NODE_POOL))?)?;
    step.has_come(time).then(|| step.condition(claim, Condition::CONSOLIDATABLE, ConditionStatus::True))
}

/// A pool's status and Tenon's notes on it change often, and concern no claim.
fn judges_alike(old: &NodePool, new: &NodePool) -> bool {
    let counts = |(key, _): &(&String, &String)| key.starts_with("tenon.sh/") || *key == keys::NODE_POOL_HASH_VERSION;
    old.spec == new.spec && old.annotations().iter().filter(counts).eq(new.annotations().iter().filter(counts))
}

/// Has the pool's claims judged again if it has changed, and reports its bad settings.
pub fn follow_pool(step: &mut Step, name: &Text) {
    let pool = step.inventory.pool(name).filter(|pool| step.config.serves(&pool.spec.template.spec.node_class_ref));
    let Some(pool) = pool else { return drop(step.memory.judged_pools.remove(name)) };
    let has_changed =
        step.memory.judged_pools.insert(name.clone(), pool.clone()).is_none_or(|it| !judges_alike(&it, pool));
    for claim in claims_of(step.inventory, pool).take_while(|_| has_changed) {
        step.memory.agenda.wake(Job::Claim(name_of(claim).into()));
    }
    for problem in disruption_problems(pool) {
        let about = ObjectRef::cluster_wide(Kind::NodePool, name);
        let message = format!("{}: {}. Until then, its nodes are not disrupted", problem.field, problem.problem);
        if has_changed {
            step.memory.outbox.report(Fact::Problem { about, message: message.clone() });
        }
        step.warn(&**pool, "InvalidDisruptionSetting", || message);
        step.has_come(step.now + REMINDER);
    }
}
