//! A move's new nodes, from their claims to their opening.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use kube::ResourceExt;
use rand_chacha::ChaCha8Rng;
use tenon_api::{Condition, NodeClaim};
use tenon_model::{Launch, Text};

use super::{
    course, report,
    underway::{Opening, Order, Stage, Underway, live_claim, node_of},
};
use crate::{
    agenda::Job,
    node_class, provision, static_pool, steering,
    step::{Step, has_reached, name_of},
};

/// kube-scheduler learns of a node's change by a watch of its own, which may be a little behind Tenon's.
pub const SCHEDULER_LAG: SignedDuration = SignedDuration::from_millis(100);
const LONGEST_OPENING: SignedDuration = SignedDuration::from_secs(10);

/// Returns the claims to add to the inventory.
pub fn order(step: &mut Step, underway: &mut Underway, random: &mut ChaCha8Rng) -> Vec<NodeClaim> {
    let (mut claims, mut names) = (Vec::new(), BTreeMap::new());
    for Order { pool, launch } in std::mem::take(&mut underway.orders) {
        let name = provision::request(step, name_of(&*pool), report::reason(underway.cause()), random);
        claims.push(match launch {
            Some(launch) => {
                names.insert(launch.name.clone(), name.clone());
                // After a restart, the pods stay where they are.
                provision::claim_for(&pool, &name, &Launch { pods: Vec::new(), ..launch })
            }
            None => static_pool::claim_for(&pool, &name),
        });
        if step.config.steering && !underway.is_renewal {
            step.memory.disruption.shut.insert(name.clone());
        }
        underway.replacements.push(name);
    }
    underway.rename(&names);
    claims
}

pub fn has_lost_one(step: &Step, underway: &Underway) -> bool {
    underway.replacements.iter().any(|claim| live_claim(step.inventory, claim).is_none())
}

pub fn are_initialized(step: &Step, underway: &Underway) -> bool {
    underway.replacements.iter().all(|claim| {
        live_claim(step.inventory, claim).is_some_and(|claim| has_reached(claim, Condition::INITIALIZED))
            && node_of(step.inventory, claim).is_some_and(|node| node.is_ready())
    })
}

pub fn have_their_daemons(step: &Step, underway: &Underway) -> bool {
    underway.replacement_nodes(step.inventory).all(|node| steering::daemons_are_bound(step, node))
}

pub fn name_by_nodes(step: &Step, underway: &mut Underway) {
    let pair = |claim: &Text| Some((claim.clone(), node_of(step.inventory, claim)?.name().clone()));
    let names = underway.replacements.iter().filter_map(pair).collect();
    underway.rename(&names);
}

pub fn are_launched(step: &Step, underway: &Underway) -> bool {
    let is_launched = |claim: &NodeClaim| has_reached(claim, Condition::LAUNCHED);
    underway.replacements.iter().all(|claim| live_claim(step.inventory, claim).is_some_and(is_launched))
}

/// A provider may launch any type that a claim allows. Where a price is unknown, the plan's figure stands.
pub fn save_nothing(step: &Step, underway: &Underway) -> bool {
    if underway.replacements.is_empty() {
        return false;
    }
    let catalogs = node_class::catalogs(step);
    let catalogs = if step.config.node_overlay { step.inventory.overlaid(&catalogs) } else { catalogs.into() };
    let price = |claim: &Text| {
        let claim = step.inventory.claim(claim)?;
        let labels = claim.labels().iter().map(|(key, value)| (key.into(), value.into())).collect();
        Some(catalogs.of_claim(claim)?.offering_of(&labels)?.1.price)
    };
    let going = underway.sources.iter().filter(|source| !source.is_left_out);
    let old: Option<f64> = going.map(|source| price(&source.claim)).sum();
    let new: Option<f64> = underway.replacements.iter().map(price).sum();
    old.zip(new).is_some_and(|(old, new)| new >= old)
}

/// Lifts the holds of those that are not open yet.
pub fn open(step: &mut Step, underway: &mut Underway, claims: Vec<Text>) {
    for claim in claims {
        if step.memory.disruption.shut.remove(&claim) {
            open_now(step, underway, claim);
        }
    }
}

fn open_now(step: &mut Step, underway: &mut Underway, claim: Text) {
    step.memory.steering.open_now(claim.clone());
    step.memory.agenda.wake(Job::Claim(claim.clone()));
    let opening = Opening { claims: Vec::new(), deadline: step.now + LONGEST_OPENING, seen_open: None };
    underway.opening.get_or_insert(opening).claims.push(claim);
}

/// A pending pod does not wait for its replacement's turn. The move may itself be waiting for that pod to be Ready.
pub fn open_for_pending_pods(step: &mut Step, underway: &mut Underway) {
    for claim in underway.replacements.clone() {
        if !has_pending_pods(step, &claim) || !step.memory.disruption.shut.remove(&claim) {
            continue;
        }
        if matches!(underway.stage, Stage::Launching | Stage::AwaitingDaemons) {
            // Steering opens it once it has booted, like any other new node.
            step.memory.agenda.wake(Job::Claim(claim));
        } else {
            open_now(step, underway, claim);
            course::ask_again(step, underway);
        }
    }
}

/// Provisioning has planned a pod on the claim that has no node now.
pub fn has_pending_pods(step: &Step, claim: &str) -> bool {
    step.memory.assignments.waiting(claim, step.inventory).next().is_some()
}

/// The order of evictions takes those that were left to steering to be open.
pub fn open_steered(step: &mut Step, underway: &mut Underway) {
    for claim in underway.replacements.clone() {
        let is_held = node_of(step.inventory, &claim).is_some_and(|node| node.is_held());
        if is_held && !step.memory.disruption.keeps_shut(&claim) {
            open_now(step, underway, claim);
        }
    }
}

pub fn open_all(step: &mut Step, underway: &mut Underway) {
    open(step, underway, underway.replacements.clone());
}

/// Whether kube-scheduler can be taken to know of every opening so far.
pub fn have_opened(step: &mut Step, underway: &mut Underway) -> bool {
    let Some(opening) = &mut underway.opening else { return true };
    let are_open = opening.claims.iter().filter_map(|claim| node_of(step.inventory, claim)).all(steering::is_open);
    opening.seen_open = are_open.then(|| opening.seen_open.unwrap_or(step.now));
    let done = step.has_come(opening.seen_open.map_or(opening.deadline, |time| time + SCHEDULER_LAG));
    underway.opening.take_if(|_| done).is_some()
}
