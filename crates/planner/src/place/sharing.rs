//! Gives the packer the caps on replicas, and lifts those that turn out to cost too much.

use rustc_hash::FxHashMap;

use super::{
    assign::Ticket,
    fleet::Fleet,
    separation::{ALLOWANCE, allowance},
};
use crate::{
    OrderedMap,
    amounts::Amounts,
    demand::{Footprint, HostRule},
    pack::{self, Bin, Effort, Order},
};

/// Replicas that have more nodes than this did not get them because of their cap.
const MOST_NODES: usize = 4;
/// A plan this small is packed again as a whole, since the node that could be saved may hold none of the replicas.
const SMALL_PLAN: usize = 8;
/// Caps that are tried, the dearest first. Each try packs a few nodes.
const MOST_TRIES: usize = 32;

/// An order's footprint with its cap as a rule.
pub struct Capped {
    cap: usize,
    pub footprint: Footprint,
    /// The cheapest node for the pods that exceed the cap, which is the most that the cap can add.
    dearest: f64,
}

/// By ticket; `None` where the cap could change nothing, since a rule slows the packer down.
pub fn capped(fleet: &Fleet, tickets: &[Ticket]) -> Vec<Option<Capped>> {
    let market = &fleet.problem.market;
    let mut by_cap = OrderedMap::<_, Vec<_>>::default();
    for (id, ticket) in tickets.iter().enumerate() {
        if let Some(cap) = fleet.cap_of(ticket.tenant) {
            by_cap.entry(cap).or_default().push(id);
        }
    }
    let mut largest = fleet.problem.demand.dimensions.zero();
    if !by_cap.is_empty() {
        market.shapes.iter().for_each(|shape| largest.raise_to(&shape.room));
    }
    let mut capped: Vec<_> = tickets.iter().map(|_| None).collect();
    for (cap, members) in by_cap {
        let (limit, counter) = (fleet.caps.all[cap].limit, fleet.counter_of_cap(cap));
        let own = |id: usize| &fleet.level(tickets[id].tenant).footprint;
        let most = |id: usize| {
            let by_rule = own(id).cap().map_or(u32::MAX, |(_, limit)| limit);
            tickets[id].pods.min(by_rule).min(own(id).requests.times_in(&largest))
        };
        for &id in &members {
            let rivals = members.iter().filter(|other| !tickets[**other].lanes.is_disjoint(&tickets[id].lanes));
            let excess = rivals.map(|other| most(*other)).sum::<u32>().saturating_sub(limit);
            if excess == 0 {
                continue;
            }
            let mut load = Amounts::zero(largest.len());
            load.add(&own(id).requests, excess.into());
            let prices = market.offers(&tickets[id].lanes, &load, &fleet.budget).map(|shape| shape.price);
            let mut footprint = own(id).clone();
            footprint.rules.push(HostRule::AtMost { counter, limit, own: true });
            footprint.marks.push(counter);
            capped[id] = Some(Capped { cap, footprint, dearest: prices.fold(f64::INFINITY, f64::min) });
        }
    }
    capped
}

/// Packs a few nodes again with their replicas together, wherever that saves more than keeping them apart may cost.
pub fn lift_dear_caps(fleet: &Fleet, tickets: &[Ticket], capped: &[Option<Capped>], bins: &mut Vec<Bin>) {
    let dear_cap = |ticket: usize| capped[ticket].as_ref().filter(|each| each.dearest > ALLOWANCE);
    let mut nodes = OrderedMap::<usize, (usize, f64)>::default();
    for each in bins.iter().flat_map(|bin| &bin.load).filter_map(|(ticket, _)| dear_cap(*ticket)) {
        nodes.entry(each.cap).or_insert((0, each.dearest)).0 += 1;
    }
    nodes.retain(|_, (count, _)| (2..=MOST_NODES).contains(count));
    nodes.sort_by(|_, a, _, b| b.1.total_cmp(&a.1));
    let shape = |bin: &Bin| &fleet.problem.market.shapes[bin.shape];
    let price = |bins: &[Bin]| bins.iter().map(|bin| shape(bin).price).sum::<f64>();
    let pods = |bins: &[Bin]| bins.iter().flat_map(|bin| &bin.load).map(|(_, pods)| pods).sum::<u32>();

    let is_small = bins.len() <= SMALL_PLAN;
    for cap in nodes.into_keys().take(if is_small { 1 } else { MOST_TRIES }) {
        let holds_it = |bin: &mut Bin| bin.load.iter().any(|(id, _)| dear_cap(*id).is_some_and(|each| each.cap == cap));
        let apart: Vec<_> = bins.extract_if(.., |bin| is_small || holds_it(bin)).collect();
        let load = pack::merged(apart.iter().flat_map(|bin| bin.load.iter().copied()).collect());
        let order = |&(id, pods): &(usize, u32)| {
            let footprint = match &capped[id] {
                Some(each) if each.dearest <= ALLOWANCE => &each.footprint,
                _ => &fleet.level(tickets[id].tenant).footprint,
            };
            Order { footprint, lanes: &tickets[id].lanes, pods }
        };
        let orders: Vec<_> = load.iter().map(order).collect();
        let mut budget = fleet.budget.clone();
        bins.iter().for_each(|bin| budget.spend(&shape(bin).charges));
        let mut together = pack::pack(&fleet.problem.market, &orders, budget, fleet.sparing, Effort::Hasty);
        together.iter_mut().flat_map(|bin| &mut bin.load).for_each(|(id, _)| *id = load[*id].0);

        let allowed = |bin: &Bin| f64::from(owners_gathered(fleet, capped, bin)) * allowance(shape(bin).price);
        let allowed: f64 = together.iter().map(allowed).sum();
        let is_dear = allowed > 0.0 && price(&apart) - price(&together) > allowed && pods(&together) == pods(&apart);
        bins.extend(if is_dear { together } else { apart });
    }
}

/// How many owners may have more than their share of replicas on this node.
fn owners_gathered(fleet: &Fleet, capped: &[Option<Capped>], bin: &Bin) -> u32 {
    let mut by_cap = FxHashMap::<usize, u32>::default();
    for (ticket, pods) in &bin.load {
        if let Some(each) = &capped[*ticket] {
            *by_cap.entry(each.cap).or_default() += pods;
        }
    }
    let caps = by_cap.into_iter().map(|(cap, pods)| (&fleet.caps.all[cap], pods));
    caps.map(|(cap, pods)| pods.saturating_sub(cap.limit).min(cap.owners)).sum()
}
