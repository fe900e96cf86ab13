//! Finds every pending pod a node: existing room first, then new nodes.

mod assign;
mod company;
mod existing;
pub mod fleet;
pub mod sites;
pub mod tally;

use self::{
    assign::{Rations, Ticket},
    fleet::{ClassId, Fleet},
};
use crate::{
    pack::{self, Order},
    problem::Problem,
};

/// Rounds after the first only spend what is left of a limit; the next plan carries on if these do not suffice.
const MAX_ROUNDS: usize = 16;
/// Attempts at a round before rations are cut faster than the packer's results suggest.
const PATIENT_ATTEMPTS: usize = 8;

pub fn solve<'p>(start: &Fleet<'p>) -> Fleet<'p> {
    let mut inhabited = start.tally.inhabited.clone();
    loop {
        let mut fleet = start.clone();
        fleet.tally.inhabited.clone_from(&inhabited);
        fleet.keep_earlier_plan();
        let fleet = by_priority(fleet);

        // A node in a domain that a spread was planned without changes what kube-scheduler allows: plan again with it.
        let mut settled = true;
        for (axis, known) in inhabited.iter_mut().enumerate() {
            for domain in fleet.tally.inhabited[axis].intersection(&fleet.tally.assumed_absent[axis]) {
                settled &= known.put(domain);
            }
        }
        if settled {
            return fleet;
        }
    }
}

/// Packs all pods together, which is cheapest, unless a limit then leaves out one that outranks another.
fn by_priority(mut fleet: Fleet) -> Fleet {
    let problem: &Problem = fleet.problem;
    let priority = |class: &ClassId| problem.demand.classes[*class].spec.priority;
    let classes: Vec<_> = (0..problem.demand.classes.len()).collect();
    let lowest = classes.last().map_or(0, priority);
    if fleet.budget.is_unlimited() || classes.iter().all(|class| priority(class) == lowest) {
        settle(&mut fleet, &classes);
        return fleet;
    }
    let mut together = fleet.clone();
    settle(&mut together, &classes);
    if classes.iter().all(|class| together.waiting[*class] == 0 || priority(class) == lowest) {
        return together;
    }
    let mut admitted = 0;
    for band in classes.chunk_by(|a, b| priority(a) == priority(b)) {
        admitted += band.len();
        settle(&mut fleet, &classes[..admitted]);
    }
    let shortfall = |fleet: &Fleet| -> Vec<u32> {
        let bands = classes.chunk_by(|a, b| priority(a) == priority(b));
        bands.map(|band| band.iter().map(|class| fleet.waiting[*class]).sum()).collect()
    };
    if shortfall(&fleet) < shortfall(&together) { fleet } else { together }
}

fn settle(fleet: &mut Fleet, classes: &[ClassId]) {
    if fleet.budget.is_unlimited() {
        round(fleet, classes, Rations::default());
        return;
    }
    for _ in 0..MAX_ROUNDS {
        let (before, held_back) = (fleet.unplaced(), rationed_round(fleet, classes));
        if !held_back || fleet.unplaced() == before {
            return;
        }
    }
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

/// Assigns and packs once, and returns each ticket with the number of its pods that got a node.
fn round(fleet: &mut Fleet, classes: &[ClassId], rations: Rations) -> Vec<(Ticket, u32)> {
    let tickets = assign::assign(fleet, classes, rations);
    let orders: Vec<_> = tickets
        .iter()
        .map(|Ticket { tenant, lanes, pods }| Order { footprint: &fleet.level(*tenant).footprint, lanes, pods: *pods })
        .collect();
    let problem = fleet.problem;
    let mut packed = vec![0; tickets.len()];
    for bin in pack::pack(&problem.market, &orders, fleet.budget.clone(), problem.snapshot.seed) {
        let host = fleet.launch(bin.shape);
        for (ticket, pods) in bin.load {
            fleet.lodge(host, tickets[ticket].tenant, pods);
            packed[ticket] += pods;
        }
    }
    tickets.iter().zip(&packed).for_each(|(ticket, packed)| fleet.waiting[ticket.tenant.class] += ticket.pods - packed);
    tickets.into_iter().zip(packed).collect()
}
