//! Backs off after a move has gone wrong, so that a fault is not repeated across the fleet, or on one node for ever.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tenon_api::{BackOff, NodePool, PoolNotes, keys};
use tenon_inventory::{Inventory, PodRecord};
use tenon_model::{BudgetRemaining, DisruptionInput, DisruptionReason, Plan, Text};

use super::{Disruptions, Summary, report, review::block_until, underway::Underway};
use crate::{
    Fact,
    agenda::Job,
    outbox::back_off,
    step::{Step, name_of},
};

const FIRST: SignedDuration = SignedDuration::from_mins(1);
const LONGEST: SignedDuration = SignedDuration::from_hours(1);
/// A node waits this many times as long as its pool, so that other nodes get a turn.
const NODE_FACTOR: i32 = 2;
/// A failure after this long without one counts as the first.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(24);
/// A pod that a consolidation has left without room is planned for within this long of its node's end.
const PROBATION: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default)]
pub struct BackOffs {
    by_pool: BTreeMap<(Text, DisruptionReason), BackOff>,
    by_node: BTreeMap<Text, BackOff>,
    /// The pools whose notes have been read.
    restored: BTreeSet<Text>,
    /// By the move's ID.
    probations: BTreeMap<u64, Probation>,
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

/// Failures during a back-off, such as those of one batch of moves, count once. Returns whether this one counted.
fn lengthen(entry: &mut BackOff, factor: i32, why: &'static str, now: Timestamp) -> bool {
    let counts = entry.until <= now;
    if counts {
        entry.failures = entry.failures.saturating_add(1);
        (entry.until, entry.why) = (now + back_off(entry.failures, FIRST, LONGEST) * factor, Text::new_static(why));
    }
    counts
}

pub fn fail(step: &mut Step, summary: &Summary, why: &'static str) {
    step.memory.disruption.reviews.outdate(&mut step.memory.agenda);
    for node in &summary.nodes {
        fail_node(step, node, why);
    }
    for pool in &summary.pools {
        let entry = step.memory.disruption.back_offs.by_pool.entry((pool.clone(), summary.cause)).or_default();
        if lengthen(entry, 1, why, step.now) {
            step.memory.agenda.wake(Job::Pool(pool.clone()));
            let (pool, cause, until) = (pool.clone(), summary.cause, entry.until);
            step.memory.outbox.report(Fact::BackedOff { pool, cause, until, why });
        }
    }
}

pub fn fail_node(step: &mut Step, node: &Text, why: &'static str) {
    let Some(pool) = pool_of(step.inventory, node) else { return };
    let entry = step.memory.disruption.back_offs.by_node.entry(node.clone()).or_default();
    if lengthen(entry, NODE_FACTOR, why, step.now) {
        let until = entry.until;
        step.memory.agenda.wake(Job::Pool(pool.into()));
        report::tell(step, node, "DisruptionBackOff", || format!("No new move until {until:.0}, because {why}"));
    }
}

/// `None` for a node that is gone or going.
fn pool_of<'a>(inventory: &'a Inventory, node: &str) -> Option<&'a str> {
    inventory.node(node).filter(|node| node.metadata.deletion_timestamp.is_none())?.label(keys::NODE_POOL)
}

/// A success beside a failure in the same batch ends no back-off.
pub fn succeed(step: &mut Step, summary: &Summary) {
    let by_pool = &mut step.memory.disruption.back_offs.by_pool;
    for pool in &summary.pools {
        let key = (pool.clone(), summary.cause);
        if by_pool.get(&key).is_some_and(|entry| entry.until <= step.now) {
            by_pool.remove(&key);
            step.memory.agenda.wake(Job::Pool(pool.clone()));
        }
    }
}

/// For a pool that has been edited, or whose NodeClass has: that may be the fix. Its failures still count.
pub fn end_back_offs(step: &mut Step, pool: &str) {
    let Disruptions { back_offs, reviews, .. } = &mut step.memory.disruption;
    let of_pool = back_offs.by_pool.iter_mut().filter(|((name, _), _)| name == pool).map(|(_, entry)| entry);
    let of_nodes = back_offs.by_node.iter_mut().filter(|(node, _)| pool_of(step.inventory, node) == Some(pool));
    for entry in of_pool.chain(of_nodes.map(|(_, entry)| entry)).filter(|entry| entry.until > step.now) {
        entry.until = step.now;
        reviews.outdate(&mut step.memory.agenda);
    }
}

/// The pool's back-offs as its notes hold them: by reason, and by node.
pub fn back_offs_of(step: &Step, pool: &str) -> (BTreeMap<Text, BackOff>, BTreeMap<Text, BackOff>) {
    let BackOffs { by_pool, by_node, .. } = &step.memory.disruption.back_offs;
    let of_pool = by_pool.iter().filter(|((name, _), _)| name == pool);
    let of_nodes = by_node.iter().filter(|(node, _)| pool_of(step.inventory, node) == Some(pool));
    (
        of_pool.map(|((_, cause), entry)| (Text::new_static(cause.as_str()), entry.clone())).collect(),
        of_nodes.map(|(node, entry)| (node.clone(), entry.clone())).collect(),
    )
}

/// Takes over an earlier process's back-offs, the first time that a pool is reconciled.
pub fn restore_back_offs(step: &mut Step, pool: &NodePool) {
    let state = &mut step.memory.disruption.back_offs;
    if !state.restored.insert(name_of(pool).into()) {
        return;
    }
    let bounded = |entry: BackOff| BackOff { until: entry.until.min(step.now + LONGEST * NODE_FACTOR), ..entry };
    let PoolNotes { mut back_offs, node_back_offs, .. } = PoolNotes::of(pool);
    for cause in DisruptionReason::ALL {
        if let Some(entry) = back_offs.remove(cause.as_str()) {
            state.by_pool.insert((name_of(pool).into(), cause), bounded(entry));
        }
    }
    state.by_node.extend(node_back_offs.into_iter().map(|(node, entry)| (node, bounded(entry))));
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

/// Forgets old failures, and the pools and claims that are gone.
pub fn tidy(step: &mut Step) {
    let state = &mut step.memory.disruption;
    let is_recent = |entry: &BackOff| step.now.duration_since(entry.until) < REMEMBERED;
    state.back_offs.by_pool.retain(|(pool, _), entry| step.inventory.pool(pool).is_some() && is_recent(entry));
    state.back_offs.by_node.retain(|node, entry| step.inventory.node(node).is_some() && is_recent(entry));
    state.back_offs.restored.retain(|pool| step.inventory.pool(pool).is_some());
    state.outgoing.retain(|claim| step.inventory.claim(claim).is_some());
}

pub fn restrict(step: &Step, review: &mut DisruptionInput) {
    let state = &step.memory.disruption;
    for (node, BackOff { until, .. }) in &state.back_offs.by_node {
        let Some(standing) = review.nodes.get_mut(node) else { continue };
        // The node that drifted first goes first, so one that cannot be replaced must go to the back.
        if let Some(drift) = &mut standing.drift {
            drift.since = drift.since.max(step.now.min(*until));
        }
        // Nothing is bought or evicted for an empty node.
        if *until > step.now && step.inventory.pods_on(node).any(PodRecord::is_reschedulable) {
            block_until(standing, Some(*until));
        }
    }
    for ((pool, cause), BackOff { until, why, .. }) in &state.back_offs.by_pool {
        let Some(rules) = review.pools.get_mut(pool) else { continue };
        let is_alike = |other: &Underway| other.cause() == *cause && other.summary.pools.contains(pool);
        let (nodes, until) = match cause {
            _ if *until > step.now => (0, Some(*until)),
            // One node shows whether the fault is mended.
            DisruptionReason::Drifted => (u32::from(!state.moves.iter().any(is_alike)), None),
            _ => continue,
        };
        let allowance = &mut rules.budgets[*cause as usize];
        if nodes < allowance.nodes {
            *allowance = BudgetRemaining::backing_off(nodes, why, until);
        }
    }
}
