//! Carries out a plan. It makes no choice but the claims' names.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use kube::{Resource, ResourceExt, core::ObjectMeta};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use tenon_api::{ClaimResources, Effective, HASH_VERSION, NodeClaim, NodeClaimSpec, NodePool, keys};
use tenon_inventory::buffer_of;
use tenon_model::{Labels, Launch, ObjectName, Plan, Reason, Text, Unschedulable};

use super::assignments::{PLANNED_PODS, encode};
use crate::{
    Fact, Request, Write,
    agenda::Job,
    step::{Step, Subject, label_of, name_of},
};

/// A claim that cannot be created for this long is forgotten, and its pods are planned again.
const CREATE_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);

/// A claim that the API server has not yet shown. The inventory holds it meanwhile, so plans count it.
pub struct Requested {
    since: Timestamp,
    /// As metrics spell it.
    reason: &'static str,
}

impl Requested {
    pub fn new(since: Timestamp) -> Self {
        Self { since, reason: "provisioned" }
    }
}

/// Returns the claims to add to the inventory.
pub fn execute(step: &mut Step, plan: &Plan, random: &mut ChaCha8Rng) -> Vec<NodeClaim> {
    let inventory = step.inventory;
    let mut claims = Vec::new();
    for launch in &plan.launch {
        let pool = inventory.pool(&launch.claim.pool).filter(|pool| pool.metadata.deletion_timestamp.is_none());
        // A claim would carry the edited pool's hash with the old one's labels. Its pods are planned again instead.
        let Some(pool) = pool.filter(|pool| step.memory.batch.was_planned_with(pool)) else { continue };
        let name = request(step, name_of(&**pool), "provisioned", random);
        assign(step, &launch.pods, &name, "NodeClaim");
        claims.push(claim_for(pool, &name, launch));
    }
    step.memory.steering.expect_siblings(claims.iter().map(name_of));
    for placement in &plan.place {
        let by_node = || {
            inventory.node(&placement.node).and_then(|node| inventory.claim_with_provider_id(&node.spec.provider_id))
        };
        match inventory.claim(&placement.node).or_else(by_node) {
            Some(claim) => assign(step, &placement.pods, &name_of(&**claim).into(), "NodeClaim"),
            None => assign(step, &placement.pods, &placement.node, "Node"),
        }
    }
    let unplaced = || plan.unschedulable.iter().map(|each| &each.pod);
    step.memory.batch.unschedulable = unplaced().filter(|pod| buffer_of(pod).is_none()).count();
    step.memory.buffers.assign(unplaced(), None);
    for Unschedulable { pod, reason } in &plan.unschedulable {
        step.memory.assignments.forget(pod);
        if let Reason::EmptyPool { pool, .. } = &**reason {
            let message = || format!("{reason}. To fix it, {}.", reason.fix());
            inventory.pool(pool).inspect(|pool| step.warn(&***pool, "NoCompatibleInstanceTypes", message));
        }
        if let Some(pod) = inventory.pod(pod).filter(|pod| pod.node.is_none() && reason.code() != "OptedOut") {
            step.warn(pod, "FailedScheduling", || format!("{}: {reason}. To fix it, {}.", reason.code(), reason.fix()));
        }
    }
    claims
}

fn assign(step: &mut Step, pods: &[ObjectName], home: &Text, kind: &str) {
    step.memory.buffers.assign(pods, Some(home));
    for pod in pods.iter().filter_map(|name| step.inventory.pod(name)) {
        if step.memory.assignments.assign(&pod.name, home) {
            step.memory.disruption.reviews.nominate(home, step.now);
            step.memory.agenda.wake(Job::Claim(home.clone()));
            step.inform(pod, "Nominated", || format!("Planned for {kind} {home}"));
        }
    }
}

/// Names a claim that the caller adds to the inventory, whereupon it is created.
pub fn request(step: &mut Step, pool: &str, reason: &'static str, random: &mut ChaCha8Rng) -> Text {
    let name = unused_name(step, pool, random);
    step.memory.requested.insert(name.clone(), Requested { since: step.now, reason });
    name
}

/// The name is chosen before the first attempt, so that a repeated create is refused instead of doubled.
pub fn unused_name(step: &Step, pool: &str, random: &mut ChaCha8Rng) -> Text {
    // Kubernetes' own rules for a generated name: no vowels, and short enough for a label's value.
    const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    const LONGEST_STEM: usize = 57;
    let stem = pool.get(..LONGEST_STEM).unwrap_or(pool).trim_end_matches('.');
    loop {
        let suffix: String = (0..5).map(|_| char::from(LETTERS[random.random_range(0..LETTERS.len())])).collect();
        let name = Text::from(format!("{stem}-{suffix}"));
        if step.inventory.claim(&name).is_none() && !step.memory.requested.contains_key(&name) {
            return name;
        }
    }
}

pub fn claim_for(pool: &NodePool, name: &str, launch: &Launch) -> NodeClaim {
    let planned = &launch.claim;
    let mut claim = claim_from_template(pool, name, &planned.labels);
    let own = [
        (keys::MIN_VALUES_RELAXED, Some(planned.min_values_relaxed.to_string())),
        (keys::PRICE_OVERLAY_APPLIED, planned.price_overlaid.then(|| "true".to_owned())),
        (keys::CAPACITY_OVERLAY_APPLIED, planned.capacity_overlaid.then(|| "true".to_owned())),
        (PLANNED_PODS, Some(encode(launch.pods.iter().filter(|pod| buffer_of(pod).is_none())))),
    ];
    claim.annotations_mut().extend(own.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    claim.spec.node.requirements = planned.requirements.iter().map(|requirement| requirement.as_ref().into()).collect();
    claim.spec.resources.requests = (&planned.requests).into();
    claim
}

/// What every claim of the pool has, with these labels beside the template's.
pub fn claim_from_template(pool: &NodePool, name: &str, own_labels: &Labels) -> NodeClaim {
    let template = &pool.spec.template;
    let mut labels = template.metadata.labels.clone().unwrap_or_default();
    labels.extend(own_labels.iter().map(|(key, value)| (key.to_string(), value.to_string())));
    let mut annotations: BTreeMap<_, _> = template.metadata.annotations.clone().unwrap_or_default();
    annotations.insert(keys::NODE_POOL_HASH.to_owned(), pool.hash());
    annotations.insert(keys::NODE_POOL_HASH_VERSION.to_owned(), HASH_VERSION.to_owned());
    annotations.insert(Effective::ANNOTATION.to_owned(), Effective::default().with_template(template).to_annotation());
    let mut owners = Vec::from_iter(pool.owner_ref(&()));
    owners.iter_mut().for_each(|owner| owner.block_owner_deletion = Some(true));
    NodeClaim {
        metadata: ObjectMeta {
            name: Some(name.to_owned()),
            labels: Some(labels),
            annotations: Some(annotations),
            finalizers: Some(vec![keys::TERMINATION_FINALIZER.to_owned()]),
            owner_references: Some(owners),
            ..ObjectMeta::default()
        },
        spec: NodeClaimSpec { node: template.spec.clone(), resources: ClaimResources::default() },
        status: None,
    }
}

/// Asks for a requested claim. Returns `false` once it is time to give up.
pub fn create(step: &mut Step, name: &Text) -> bool {
    let (Some(claim), Some(&Requested { since, reason })) =
        (step.inventory.claim(name), step.memory.requested.get(name))
    else {
        return false;
    };
    let (target, expired) = (claim.target(), since + CREATE_TIMEOUT <= step.now);
    if !step.can_send(&target) {
        return true;
    }
    if !expired {
        let min_values_relaxed = claim.annotations().get(keys::MIN_VALUES_RELAXED).is_some_and(|value| value == "true");
        let fact = Fact::ClaimCreated {
            claim: name.clone(),
            pool: label_of(claim, keys::NODE_POOL),
            reason,
            min_values_relaxed,
        };
        step.send(target, Request::Api(Write::Create(json!(claim))), Some(fact));
    }
    !expired
}
