//! When to ask the planner for moves, and what it is told.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use tenon_api::{Condition, NodeClaim, NodePool, keys};
use tenon_inventory::{Inventory, Kind, NodeRecord, PodRecord};
use tenon_model::{Blocker, DisruptionInput, DisruptionReason, Move, NodeEligibility, Snapshot, Text};

use super::{
    assume_moved, assumption::assume_terminated, back_off, candidates, marks, removed_zones::RemovedZones, report,
    underway::live_claim,
};
use crate::{
    ObjectRef, Output,
    agenda::{Agenda, Job},
    in_place::rollout,
    provision,
    step::{Step, has_reached, label_of},
};

/// Karpenter's figures.
const INTERVAL: SignedDuration = SignedDuration::from_secs(10);
pub const LONGEST_REST: SignedDuration = SignedDuration::from_mins(5);
const SHORTEST_NOMINATION: SignedDuration = SignedDuration::from_secs(10);
/// Provisioning waits for a review, so the next one waits this many times as long as that took.
const REST_PER_WORK: i32 = 4;
/// Between two evictions, a snapshot would show a pod twice or not at all.
const LULL: SignedDuration = SignedDuration::from_secs(1);

#[derive(Default)]
pub struct Reviews {
    /// Something may have changed since the last snapshot.
    is_stale: bool,
    /// The same, for the last appraisal.
    pub(super) is_unappraised: bool,
    not_before: Timestamp,
    /// When the last review's answer may change by time alone.
    expires: Option<Timestamp>,
    pub(super) asked: Option<Question>,
    /// Moves that are asked about again at this time.
    pub(super) proposal: Option<(Timestamp, Vec<Move>)>,
    /// When a pod was last planned for each claim.
    nominated: BTreeMap<Text, Timestamp>,
    /// How many nodes the last review could remove, by cause.
    pub eligible: [usize; 3],
}

pub struct Question {
    at: Timestamp,
    pub pools: Vec<Arc<NodePool>>,
    pub is_validation: bool,
    /// The moves that it validates.
    pub proposed: Vec<(DisruptionReason, Vec<Text>)>,
    /// The nodes that it may find underutilized.
    pub examined: Vec<Text>,
    pub removed_zones: RemovedZones,
    /// The nodes that have gained a pod since the snapshot.
    pub grown: BTreeSet<Text>,
}

/// As much of an object as tells whether its next state calls for a review.
#[derive(PartialEq)]
pub enum Glance {
    Node(Box<NodeRecord>),
    Pool(Option<i64>),
    Unexamined,
}

impl Reviews {
    pub fn is_asking(&self) -> bool {
        self.asked.is_some()
    }

    pub fn glance(&self, inventory: &Inventory, ObjectRef { kind, name }: &ObjectRef) -> Glance {
        let without_heartbeat = |node: &NodeRecord| {
            let mut node = node.clone();
            node.metadata.resource_version = Text::default();
            Glance::Node(node.into())
        };
        let glance = match kind {
            Kind::Node if !self.is_stale => inventory.node(&name.name).map(without_heartbeat),
            Kind::NodePool => inventory.pool(&name.name).map(|pool| Glance::Pool(pool.metadata.generation)),
            _ => None,
        };
        glance.unwrap_or(Glance::Unexamined)
    }

    /// `inventory` holds the object's new state.
    pub fn compare(&mut self, before: Glance, inventory: &Inventory, target: &ObjectRef, agenda: &mut Agenda) {
        match (before, self.glance(inventory, target)) {
            (Glance::Pool(old), Glance::Pool(new)) if old != new => self.hurry(agenda, Timestamp::MIN),
            (Glance::Node(old), Glance::Node(new)) if old == new => {}
            _ => self.outdate(agenda),
        }
    }

    pub fn outdate(&mut self, agenda: &mut Agenda) {
        self.is_unappraised = true;
        if !std::mem::replace(&mut self.is_stale, true) {
            agenda.wake(Job::DisruptionInput);
        }
    }

    pub(super) fn hurry(&mut self, agenda: &mut Agenda, time: Timestamp) {
        self.is_unappraised = true;
        (self.is_stale, self.not_before) = (true, self.not_before.min(time));
        agenda.wake(Job::DisruptionInput);
    }

    pub fn nominate(&mut self, claim: &Text, now: Timestamp) {
        self.nominated.insert(claim.clone(), now);
    }

    pub(super) fn pod_arrived(&mut self, node: &Text) {
        self.asked.iter_mut().for_each(|question| question.grown.extend([node.clone()]));
    }

    pub(super) fn answered(&mut self, now: Timestamp) -> Option<Question> {
        let question = self.asked.take()?;
        if self.not_before > question.at {
            self.not_before = self.not_before.max(now + now.duration_since(question.at) * REST_PER_WORK);
        }
        Some(question)
    }

    fn due(&self) -> Option<Timestamp> {
        let expires = if self.is_stale { Some(Timestamp::MIN) } else { self.expires };
        self.proposal.as_ref().map(|(time, _)| *time).or(expires.map(|time| time.max(self.not_before)))
    }
}

pub fn step(step: &mut Step) {
    let state = &step.memory.disruption;
    let is_busy = state.reviews.is_asking() || state.is_marking() || step.memory.batch.is_planning();
    let lull = state.last_eviction.filter(|_| !state.moves.is_empty()).map(|time| time + LULL);
    let Some(due) = state.reviews.due().filter(|_| !is_busy) else { return };
    if !step.has_come(due.max(lull.unwrap_or(due))) {
        return;
    }
    if step.memory.catalogs.values().any(|state| state.awaited) {
        step.has_come(step.now + LULL);
        return;
    }
    let (now, nomination) = (step.now, nomination_length(step));
    let reviews = &mut step.memory.disruption.reviews;
    let proposed = reviews.proposal.take().map(|(_, moves)| moves);
    (reviews.is_stale, reviews.not_before, reviews.expires) = (false, now + INTERVAL, None);
    reviews.nominated.retain(|_, time| now.duration_since(*time) < nomination);
    back_off::tidy(step);
    step.memory.disruption.tidy(now);
    if !may_disrupt(step) {
        step.memory.disruption.reviews.eligible = [0; 3];
        return marks::lift_outgoing_if_idle(step);
    }
    let (mut snapshot, mut review) = look(step);
    report::blockers(step, &snapshot, &review);
    let examined = candidates::survey(step, &snapshot, &review);
    let removed_zones = RemovedZones::of(&snapshot, &review);
    step.memory.buffers.recall(&mut snapshot);
    assume_moved(step, &mut snapshot);
    step.memory.settling.until(now);
    provision::assume_bound(&mut snapshot, |_, node| step.memory.settling.includes(node));
    step.memory.steering.daemon_sets = snapshot.daemon_sets.clone();
    let (pools, is_validation) = (step.inventory.pools().cloned().collect(), proposed.is_some());
    if !is_validation {
        assume_terminated(step, &mut snapshot);
    }
    review.proposed = proposed;
    let proposed = review.proposed.iter().flatten().map(|each| (each.reason, each.nodes.clone())).collect();
    let reviews = &mut step.memory.disruption.reviews;
    reviews.expires = Some(timers(&review).filter(|time| *time > now).fold(now + LONGEST_REST, Timestamp::min));
    reviews.asked =
        Some(Question { at: now, pools, is_validation, proposed, examined, removed_zones, grown: BTreeSet::new() });
    step.memory.outbox.outputs.push(Output::DisruptionInput(snapshot.into(), review.into()));
}

/// Far cheaper than a snapshot.
fn may_disrupt(step: &Step) -> bool {
    let consolidates =
        |pool: &NodePool| pool.spec.replicas.is_none() && pool.spec.disruption.consolidate_after.length().is_some();
    let is_candidate = |claim: &NodeClaim| {
        let pool = step.inventory.pool(&label_of(claim, keys::NODE_POOL));
        has_reached(claim, Condition::INITIALIZED)
            && claim.metadata.deletion_timestamp.is_none()
            && step.config.serves(&claim.spec.node.node_class_ref)
            && pool.is_some_and(|pool| consolidates(pool) || has_reached(claim, Condition::DRIFTED))
    };
    !step.config.disruption.paused && step.inventory.claims().any(|claim| is_candidate(claim))
}

/// The cluster as it is, and what may be disrupted in it.
pub fn look(step: &Step) -> (Snapshot, DisruptionInput) {
    let (snapshot, mut review) = provision::with_inputs(step, |inputs| {
        let mut snapshot = step.inventory.snapshot(inputs);
        step.memory.buffers.recall(&mut snapshot);
        let review = step.inventory.disruption_input(&snapshot, inputs);
        (snapshot, review)
    });
    let moves = &step.memory.disruption.moves;
    let engaged: BTreeSet<_> = moves.iter().flat_map(|each| each.homes.values().chain(&each.replacements)).collect();
    for node in &snapshot.nodes {
        let Some(name) = &node.claim else { continue };
        let is_ours = |claim: &NodeClaim| step.config.serves(&claim.spec.node.node_class_ref);
        if !live_claim(step.inventory, name).is_some_and(is_ours) || step.memory.disruption.marked.contains_key(name) {
            review.nodes.remove(&node.name);
        }
        let Some(standing) = review.nodes.get_mut(&node.name) else { continue };
        let is_awaited = engaged.contains(name) || engaged.contains(&node.name) || has_planned_pods(step, name);
        let nominated = step.memory.disruption.reviews.nominated.get(name);
        let until = nominated.map(|time| time.checked_add(nomination_length(step)).unwrap_or(Timestamp::MAX));
        let until = until.filter(|time| *time > step.now);
        if is_awaited || until.is_some() {
            block_until(standing, until);
        }
    }
    for (node, until) in step.memory.refused.needed_nodes(step.inventory).filter(|(_, until)| *until > step.now) {
        if let Some(standing) = review.nodes.get_mut(node).filter(|standing| standing.drift.is_none()) {
            block_until(standing, Some(until));
        }
    }
    step.memory.disruption.successors.restrict(step.inventory, &mut review, step.now);
    back_off::restrict(step, &mut review);
    rollout::charge(step, &mut review);
    (snapshot, review)
}

/// Keeps a node out of moves, for a reason that only the engine knows. `None` means that no end is known.
pub fn block_until(standing: &mut NodeEligibility, until: Option<Timestamp>) {
    match &mut standing.blocker {
        Some(Blocker::Nominated { until: Some(known) }) => *known = until.unwrap_or(*known).max(*known),
        Some(blocker) if !blocker.yields_to_deadline() => {}
        blocker => *blocker = Some(Blocker::Nominated { until }),
    }
}

pub fn has_planned_pods(step: &Step, claim: &str) -> bool {
    let is_leaving = |node: &Text| step.inventory.node(node).is_some_and(NodeRecord::is_leaving);
    let needs_it = |pod: &PodRecord| pod.awaits_node() || pod.node.as_ref().is_some_and(is_leaving);
    step.memory.assignments.pods_of(claim).filter_map(|pod| step.inventory.pod(pod)).any(needs_it)
}

fn nomination_length(step: &Step) -> SignedDuration {
    step.config.batch_max.saturating_mul(2).max(SHORTEST_NOMINATION)
}

pub fn timers(review: &DisruptionInput) -> impl Iterator<Item = Timestamp> {
    let budgets = review.pools.values().flat_map(|rules| &rules.budgets).map(|allowance| allowance.until);
    let nodes = review.nodes.values().flat_map(|standing| match standing.blocker {
        Some(Blocker::Nominated { until } | Blocker::PodProtected { until, .. }) => [standing.consolidatable_at, until],
        _ => [standing.consolidatable_at, None],
    });
    budgets.chain(nodes).flatten()
}
