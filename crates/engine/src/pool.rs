//! A NodePool's hash annotations and status.

use std::collections::{BTreeMap, VecDeque};

use jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::{Value, json};
use tenon_api::{Condition, ConditionStatus, Conditions, HASH_VERSION, NodeClaim, NodePool, ResourceList, keys};
use tenon_inventory::{Inventory, Kind, Observations, Refusals};
use tenon_model::{Resources, Text};

use crate::{
    ObjectRef,
    agenda::Job,
    disruption, lifecycle, node_class, notes, observed,
    provision::refusals,
    step::{Step, Subject, condition_of, label_of, name_of},
};

/// A pool's totals follow its nodes this much later, so that a scale-out costs few writes.
pub const STATUS_DELAY: SignedDuration = SignedDuration::from_secs(2);

/// How the latest launches of one generation of a pool and its NodeClass ended, by the claim's UID: `None`, or
/// why it timed out.
#[derive(Default)]
pub struct Registrations(VecDeque<(Text, Option<String>)>);

pub fn record_registration(step: &mut Step, claim: &NodeClaim, failure: Option<&str>) {
    const REMEMBERED: usize = 4;
    let pool = label_of(claim, keys::NODE_POOL);
    if step.inventory.pool(&pool).is_some() {
        let outcomes = &mut step.memory.registrations.entry(pool.clone()).or_default().0;
        // The write that goes with an outcome may be repeated, but the claim counts once.
        outcomes.retain(|(uid, _)| *uid != claim.uid_text());
        outcomes.push_front((claim.uid_text(), failure.map(str::to_owned)));
        outcomes.truncate(REMEMBERED);
        step.memory.agenda.wake_at(Job::Pool(pool), step.now + STATUS_DELAY);
    }
}

pub fn step(step: &mut Step, name: &Text) {
    lifecycle::follow_pool(step, name);
    let Some(pool) = step.inventory.pool(name) else {
        step.memory.registrations.remove(name);
        step.memory.observed.remove(name);
        step.memory.notes.forget_pool(name);
        return;
    };
    disruption::restore_back_offs(step, pool);
    let target = ObjectRef::cluster_wide(Kind::NodePool, name);
    if step.config.serves(&pool.spec.template.spec.node_class_ref)
        && step.can_send(&target)
        && !stamp(step, pool, &target)
        && !notes::publish(step, pool, &target)
        && !store_findings(step, pool, &target)
    {
        write_status(step, pool, target);
    }
}

/// Stores what nodes have shown and which pods they have refused. Returns whether it wrote to the pool.
fn store_findings(step: &mut Step, pool: &NodePool, target: &ObjectRef) -> bool {
    let wanted = [
        (Observations::ANNOTATION, observed::of_pool(step, pool).to_annotation()),
        (Refusals::ANNOTATION, refusals::annotation(step, pool)),
    ];
    let changed: BTreeMap<_, _> =
        wanted.into_iter().filter(|(key, value)| pool.annotations().get(*key) != value.as_ref()).collect();
    if !changed.is_empty() {
        step.patch(target.clone(), json!({"metadata": {"annotations": changed}}), None);
    }
    !changed.is_empty()
}

pub fn claims_of<'a>(inventory: &'a Inventory, pool: &'a NodePool) -> impl Iterator<Item = &'a NodeClaim> {
    inventory
        .claims()
        .map(|claim| &**claim)
        .filter(|claim| claim.labels().get(keys::NODE_POOL).is_some_and(|name| name == name_of(pool)))
}

fn is_on_our_hash_version(object: &impl ResourceExt) -> bool {
    object.annotations().get(keys::NODE_POOL_HASH_VERSION).is_some_and(|version| version == HASH_VERSION)
}

/// Returns whether it wrote to the pool. Hashes of different versions cannot be compared, so the pool's claims move
/// to this version first: all as up to date, except those already known to have drifted.
fn stamp(step: &mut Step, pool: &NodePool, target: &ObjectRef) -> bool {
    let hash = pool.hash();
    let stamp =
        json!({"metadata": {"annotations": {keys::NODE_POOL_HASH: hash, keys::NODE_POOL_HASH_VERSION: HASH_VERSION}}});
    let behind = |claim: &&NodeClaim| !is_on_our_hash_version(pool) && !is_on_our_hash_version(*claim);
    let behind: Vec<_> = claims_of(step.inventory, pool).filter(behind).collect();
    for claim in &behind {
        let patch = match condition_of(claim, Condition::DRIFTED) {
            Some(_) => json!({"metadata": {"annotations": {keys::NODE_POOL_HASH_VERSION: HASH_VERSION}}}),
            None => stamp.clone(),
        };
        step.patch(claim.target(), patch, None);
    }
    let stamped = is_on_our_hash_version(pool) && pool.annotations().get(keys::NODE_POOL_HASH) == Some(&hash);
    let writes = behind.is_empty() && !stamped;
    if writes {
        step.patch(target.clone(), stamp, None);
    }
    writes
}

/// The summed capacity, and the number, of the pool's nodes that are not being removed.
pub fn usage(inventory: &Inventory, pool: &NodePool) -> Resources {
    let always = [keys::CPU, keys::MEMORY, keys::PODS, keys::EPHEMERAL_STORAGE, keys::NODES];
    let mut usage: Resources = always.map(|name| (name, 0)).into_iter().collect();
    for claim in claims_of(inventory, pool).filter(|claim| claim.metadata.deletion_timestamp.is_none()) {
        let Some(status) = claim.status.as_ref().filter(|status| status.provider_id.is_some()) else { continue };
        let mut capacity = status.capacity.to_model().unwrap_or_default();
        let reported = inventory.node_of(claim).map(|node| &node.capacity);
        for (name, amount) in reported.into_iter().flat_map(Resources::iter).filter(|(_, amount)| *amount > 0) {
            capacity.set(name.clone(), amount);
        }
        capacity.set(keys::NODES, 1);
        usage.add(&capacity);
    }
    usage
}

fn write_status(step: &mut Step, pool: &NodePool, target: ObjectRef) {
    let old = pool.status.clone().unwrap_or_default();
    let class_name = &pool.spec.template.spec.node_class_ref.name;
    let class = step.inventory.class(class_name);
    let class_generation = class.and_then(|class| class["metadata"]["generation"].as_i64());
    let same_class = old.node_class_observed_generation == class_generation;

    let mut conditions = old.conditions.clone();
    conditions.set(validation(step, pool));
    conditions.set(class_readiness(step, pool, class));
    update_registration_health(step, pool, same_class, &mut conditions);
    conditions.derive_ready(NodePool::READY_PARTS, pool.metadata.generation, step.now);

    let usage = usage(step.inventory, pool);
    let nodes = usage.get(keys::NODES);
    if conditions == old.conditions
        && same_class
        && old.nodes == nodes
        && old.resources.to_model().as_ref() == Ok(&usage)
    {
        return;
    }
    let mut resources = json!(ResourceList::from(&usage));
    for gone in old.resources.0.keys().filter(|name| usage.entry(name).is_none()) {
        resources[gone] = Value::Null;
    }
    let status = json!({
        "conditions": conditions,
        "resources": resources,
        "nodes": nodes,
        "nodeClassObservedGeneration": class_generation,
    });
    step.patch_status(target, json!({"status": status}), None);
}

fn condition(step: &Step, pool: &NodePool, type_: &str, status: ConditionStatus) -> Condition {
    Condition::new(type_, status, pool.metadata.generation, step.now)
}

fn validation(step: &Step, pool: &NodePool) -> Condition {
    let catalog = step.memory.catalogs.get(pool.spec.template.spec.node_class_ref.name.as_str());
    let catalog = catalog.and_then(|state| state.catalog.as_ref());
    match pool.validate().and_then(|()| catalog.map_or(Ok(()), |catalog| pool.validate_provider_keys(catalog))) {
        Ok(()) => condition(step, pool, Condition::VALIDATION_SUCCEEDED, ConditionStatus::True),
        Err(invalid) => condition(step, pool, Condition::VALIDATION_SUCCEEDED, ConditionStatus::False)
            .because("NodePoolValidationFailed", &invalid.to_string()),
    }
}

fn class_readiness(step: &Step, pool: &NodePool, class: Option<&Value>) -> Condition {
    let reference = &pool.spec.template.spec.node_class_ref;
    match node_class::readiness(&reference.kind, &reference.name, class) {
        Ok(_) => condition(step, pool, Condition::NODE_CLASS_READY, ConditionStatus::True),
        Err(unready) => condition(step, pool, Condition::NODE_CLASS_READY, ConditionStatus::False)
            .because(unready.reason, &unready.message),
    }
}

fn update_registration_health(step: &mut Step, pool: &NodePool, same_class: bool, conditions: &mut Conditions) {
    const HEALTHY: &str = Condition::NODE_REGISTRATION_HEALTHY;
    let known = conditions.get(HEALTHY);
    if !same_class || known.is_none_or(|known| known.observed_generation != pool.metadata.generation) {
        step.memory.registrations.remove(name_of(pool));
        notes::clear_stall(step, name_of(pool));
        disruption::end_back_offs(step, name_of(pool));
        if pool.spec.replicas.is_none() {
            refusals::end_back_offs(step);
        }
        let unknown = condition(step, pool, HEALTHY, ConditionStatus::Unknown);
        conditions.set(unknown.because("AwaitingReconciliation", "no node has registered since the last change"));
    } else if let Some(Registrations(outcomes)) = step.memory.registrations.get(name_of(pool)) {
        let failures: Vec<_> = outcomes.iter().filter_map(|(_, failure)| failure.as_ref()).collect();
        if let [latest, _, ..] = failures[..] {
            let unhealthy = condition(step, pool, HEALTHY, ConditionStatus::False);
            conditions.set(unhealthy.because(latest, "recent NodeClaims timed out; see the NodeClass and the log"));
        } else if matches!(outcomes.front(), Some((_, None))) {
            conditions.set(condition(step, pool, HEALTHY, ConditionStatus::True));
        }
    }
}
