//! Rests a pool after a move has gone wrong, so that a fault is not repeated across the fleet.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::PodRecord;
use tenon_model::{Allowance, Cause, Plan, Review, Text};

use super::{Summary, underway::Underway};
use crate::{Fact, outbox::back_off, step::Step};

const FIRST: SignedDuration = SignedDuration::from_mins(1);
const LONGEST: SignedDuration = SignedDuration::from_hours(1);
/// A pod that a consolidation has left without room is planned for within this long of its node's end.
const PROBATION: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default)]
pub struct BackOffs {
    by_pool: BTreeMap<(Text, Cause), BackOff>,
    /// When a move of each node last failed.
    by_node: BTreeMap<Text, Timestamp>,
    /// By the move's ID.
    probations: BTreeMap<u64, Probation>,
}

#[derive(Default)]
struct BackOff {
    failures: u32,
    until: Timestamp,
    why: &'static str,
}

/// A consolidation that may yet make provisioning buy a node.
struct Probation {
    summary: Summary,
    claims: Vec<Text>,
    /// The evicted pods' namespaces and owners.
    owners: BTreeSet<(Text, Text)>,
    began: Timestamp,
    ends: Option<Timestamp>,
}

fn owner_of(pod: &PodRecord) -> Option<(Text, Text)> {
    Some((pod.name.namespace.clone(), pod.owner()?.name.clone()))
}

impl Probation {
    fn has_displaced(&self, pod: &PodRecord) -> bool {
        let is_new = pod.creation_timestamp.is_some_and(|time| time.as_second() >= self.began.as_second());
        match &pod.node {
            Some(node) => self.summary.nodes.contains(node),
            None => is_new && owner_of(pod).is_some_and(|owner| self.owners.contains(&owner)),
        }
    }
}

/// The moves of one batch that fail together count once.
pub fn fail(step: &mut Step, summary: &Summary, why: &'static str) {
    step.memory.disruption.reviews.outdate(&mut step.memory.agenda);
    step.memory.disruption.back_offs.by_node.extend(summary.nodes.iter().map(|node| (node.clone(), step.now)));
    for pool in &summary.pools {
        let entry = step.memory.disruption.back_offs.by_pool.entry((pool.clone(), summary.cause)).or_default();
        if entry.until <= step.now {
            entry.failures += 1;
            (entry.until, entry.why) = (step.now + back_off(entry.failures, FIRST, LONGEST), why);
            let (pool, cause, until) = (pool.clone(), summary.cause, entry.until);
            step.memory.outbox.report(Fact::BackedOff { pool, cause, until, why });
        }
    }
}

/// A success beside a failure in the same batch ends no rest.
pub fn succeed(step: &mut Step, summary: &Summary) {
    step.memory.disruption.back_offs.by_pool.retain(|(pool, cause), entry| {
        *cause != summary.cause || !summary.pools.contains(pool) || entry.until > step.now
    });
}

/// Before a consolidation's first eviction.
pub fn begin_probation(step: &mut Step, underway: &Underway) {
    let pods = underway.sources.iter().flat_map(|source| step.inventory.pods_on(&source.node));
    let probation = Probation {
        summary: underway.summary.clone(),
        claims: underway.sources.iter().map(|source| source.claim.clone()).collect(),
        owners: pods.filter(|pod| pod.is_reschedulable()).filter_map(owner_of).collect(),
        began: step.now,
        ends: None,
    };
    step.memory.disruption.back_offs.probations.insert(underway.id, probation);
}

pub fn cancel_probation(step: &mut Step, underway: &Underway) {
    step.memory.disruption.back_offs.probations.remove(&underway.id);
}

/// Ends the probations that have run their time. Returns when the next one will have.
pub fn judge_probations(step: &mut Step) -> Option<Timestamp> {
    let (state, now) = (&mut step.memory.disruption, step.now);
    let is_going = |claim: &Text| state.marked.contains_key(claim) || state.draining.contains_key(claim);
    for probation in state.back_offs.probations.values_mut().filter(|each| !each.claims.iter().any(is_going)) {
        probation.ends.get_or_insert(now + PROBATION);
    }
    let passed = state.back_offs.probations.extract_if(.., |_, each| each.ends.is_some_and(|time| time <= now));
    for (_, probation) in passed.collect::<Vec<_>>() {
        succeed(step, &probation.summary);
    }
    step.memory.disruption.back_offs.probations.values().filter_map(|each| each.ends).min()
}

/// Looks for displaced pods among those that a provisioning plan buys nodes for.
pub fn note_purchases(step: &mut Step, plan: &Plan) {
    let pods = || plan.launch.iter().flat_map(|launch| &launch.pods).filter_map(|pod| step.inventory.pod(pod));
    let probations = &mut step.memory.disruption.back_offs.probations;
    let failed: Vec<_> = probations.extract_if(.., |_, each| pods().any(|pod| each.has_displaced(pod))).collect();
    for (_, probation) in failed {
        fail(step, &probation.summary, "its evicted pods needed a new node");
    }
}

/// Forgets pools and claims that are gone.
pub fn tidy(step: &mut Step) {
    let state = &mut step.memory.disruption;
    state.back_offs.by_pool.retain(|(pool, _), _| step.inventory.pool(pool).is_some());
    state.back_offs.by_node.retain(|node, _| step.inventory.node(node).is_some());
    state.outgoing.retain(|claim| step.inventory.claim(claim).is_some());
}

pub fn restrict(step: &Step, review: &mut Review) {
    let state = &step.memory.disruption;
    // The node that drifted first goes first, so one that cannot be replaced must go to the back.
    for (node, failed) in &state.back_offs.by_node {
        if let Some(drift) = review.nodes.get_mut(node).and_then(|standing| standing.drift.as_mut()) {
            drift.since = drift.since.max(*failed);
        }
    }
    for ((pool, cause), BackOff { until, why, .. }) in &state.back_offs.by_pool {
        let Some(rules) = review.pools.get_mut(pool) else { continue };
        let is_alike = |other: &Underway| other.cause() == *cause && other.summary.pools.contains(pool);
        let (nodes, until) = match cause {
            _ if *until > step.now => (0, Some(*until)),
            // One node shows whether the fault is mended.
            Cause::Drifted => (u32::from(!state.moves.iter().any(is_alike)), None),
            _ => continue,
        };
        let allowance = &mut rules.allowances[*cause as usize];
        if nodes < allowance.nodes {
            *allowance = Allowance { nodes, source: format!("a back-off after a move failed: {why}").into(), until };
        }
    }
}
