//! Gathers the replicas that spread over zones on few nodes, each with the same mix of them.
//!
//! Such replicas cannot be nominated, so kube-scheduler deals them into whatever room is free. Room that is cut to
//! measure on many nodes is then wasted, while a few large and similar spaces take them in any order.

use std::{cmp::Reverse, collections::BinaryHeap};

use fixedbitset::FixedBitSet;

use super::{assign::Ticket, fleet::Fleet};
use crate::{
    OrderedMap,
    amounts::Amounts,
    demand::Footprint,
    pack::{self, Bin, Load, Order},
    supply::Rank,
};

/// The rest of a parcel's node is left to other pods, which even out its proportions.
const SHARE_OF_NODE: f64 = 0.7;
/// A plan with parcels may cost this much more on paper. One without them loses several times that in the cluster.
const PREMIUM: f64 = 1.008;

/// Pods that are packed as one.
struct Parcel<'t> {
    footprint: Footprint,
    lanes: &'t FixedBitSet,
    load: Load,
}

/// Packs the orders again with parcels, if that is about as good as the `plain` packing.
pub fn repack(fleet: &Fleet, tickets: &[Ticket], orders: &[Order], plain: &[Bin]) -> Option<Vec<Bin>> {
    let mut groups = OrderedMap::<&FixedBitSet, Vec<usize>>::default();
    for (id, ticket) in tickets.iter().enumerate().filter(|(id, ticket)| is_dealt(fleet, ticket, &orders[*id])) {
        groups.entry(&ticket.lanes).or_default().push(id);
    }
    let mut rest: Vec<_> = orders.iter().map(|order| Order { ..*order }).collect();
    let mut parcels = Vec::new();
    for members in groups.values() {
        if let Some(count) = parcels_needed(fleet, orders, members, plain) {
            parcels.extend(deal(orders, members, count));
            members.iter().for_each(|id| rest[*id].pods = 0);
        }
    }
    if parcels.is_empty() {
        return None;
    }
    rest.extend(parcels.iter().map(|Parcel { footprint, lanes, .. }| Order { footprint, lanes, pods: 1 }));
    let mut bins = pack::pack(&fleet.problem.market, &rest, fleet.budget.clone(), fleet.sparing, fleet.effort);
    let unwrapped = |&(id, pods): &(usize, u32)| match id.checked_sub(orders.len()) {
        Some(parcel) => parcels[parcel].load.clone(),
        None => vec![(id, pods)],
    };
    bins.iter_mut().for_each(|bin| bin.load = pack::merged(bin.load.iter().flat_map(unwrapped).collect()));
    let ((pods, cost), (plain_pods, plain_cost)) = (outcome(fleet, &bins), outcome(fleet, plain));
    (pods == plain_pods && cost <= plain_cost * PREMIUM).then_some(bins)
}

fn is_dealt(fleet: &Fleet, ticket: &Ticket, order: &Order) -> bool {
    let spec = fleet.problem.demand.classes[ticket.tenant.class].spec;
    let Footprint { rules, marks, .. } = order.footprint;
    rules.is_empty() && marks.is_empty() && spec.spread_across_nodes().is_some()
}

/// For nodes no larger than the plain packing gave these pods. `None` if that packing uses as few nodes already.
fn parcels_needed(fleet: &Fleet, orders: &[Order], members: &[usize], plain: &[Bin]) -> Option<usize> {
    let mut total = fleet.problem.demand.dimensions.zero();
    members.iter().for_each(|id| total.add(&orders[*id].footprint.requests, orders[*id].pods.into()));
    let needed = |bin: &Bin| {
        let wanted = total.iter().zip(fleet.problem.market.shapes[bin.shape].room.iter());
        let nodes = wanted.map(|(total, room)| *total as f64 / (SHARE_OF_NODE * (*room).max(1) as f64));
        nodes.fold(1.0, f64::max).ceil() as usize
    };
    let holders = plain.iter().filter(|bin| bin.load.iter().any(|(id, _)| members.binary_search(id).is_ok()));
    let counts: Vec<_> = holders.map(needed).collect();
    counts.iter().copied().min().filter(|least| *least < counts.len())
}

/// Largest pods first, each to the lightest parcel.
fn deal<'t>(orders: &[Order<'t>], members: &[usize], count: usize) -> Vec<Parcel<'t>> {
    let first = &orders[members[0]];
    let requests = Amounts::zero(first.footprint.requests.len());
    let empty = |_| Parcel {
        footprint: Footprint { requests: requests.clone(), rules: Vec::new(), marks: Vec::new() },
        lanes: first.lanes,
        load: Vec::new(),
    };
    let mut parcels: Vec<_> = (0..count).map(empty).collect();
    let mut lightest: BinaryHeap<_> = (0..count).map(|at| Reverse((0, 0, at))).collect();
    let mut members = members.to_vec();
    members.sort_by_key(|id| Reverse(orders[*id].footprint.requests.bulk()));
    for id in members.into_iter().flat_map(|id| std::iter::repeat_n(id, orders[id].pods as usize)) {
        let Some(mut top) = lightest.peek_mut() else { break };
        let Reverse((bulk, pods, at)) = &mut *top;
        let parcel = &mut parcels[*at];
        parcel.footprint.requests.add(&orders[id].footprint.requests, 1);
        parcel.load.push((id, 1));
        (*bulk, *pods) = (parcel.footprint.requests.bulk(), *pods + 1);
    }
    parcels.retain(|parcel| !parcel.load.is_empty());
    parcels
}

/// How many pods each rank of lanes takes, last resorts apart, and the price.
fn outcome(fleet: &Fleet, bins: &[Bin]) -> (OrderedMap<(Rank, bool), u32>, f64) {
    let market = &fleet.problem.market;
    let (mut pods, mut cost) = (OrderedMap::default(), 0.0);
    for (shape, load) in bins.iter().map(|bin| (&market.shapes[bin.shape], &bin.load)) {
        *pods.entry((market.rank(shape), shape.last_resort)).or_default() += load.iter().map(|(_, n)| n).sum::<u32>();
        cost += shape.price;
    }
    (pods, cost)
}
