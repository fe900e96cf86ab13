//! Finds every pending pod a node: existing room first, then new nodes.

mod assign;
mod company;
mod deal;
mod earlier;
mod existing;
pub mod fleet;
mod limits;
mod parcels;
pub mod separation;
mod sharing;
pub mod sites;
pub mod tally;

use self::{
    assign::{Rations, Ticket},
    fleet::{ClassId, Fleet},
};
use crate::{
    claim,
    pack::{self, Order},
};

pub fn solve<'p>(start: &Fleet<'p>) -> Fleet<'p> {
    solve_after(start, |fleet| {
        fleet.uses_parcels = true;
        fleet.keep_earlier_plan();
        let owners = &fleet.problem.owners;
        if !owners.is_empty() {
            let waiting = fleet.not_kept().into_iter().enumerate();
            fleet.set_caps(
                waiting
                    .flat_map(|(class, pods)| pods.into_iter().filter_map(move |pod| Some((class, owners.of(pod)?)))),
            );
        }
    })
}

/// Like [`solve`], for pods that no earlier plan has placed.
pub fn solve_waiting<'p>(start: &Fleet<'p>) -> Fleet<'p> {
    solve_after(start, |_| {})
}

fn solve_after<'p>(start: &Fleet<'p>, prepare: impl Fn(&mut Fleet<'p>)) -> Fleet<'p> {
    let mut inhabited = start.tally.inhabited.clone();
    let mut narrow_lanes = start.narrow_lanes.clone();
    loop {
        let mut fleet = start.clone();
        narrow_lanes.keys().for_each(|lane| fleet.closed_lanes.grow_and_insert(*lane));
        fleet.narrow_lanes.clone_from(&narrow_lanes);
        fleet.tally.inhabited.clone_from(&inhabited);
        prepare(&mut fleet);
        let fleet = limits::settle_all(fleet);

        // A node in a domain that a spread was planned without changes what kube-scheduler allows: plan again with it.
        let mut settled = true;
        for (axis, known) in inhabited.iter_mut().enumerate() {
            for domain in fleet.tally.inhabited[axis].intersection(&fleet.tally.assumed_absent[axis]) {
                settled &= known.put(domain);
            }
        }
        // Only a finished claim shows all that narrows it. One that breaks a Strict `minValues` rules its lane out.
        if settled {
            for (lane, reason) in claim::too_narrow(&fleet) {
                settled &= fleet.narrow_lanes.contains_key(&lane);
                narrow_lanes.insert(lane, reason);
            }
        }
        if settled {
            return fleet;
        }
    }
}

/// Assigns and packs once, and returns each ticket with the number of its pods that got a node.
fn round(fleet: &mut Fleet, classes: &[ClassId], rations: Rations) -> Vec<(Ticket, u32)> {
    let tickets = assign::assign(fleet, classes, rations);
    let capped = sharing::capped(fleet, &tickets);
    let mut orders = Vec::with_capacity(tickets.len());
    for (Ticket { tenant, lanes, pods }, capped) in tickets.iter().zip(&capped) {
        let footprint = capped.as_ref().map_or(&fleet.level(*tenant).footprint, |capped| &capped.footprint);
        orders.push(Order { footprint, lanes, pods: *pods });
    }
    let problem = fleet.problem;
    let mut packed = vec![0; tickets.len()];
    let plain = pack::pack(&problem.market, &orders, fleet.budget.clone(), fleet.sparing, fleet.effort);
    let parcelled = fleet.uses_parcels.then(|| parcels::repack(fleet, &tickets, &orders, &plain));
    let mut bins = parcelled.flatten().unwrap_or(plain);
    sharing::lift_dear_caps(fleet, &tickets, &capped, &mut bins);
    for bin in bins {
        let host = fleet.launch(bin.shape);
        for (ticket, pods) in bin.load {
            fleet.lodge(host, tickets[ticket].tenant, pods);
            packed[ticket] += pods;
        }
    }
    tickets.iter().zip(&packed).for_each(|(ticket, packed)| fleet.waiting[ticket.tenant.class] += ticket.pods - packed);
    tickets.into_iter().zip(packed).collect()
}
