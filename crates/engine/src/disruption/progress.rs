//! Takes each move through its stages.

use jiff::SignedDuration;
use rand_chacha::ChaCha8Rng;
use tenon_api::{NodeClaim, keys};
use tenon_model::{Blocker, DisruptionReason};

use super::{
    back_off, course, deletion,
    ending::{self, Setback},
    evictions, marks, replacements, report,
    surge::{self, Outcome},
    underway::{Source, Stage, Underway, live_claim},
    waits,
};
use crate::{agenda::Job, steering, step::Step};

/// Karpenter's limits for replacements to be initialized. The time per node stretches the one for marking too.
const TIME_PER_NODE: SignedDuration = SignedDuration::from_millis(80);
const SHORTEST_WAIT: SignedDuration = SignedDuration::from_mins(10);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(1);
/// Provisioning waits while a move that will buy nodes is marking.
const MARKING: SignedDuration = SignedDuration::from_secs(10);
/// Blockers are looked for before a move acts, and this often in between.
pub const CHECK_INTERVAL: SignedDuration = SignedDuration::from_secs(1);

/// Returns the claims to add to the inventory.
pub fn step(step: &mut Step, random: &mut ChaCha8Rng) -> Vec<NodeClaim> {
    let mut claims = Vec::new();
    let was_marking = step.memory.disruption.is_marking();
    course::await_taints(step);
    let mut moves = std::mem::take(&mut step.memory.disruption.moves);
    let mut floor = evictions::Floor::of(&moves, step.now);
    moves.retain_mut(|underway| {
        let stage = underway.stage;
        let outcome = match stage {
            Stage::Deleting => deletion::step(step, underway),
            Stage::RollingBack => Ok(()),
            _ => check(step, underway).and_then(|()| advance(step, underway, &mut floor, random, &mut claims)),
        };
        outcome.unwrap_or_else(|setback| ending::roll_back(step, underway, setback));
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
        step.memory.agenda.wake(Job::DisruptionInput);
    }
    claims
}

/// Whether the move may go on, and with which nodes.
fn check(step: &mut Step, underway: &mut Underway) -> Result<(), Setback> {
    if underway.sources.iter().any(|source| is_paused(step, source)) {
        return Err(Setback::Paused);
    }
    if replacements::has_lost_one(step, underway) {
        return Err(Setback::ReplacementLost);
    }
    replacements::open_for_pending_pods(step, underway);
    if !step.has_come(underway.next_check) {
        return Ok(());
    }
    underway.next_check = step.now + CHECK_INTERVAL;
    step.has_come(underway.next_check);
    check_sources(step, underway)
}

pub fn is_paused(step: &Step, source: &Source) -> bool {
    step.config.disruption.paused || step.inventory.is_paused(&source.pool)
}

pub fn check_sources(step: &mut Step, underway: &mut Underway) -> Result<(), Setback> {
    ending::drop_sources(step, underway, check_source)
}

/// Why the move must go on without this node.
fn check_source(step: &mut Step, underway: &Underway, source: &mut Source) -> Option<Setback> {
    if live_claim(step.inventory, &source.claim).is_none() || step.inventory.node(&source.node).is_none() {
        return Some(Setback::NodesGone);
    }
    if is_protected(step, source) {
        report_blocker(step, source);
        return Some(Setback::Blocked);
    }
    // Its taint keeps that pod out.
    if ending::stays(underway, source) && replacements::has_pending_pods(step, &source.claim) {
        return Some(Setback::NoRoom);
    }
    if underway.has_evicted() {
        return None;
    }
    let (inventory, held_since) = (step.inventory, source.held_since.take());
    let setback = match blocker_of(step, source) {
        // A rollout, a scale-up or another move uses up a budget only until a pod is Ready.
        Some(Blocker::PodBudgets { .. }) if underway.cause() != DisruptionReason::Empty => {
            let since = *source.held_since.insert(held_since.unwrap_or(step.now));
            waits::has_run_out(step, since, inventory.pods_on(&source.node)).then_some(Setback::PodBudget)?
        }
        Some(_) => Setback::Blocked,
        None if source.has_newcomer && underway.cause() == DisruptionReason::Empty => Setback::NotEmpty,
        None => return None,
    };
    report_blocker(step, source);
    Some(setback)
}

pub fn report_blocker(step: &mut Step, source: &Source) {
    if let Some(blocker) = blocker_of(step, source) {
        report::blocked(step, &source.node, &blocker);
    }
}

fn blocker_of(step: &Step, source: &Source) -> Option<Blocker> {
    let blocker = step.inventory.blocker(&source.node, step.now);
    blocker.filter(|blocker| !(source.has_deadline && blocker.yields_to_deadline()))
}

/// The node has what no move may take, whatever else blocks it: `do-not-disrupt`, local data or a bare pod.
pub fn is_protected(step: &Step, source: &Source) -> bool {
    let Some(node) = step.inventory.node(&source.node) else { return false };
    let has_protected_pod = || step.inventory.pods_on(&source.node).any(|pod| pod.is_protected(step.now));
    node.metadata.annotations.get(keys::DO_NOT_DISRUPT).is_some_and(|value| value == "true")
        || (!source.has_deadline && (has_protected_pod() || step.inventory.losses(node).next().is_some()))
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
        Stage::Marking if underway.cause() == DisruptionReason::Empty => ending::finish(step, underway)?,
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
                replacements::open_steered(step, underway);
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
                // A failure that could be noted on its pod blocks that node alone; any other counts against the pool.
                Outcome::Failed => {
                    check_sources(step, underway)?;
                    return Err(if underway.sources.len() < nodes.len() {
                        Setback::Blocked
                    } else {
                        Setback::SurgeFailed
                    });
                }
                Outcome::Done => underway.enter(Stage::AwaitingCourse, now),
            }
        }
        Stage::Evicting => evictions::step(step, underway, floor)?,
        Stage::AwaitingCourse => _ = replacements::have_opened(step, underway),
        Stage::Deleting | Stage::RollingBack => {}
    }
    Ok(())
}
