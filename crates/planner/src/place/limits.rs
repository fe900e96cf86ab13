//! Gets the most pods, by priority, out of limits that cannot take them all.

use super::{
    assign::{Rations, Ticket},
    fleet::{ClassId, Fleet},
    round,
};

/// Rounds after the first only spend what is left of a limit; the next plan carries on if these do not suffice.
const MAX_ROUNDS: usize = 16;
/// Attempts at a round before rations are cut faster than the packer's results suggest.
const PATIENT_ATTEMPTS: usize = 8;

/// Plans for price first. If a limit then leaves pods out, gives up one thing after another for as long as that
/// places more of them.
pub fn settle_all(mut start: Fleet) -> Fleet {
    let problem = start.problem;
    let classes: Vec<_> = (0..problem.demand.classes.len()).collect();
    if start.budget.is_unlimited() {
        round(&mut start, &classes, Rations::default());
        seat_latecomers(&mut start, &classes);
        return start;
    }
    let mut best = start.clone();
    if !settle(&mut best, &classes) {
        return best;
    }
    let priority = |class: &ClassId| problem.demand.classes[*class].spec.priority;
    let bands: Vec<_> = classes.chunk_by(|a, b| priority(a) == priority(b)).collect();
    let shortfall = |fleet: &Fleet| -> Vec<u32> {
        bands.iter().map(|band| band.iter().map(|class| fleet.waiting[*class]).sum()).collect()
    };
    let concessions = [take_turns, let_replicas_share_nodes, drop_preferences, keep_to_inhabited_domains];
    for (step, concede) in concessions.into_iter().enumerate() {
        if !concede(&mut start, &best) {
            continue;
        }
        for sparing in [false, true] {
            if best.unplaced() == 0 {
                return best;
            }
            let repeats_first_attempt = step == 0 && !sparing && bands.len() == 1;
            if repeats_first_attempt {
                continue;
            }
            let (mut fleet, mut admitted) = (Fleet { sparing, ..start.clone() }, 0);
            for band in &bands {
                admitted += band.len();
                settle(&mut fleet, &classes[..admitted]);
            }
            if shortfall(&fleet) < shortfall(&best) {
                best = fleet;
            }
        }
    }
    best
}

/// Each concession changes the starting point, and says whether that is worth another attempt. Every attempt packs
/// one priority after another, so the first needs no change.
fn take_turns(_start: &mut Fleet, _best: &Fleet) -> bool {
    true
}

fn let_replicas_share_nodes(start: &mut Fleet, _best: &Fleet) -> bool {
    start.drop_caps()
}

fn drop_preferences(start: &mut Fleet, _best: &Fleet) -> bool {
    let bare = start.problem.demand.classes.iter().map(|class| class.levels.len() - 1).collect();
    std::mem::replace(&mut start.levels, bare) != start.levels
}

/// Pods that are spread over more domains than the limit has nodes for wait on each other for nothing.
fn keep_to_inhabited_domains(start: &mut Fleet, best: &Fleet) -> bool {
    let problem = start.problem;
    for (id, lane) in problem.market.lanes.iter().enumerate() {
        let mut axes = best.tally.inhabited.iter().enumerate();
        if axes.any(|(axis, known)| problem.loci.domain(lane.traits.locus, axis).is_some_and(|each| !known[each])) {
            start.closed_lanes.grow_and_insert(id);
        }
    }
    !start.closed_lanes.is_clear()
}

/// A pod that must share a host with pods which have only just been packed gets a chance at the room beside them.
fn seat_latecomers(fleet: &mut Fleet, classes: &[ClassId]) {
    let is_lonely =
        |class: &ClassId| fleet.waiting[*class] > 0 && fleet.level(fleet.tenant(*class)).footprint.needs_company();
    if classes.iter().any(is_lonely) {
        rationed_round(fleet, classes);
    }
}

/// Returns whether a limit held any pod back.
fn settle(fleet: &mut Fleet, classes: &[ClassId]) -> bool {
    for rounds in 0..MAX_ROUNDS {
        let (before, held_back) = (fleet.unplaced(), rationed_round(fleet, classes));
        if !held_back || fleet.unplaced() == before {
            seat_latecomers(fleet, classes);
            return held_back || rounds > 0;
        }
    }
    true
}

/// Pods that were counted in a domain and then got no node may have let others in, so such a round is thrown away
/// and tried with fewer of them. Returns whether a limit held any pod back.
fn rationed_round(fleet: &mut Fleet, classes: &[ClassId]) -> bool {
    let mut rations = Rations::default();
    for attempt in 0.. {
        let mut trial = fleet.clone();
        let outcomes = round(&mut trial, classes, rations.clone());
        let is_miscounted =
            |(ticket, packed): &&(Ticket, u32)| *packed < ticket.pods && !trial.level(ticket.tenant).axes.is_empty();
        let mut short: Rations =
            outcomes.iter().filter(is_miscounted).map(|(each, _)| (each.tenant.class, 0)).collect();
        if short.is_empty() {
            *fleet = trial;
            return attempt > 0 || outcomes.iter().any(|(ticket, packed)| *packed < ticket.pods);
        }
        for (ticket, packed) in &outcomes {
            short.entry(ticket.tenant.class).and_modify(|ration| *ration += packed);
        }
        let cut = |ration: u32| if attempt < PATIENT_ATTEMPTS { ration } else { ration - ration / 3 };
        rations.extend(short.into_iter().map(|(class, ration)| (class, cut(ration))));
    }
    true
}
