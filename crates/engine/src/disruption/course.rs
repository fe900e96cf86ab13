//! Asks the planner for the order of evictions, from the cluster as it is now.

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::PodRecord;
use tenon_model::{DisruptionReason, EvictionPlan, EvictionStep as Action, NodeStage, Snapshot, Text};

use super::{
    assumption::places,
    ending::{self, Setback},
    evictions::Floor,
    marks,
    replacements::{self, SCHEDULER_LAG},
    underway::{Stage, Underway, node_of},
};
use crate::{Output, agenda::Job, provision, step::Step};

/// A snapshot's cost grows with the cluster, so in a large one evictions go on between two questions.
const REST_PER_POD: SignedDuration = SignedDuration::from_micros(20);
/// A rest that ends this soon is waited out.
const SHORT_REST: SignedDuration = SignedDuration::from_millis(100);
const LONGEST_TAINTING: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default)]
pub struct Conducting {
    /// The moves whose courses the planner is working on.
    asked: Option<Vec<u64>>,
    /// The courses no longer hold.
    is_off: bool,
    rest: SignedDuration,
    not_before: Timestamp,
    /// Until when evictions wait for the taints that keep pods off other moves' nodes, and outgoing ones.
    taints_deadline: Option<Timestamp>,
    taints_seen: Option<Timestamp>,
}

impl Conducting {
    pub fn await_taints(&mut self, now: Timestamp) {
        (self.taints_deadline, self.taints_seen) = (Some(now + LONGEST_TAINTING), None);
    }
}

pub fn await_taints(step: &mut Step) {
    let Some(deadline) = step.memory.disruption.conducting.taints_deadline else { return };
    let are_there = !step.memory.disruption.is_marking() && marks::are_outgoing_tainted(step);
    let seen = &mut step.memory.disruption.conducting.taints_seen;
    *seen = seen.or(are_there.then_some(step.now));
    let time = seen.map_or(deadline, |time| time + SCHEDULER_LAG);
    if step.has_come(time) {
        let state = &mut step.memory.disruption;
        state.conducting.taints_deadline = None;
        state.conducting.is_off |= state.moves.iter().any(|each| each.stage == Stage::Evicting);
    }
}

pub fn are_taints_awaited(step: &Step) -> bool {
    step.memory.disruption.conducting.taints_deadline.is_some()
}

pub fn ask_again(step: &mut Step, underway: &Underway) {
    step.memory.disruption.conducting.is_off |= underway.stage == Stage::Evicting;
}

/// No step may be taken before the next answer.
pub fn is_awaited(step: &Step) -> bool {
    let Conducting { asked, is_off, not_before, .. } = &step.memory.disruption.conducting;
    asked.is_some() || are_taints_awaited(step) || (*is_off && *not_before <= step.now + SHORT_REST)
}

pub fn ask(step: &mut Step) {
    let state = &mut step.memory.disruption;
    state.conducting.is_off &= state.moves.iter().any(Underway::follows_a_course);
    let is_wanted = state.conducting.is_off || state.moves.iter().any(|each| each.stage == Stage::AwaitingCourse);
    if !is_wanted || state.conducting.asked.is_some() || state.conducting.taints_deadline.is_some() {
        return;
    }
    // Evictions now pause, which frees the floor.
    state.conducting.is_off = true;
    let (not_before, floor) = (state.conducting.not_before, Floor::of(&state.moves, step.now));
    if !step.has_come(floor.holder.map_or(not_before, |(_, until)| until.max(not_before))) {
        return;
    }
    let mut snapshot = provision::with_inputs(step, |inputs| step.inventory.snapshot(inputs));
    step.memory.buffers.recall(&mut snapshot);
    prepare(step, &mut snapshot);
    let moves = || step.memory.disruption.moves.iter().filter(|each| each.follows_a_course());
    let (ids, courses) = moves().map(|each| (each.id, course_of(step, each))).unzip();
    let pods: usize = snapshot.nodes.iter().map(|node| node.pods.len()).sum();
    let conducting = &mut step.memory.disruption.conducting;
    (conducting.asked, conducting.is_off) = (Some(ids), false);
    conducting.rest = REST_PER_POD.saturating_mul(pods as i32);
    step.memory.outbox.outputs.push(Output::Conduct(snapshot.into(), courses));
}

fn prepare(step: &Step, snapshot: &mut Snapshot) {
    let (state, places) = (&step.memory.disruption, places(snapshot));
    // The planner puts no pod on a booting node.
    let waiting = state.moves.iter().filter(|each| !each.follows_a_course()).flat_map(|each| &each.replacements);
    for place in waiting.filter(|claim| state.keeps_shut(claim)).chain(&state.outgoing).filter_map(|it| places.get(it))
    {
        let stage = &mut snapshot.nodes[*place].stage;
        if *stage == NodeStage::Running {
            *stage = NodeStage::Booting;
        }
    }
    // A successor that has no node yet needs room as if it had still to be evicted.
    for underway in state.moves.iter().filter(|each| each.follows_a_course()) {
        let sources: Vec<_> = underway.sources.iter().filter_map(|source| places.get(&source.node).copied()).collect();
        for (evicted, successor) in &underway.unplaced {
            let is_pending = step.inventory.pod(successor).is_some_and(PodRecord::is_provisionable);
            let pod = snapshot.pending.iter().find(|pod| is_pending && pod.name == *successor);
            let origin =
                sources.iter().find(|place| snapshot.nodes[**place].pods.iter().any(|pod| pod.name == *evicted));
            if let (Some(pod), Some(&place)) = (pod, origin.or(sources.first())) {
                snapshot.nodes[place].pods.retain(|pod| pod.name != *evicted);
                snapshot.nodes[place].pods.push(pod.clone());
            }
        }
    }
}

fn course_of(step: &Step, underway: &Underway) -> EvictionPlan {
    let kept = underway.replacements.iter().filter(|claim| step.memory.disruption.keeps_shut(claim));
    let kept = kept.filter_map(|claim| node_of(step.inventory, claim));
    let shut: Vec<&Text> = kept.filter(|node| node.is_held()).map(|node| node.name()).collect();
    let is_to_come = |action: &&Action| !matches!(action, Action::Open(node) if !shut.contains(&node));
    EvictionPlan {
        unplaced: Vec::new(),
        nodes: underway.source_nodes(),
        replacements: underway.replacement_nodes(step.inventory).map(|node| node.name().clone()).collect(),
        steps: underway.steps.iter().filter(is_to_come).cloned().collect(),
    }
}

/// Takes the planner's answer. `None` means that it failed.
pub fn follow(step: &mut Step, courses: Option<Vec<EvictionPlan>>) {
    let state = &mut step.memory.disruption;
    let Some(ids) = state.conducting.asked.take() else { return };
    state.conducting.not_before = step.now + state.conducting.rest;
    let (mut moves, mut courses) = (std::mem::take(&mut state.moves), courses.into_iter().flatten());
    for id in ids {
        let course = courses.next();
        if let Some(underway) = moves.iter_mut().find(|each| each.id == id && each.follows_a_course()) {
            let outcome = course.ok_or(Setback::PlannerFailed).and_then(|course| adopt(step, underway, course));
            outcome.unwrap_or_else(|setback| ending::roll_back(step, underway, setback));
        }
    }
    step.memory.disruption.moves = moves;
    step.memory.agenda.wake(Job::Moves);
}

fn adopt(step: &mut Step, underway: &mut Underway, course: EvictionPlan) -> Result<(), Setback> {
    underway.sources.iter_mut().for_each(|source| source.is_left_out = !course.nodes.contains(&source.node));
    if !underway.has_evicted() {
        if underway.sources.iter().all(|source| ending::stays(underway, source)) {
            return Err(Setback::NoRoom);
        }
        let going = underway.sources.iter().filter(|source| !source.is_left_out);
        let is_smaller = going.count() < underway.summary.nodes.len();
        if underway.cause() == DisruptionReason::Underutilized
            && is_smaller
            && replacements::save_nothing(step, underway)
        {
            return Err(Setback::Dearer);
        }
    }
    for action in &course.steps {
        if let Action::Evict { pod, node } = action {
            underway.homes.insert(pod.clone(), node.clone());
        }
    }
    underway.steps = course.steps.into();
    if underway.stage == Stage::AwaitingCourse {
        underway.enter(Stage::Evicting, step.now);
    }
    Ok(())
}
