//! Takes each move through its stages.

use jiff::SignedDuration;
use rand_chacha::ChaCha8Rng;
use tenon_api::{NodeClaim, keys};
use tenon_model::{Blocker, Cause};

use super::{
    back_off, course,
    ending::{self, Setback},
    evictions, marks, replacements, report,
    surge::{self, Outcome},
    underway::{Source, Stage, Underway, live_claim},
};
use crate::{agenda::Job, steering, step::Step};

/// Karpenter's limits for replacements to be initialized. The time per node stretches the one for marking too.
const TIME_PER_NODE: SignedDuration = SignedDuration::from_millis(80);
const SHORTEST_WAIT: SignedDuration = SignedDuration::from_mins(10);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(1);
/// Provisioning waits while a move that will buy nodes is marking.
const MARKING: SignedDuration = SignedDuration::from_secs(10);
/// Blockers are looked for before a move acts, and this often in between.
const CHECK_INTERVAL: SignedDuration = SignedDuration::from_secs(1);

/// Returns the claims to add to the inventory.
pub fn step(step: &mut Step, random: &mut ChaCha8Rng) -> Vec<NodeClaim> {
    let mut claims = Vec::new();
    let was_marking = step.memory.disruption.is_marking();
    course::await_taints(step);
    let mut moves = std::mem::take(&mut step.memory.disruption.moves);
    let mut floor = evictions::Floor::of(&moves, step.now);
    moves.retain_mut(|underway| {
        let stage = underway.stage;
        if !underway.is_ending() {
            let outcome = check(step, underway).and_then(|()| advance(step, underway, &mut floor, random, &mut claims));
            outcome.unwrap_or_else(|setback| ending::roll_back(step, underway, setback));
        }
        if underway.stage != stage {
            underway.next_check = step.now;
            step.memory.agenda.wake(Job::Moves);
        }
        !(underway.stage == stage && underway.is_ending() && ending::is_over(step, underway))
    });
    moves.sort_by_key(|underway| underway.stage != Stage::Evicting);
    step.memory.disruption.moves = moves;
    course::ask(step);
    ending::follow_drains(step);
    back_off::judge_probations(step).inspect(|time| _ = step.has_come(*time));
    if was_marking {
        step.memory.agenda.wake(Job::Provision);
        step.memory.agenda.wake(Job::Review);
    }
    claims
}

/// Whether the move may go on, and with which nodes.
fn check(step: &mut Step, underway: &mut Underway) -> Result<(), Setback> {
    if step.config.disruption.paused || underway.sources.iter().any(|source| step.inventory.is_paused(&source.pool)) {
        return Err(Setback::Paused);
    }
    if replacements::has_lost_one(step, underway) {
        return Err(Setback::ReplacementLost);
    }
    if !step.has_come(underway.next_check) {
        return Ok(());
    }
    underway.next_check = step.now + CHECK_INTERVAL;
    check_sources(step, underway)
}

pub fn check_sources(step: &mut Step, underway: &mut Underway) -> Result<(), Setback> {
    for source in std::mem::take(&mut underway.sources) {
        let is_there =
            live_claim(step.inventory, &source.claim).is_some() && step.inventory.node(&source.node).is_some();
        if !is_there || (underway.has_evicted && is_protected(step, &source)) {
            blocker_of(step, &source)
                .filter(|_| is_there)
                .inspect(|blocker| report::blocked(step, &source.node, blocker));
            marks::release(step, &source);
            course::ask_again(step, underway);
        } else {
            underway.sources.push(source);
        }
    }
    if underway.sources.is_empty() {
        return Err(Setback::NodesGone);
    }
    for source in underway.sources.iter().filter(|_| !underway.has_evicted) {
        match blocker_of(step, source) {
            // Another move's eviction uses up a budget only until its successor is ready.
            Some(Blocker::PodBudgets { .. }) if evictions::are_recent(step) && underway.cause() != Cause::Empty => {}
            Some(blocker) => {
                report::blocked(step, &source.node, &blocker);
                return Err(Setback::Blocked);
            }
            None if source.has_newcomer && underway.cause() == Cause::Empty => return Err(Setback::NotEmpty),
            None => {}
        }
    }
    Ok(())
}

pub fn blocker_of(step: &Step, source: &Source) -> Option<Blocker> {
    let blocker = step.inventory.blocker(&source.node, step.now);
    blocker.filter(|blocker| !(source.has_deadline && blocker.yields_to_deadline()))
}

/// The node or one of its pods has `do-not-disrupt`, whatever else blocks it.
pub fn is_protected(step: &Step, source: &Source) -> bool {
    let annotation = step.inventory.node(&source.node).and_then(|it| it.metadata.annotations.get(keys::DO_NOT_DISRUPT));
    annotation.is_some_and(|value| value == "true")
        || (!source.has_deadline && step.inventory.pods_on(&source.node).any(|pod| pod.is_protected(step.now)))
}

fn advance(
    step: &mut Step,
    underway: &mut Underway,
    floor: &mut evictions::Floor,
    random: &mut ChaCha8Rng,
    claims: &mut Vec<NodeClaim>,
) -> Result<(), Setback> {
    let (now, since) = (step.now, underway.since);
    let stretch = TIME_PER_NODE.saturating_mul(step.memory.disruption.marked.len() as i32);
    let is_marked = underway.stage != Stage::Marking || underway.sources.iter().all(|it| marks::are_written(step, it));
    match underway.stage {
        Stage::Marking if !is_marked => {
            if step.has_come(since + MARKING + stretch) {
                return Err(Setback::Unmarked);
            }
        }
        Stage::Marking if underway.cause() == Cause::Empty => ending::finish(step, underway)?,
        Stage::Marking => {
            check_sources(step, underway)?;
            claims.extend(replacements::order(step, underway, random));
            underway.enter(Stage::Launching, now);
        }
        Stage::Launching => {
            if !underway.is_priced && replacements::are_launched(step, underway) {
                underway.is_priced = true;
                if replacements::save_nothing(step, underway) {
                    return Err(Setback::Dearer);
                }
            }
            if replacements::are_initialized(step, underway) {
                replacements::name_by_nodes(step, underway);
                underway.enter(Stage::AwaitingDaemons, now);
            } else if step.has_come(since + stretch.clamp(SHORTEST_WAIT, LONGEST_WAIT)) {
                return Err(Setback::TimedOut);
            } else {
                report::waiting(step, underway);
            }
        }
        Stage::AwaitingDaemons => {
            if replacements::have_their_daemons(step, underway) || step.has_come(since + steering::DAEMON_WAIT) {
                underway.enter(Stage::Surging, now);
            }
        }
        Stage::Surging if course::are_taints_awaited(step) => {}
        Stage::Surging => {
            // A successor that came sooner would find no room.
            if !replacements::have_opened(step, underway) {
                return Ok(());
            }
            let nodes = underway.source_nodes();
            match surge::step(step, &mut underway.surge, &nodes) {
                Outcome::Waiting => replacements::open_all(step, underway),
                // A failure that could be noted on its pod blocks that node alone; any other rests the pool.
                Outcome::Failed => return check_sources(step, underway).and(Err(Setback::SurgeFailed)),
                Outcome::Done => underway.enter(Stage::AwaitingCourse, now),
            }
        }
        Stage::Evicting => evictions::step(step, underway, floor)?,
        Stage::AwaitingCourse => _ = replacements::have_opened(step, underway),
        Stage::Deleting | Stage::RollingBack => {}
    }
    Ok(())
}
