//! Rests a pool after a move has gone wrong, so that a fault is not repeated across the fleet.

use std::collections::BTreeMap;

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
    /// How many pods of each owner it evicts.
    evicted: BTreeMap<Owner, usize>,
    began: Timestamp,
    ends: Option<Timestamp>,
}

/// A namespace and a name.
type Owner = (Text, Text);

fn owner_of(pod: &PodRecord) -> Option<Owner> {
    Some((pod.name.namespace.clone(), pod.owner()?.name.clone()))
}

fn count_by_owner<'a>(pods: impl Iterator<Item = &'a PodRecord>) -> BTreeMap<Owner, usize> {
    let mut counts = BTreeMap::new();
    pods.filter_map(owner_of).for_each(|owner| *counts.entry(owner).or_default() += 1);
    counts
}

fn is_newer(pod: &PodRecord, than: Timestamp) -> bool {
    pod.creation_timestamp.is_some_and(|time| time.as_second() >= than.as_second())
}

impl Probation {
    fn has_displaced(&self, pod: &PodRecord, has_grown: impl Fn(&Owner) -> bool) -> bool {
        let is_evicted = |owner: Owner| self.evicted.contains_key(&owner) && !has_grown(&owner);
        match &pod.node {
            Some(node) => self.summary.nodes.contains(node),
            None => is_newer(pod, self.began) && owner_of(pod).is_some_and(is_evicted),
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
        evicted: count_by_owner(pods.filter(|pod| pod.is_reschedulable())),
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
    let Some(began) = probations.values().map(|each| each.began).min().filter(|_| !plan.launch.is_empty()) else {
        return;
    };
    // A workload with more new pods than were evicted has grown, which is no move's fault.
    let mut surplus = count_by_owner(step.inventory.pods().filter(|pod| is_newer(pod, began)));
    for (owner, evicted) in probations.values().flat_map(|each| &each.evicted) {
        surplus.entry(owner.clone()).and_modify(|pods| *pods = pods.saturating_sub(*evicted));
    }
    let has_grown = |owner: &Owner| surplus.get(owner).is_some_and(|pods| *pods > 0);
    let is_to_blame = |each: &Probation| pods().any(|pod| each.has_displaced(pod, has_grown));
    let failed: Vec<_> = probations.extract_if(.., |_, each| is_to_blame(each)).collect();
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
