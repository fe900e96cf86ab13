//! Fills one node: large pods first, while keeping what is left of each resource in proportion.

use super::{
    greedy::Style,
    pricing::Quote,
    stock::{PileId, Stock},
    workload::Workload,
};
use crate::{
    amounts::{Amounts, CPU, MEMORY, PODS, UNIVERSAL},
    occupancy::Occupancy,
    supply::{LaneId, ShapeId},
};

/// Piles that a node's rules may refuse before the rest of their bucket is given up on.
const MAX_REFUSALS: u32 = 32;
/// A pod that fewer lanes take counts this many times its size, so that the others remain to fill any gap.
const NARROW_WEIGHT: f64 = 2.0;
/// Stranded worth is lost for good, while a pod passed over fits a later node.
const STRANDED_WEIGHT: f64 = 10.0;
/// Less than all, as small pods are also what closes the last gap on each node.
const SMALL_POD_SHARE: f64 = 0.7;

pub struct Fill {
    pub shape: ShapeId,
    pub load: Vec<(PileId, u32)>,
    /// The pods' worth over the price. Where narrow pods go first, the others only count as a rebate on the price.
    pub efficiency: f64,
}

/// A place in a bucket, walking from its end.
struct Cursor {
    bucket: usize,
    remaining: usize,
    refusals: u32,
    weight: f64,
}

pub struct Filler<'f, 'w> {
    pub workload: &'w Workload<'w>,
    pub stock: &'f mut Stock<'w>,
    pub quotes: &'f [Quote],
    pub style: &'f Style,
    pub work: &'f mut u64,
}

struct Node {
    occupancy: Occupancy,
    load: Vec<(PileId, u32)>,
    /// By dimension: one over the room, and the room's share of the node's worth.
    scales: Vec<(f64, f64)>,
}

impl<'w> Filler<'_, 'w> {
    /// Tries a node of this shape around one pod of `seed`. The stock is left as it was.
    pub fn fill(&mut self, shape: ShapeId, seed: PileId) -> Fill {
        let (room, lane) = (&self.workload.shape(shape).room, self.workload.shape(shape).lane);
        let quote = &self.quotes[self.stock.piles[seed].group];
        let useful = |(room, (price, wanted)): (&i64, (&f64, &i64))| price * (*room).min(*wanted) as f64;
        let worths: Vec<_> = room.iter().zip(quote.prices.iter().zip(quote.demand.iter())).map(useful).collect();
        let total = worths.iter().sum::<f64>() + f64::MIN_POSITIVE;
        let scale = |(dimension, (room, worth)): (usize, (&i64, f64))| {
            // A trace of worth in every resource keeps large pods first even when only whole nodes are scarce.
            (1.0 / (*room).max(1) as f64, worth / total + if dimension < UNIVERSAL { 1e-3 } else { 0.0 })
        };
        let scales = room.iter().zip(worths).enumerate().map(scale).collect();
        let mut node = Node { occupancy: self.workload.shape(shape).occupancy(), load: Vec::new(), scales };

        self.take(&mut node, seed, 1);
        let premium = self.seat_crowds(&mut node, quote, lane, seed);
        let mut cursors = self.cursors(seed, lane);
        self.seat_small_pods(&mut node, &mut cursors, total / quote.cost);
        while let Some(best) = self.best_bucket(&node, &mut cursors) {
            // A third of what would fit, so that a node of many small pods is filled in few steps.
            let batch = self.next_requests(&cursors[best]).map_or(0, |each| each.times_in(&node.occupancy.free) / 3);
            self.take_from(&mut node, &mut cursors[best], batch.max(1));
        }

        let width = |pile: PileId| self.workload.reaches[self.stock.piles[pile].job.reach].width;
        let (mut own, mut others) = (premium, 0.0);
        for &(id, pods) in &node.load {
            let pile = &self.stock.piles[id];
            let worth = pile.job.footprint.requests.worth(&self.quotes[pile.group].prices) * f64::from(pods);
            *(if width(id) <= width(seed) { &mut own } else { &mut others }) += worth;
        }
        node.load.iter().for_each(|(id, pods)| self.stock.piles[*id].left += pods);
        let cost = self.workload.costs[shape];
        let efficiency =
            if self.style.narrow_first && own + others < cost { own / (cost - others) } else { (own + others) / cost };
        Fill {
            shape,
            load: super::merged(node.load),
            efficiency: efficiency * quote.favour(self.workload.twins[shape]),
        }
    }

    fn take(&mut self, node: &mut Node, id: PileId, most: u32) -> u32 {
        let pile = &mut self.stock.piles[id];
        let pods =
            if pile.left == 0 { 0 } else { most.min(pile.left).min(node.occupancy.room_for(pile.job.footprint)) };
        *self.work += 4;
        if pods > 0 {
            pile.left -= pods;
            node.occupancy.add(pile.job.footprint, pods);
            node.load.push((id, pods));
        }
        pods
    }

    fn seat_crowds(&mut self, node: &mut Node, quote: &Quote, lane: LaneId, seed: PileId) -> f64 {
        let mut premium = 0.0;
        for urgent in &quote.urgent {
            let Some(&first) = urgent.piles.first() else { continue };
            let job = self.stock.piles[first].job;
            if !self.workload.reaches[job.reach].lanes.contains(lane) {
                continue;
            }
            let mut seated = u32::from(self.stock.piles[seed].job.cap == job.cap);
            for &pile in urgent.piles.iter().rev() {
                if seated >= urgent.cap {
                    break;
                }
                seated += self.take(node, pile, urgent.cap - seated);
            }
            premium = f64::max(premium, urgent.premium * f64::from(seated) / f64::from(urgent.cap));
        }
        premium
    }

    fn cursors(&self, seed: PileId, lane: LaneId) -> Vec<Cursor> {
        let groups =
            self.stock.groups[self.stock.piles[seed].group].neighbours.iter().map(|id| &self.stock.groups[*id]);
        let admitted = groups.filter(|group| self.workload.reaches[group.reach].lanes.contains(lane));
        let widest = admitted.clone().map(|group| self.workload.reaches[group.reach].width).max().unwrap_or(0);
        let mut cursors = Vec::new();
        for group in admitted {
            let weight = if self.workload.reaches[group.reach].width < widest { NARROW_WEIGHT } else { 1.0 };
            cursors.extend(group.buckets.iter().map(|&bucket| Cursor {
                bucket,
                remaining: self.stock.buckets[bucket].len(),
                refusals: 0,
                weight: weight * self.style.bias(bucket),
            }));
        }
        cursors
    }

    /// The bucket whose next pod adds most worth and strands least. Drops the buckets that are of no more use.
    fn best_bucket(&mut self, node: &Node, cursors: &mut Vec<Cursor>) -> Option<usize> {
        *self.work += cursors.len() as u64;
        let free: &[i64] = &node.occupancy.free;
        let (mut best, mut kept) = ((None, f64::NEG_INFINITY), 0);
        cursors.retain(|cursor| {
            let Some(requests) = self.next_requests(cursor).filter(|each| each.fits_in(free)) else { return false };
            let score = node.score(requests, cursor.weight, self.style.tolerance);
            if score > best.1 {
                best = (Some(kept), score);
            }
            kept += 1;
            true
        });
        best.0
    }

    /// Pods so small that a node's slots run out before its room get their share of each node. Left to the end,
    /// they would need many small nodes.
    fn seat_small_pods(&mut self, node: &mut Node, cursors: &mut [Cursor], share_of_demand: f64) {
        for cursor in cursors {
            let due = (SMALL_POD_SHARE * share_of_demand * f64::from(self.stock.pods[cursor.bucket])).round() as u32;
            if due > 0
                && self
                    .next_requests(cursor)
                    .is_some_and(|each| i64::from(each.times_in(&node.occupancy.free)) >= node.occupancy.free[PODS])
            {
                self.take_from(node, cursor, due);
            }
        }
    }

    fn next_requests(&self, cursor: &Cursor) -> Option<&'w Amounts> {
        let pile = self.stock.buckets[cursor.bucket][cursor.remaining.checked_sub(1)?];
        Some(&self.stock.piles[pile].job.footprint.requests)
    }

    fn take_from(&mut self, node: &mut Node, cursor: &mut Cursor, mut wanted: u32) {
        while wanted > 0 && cursor.remaining > 0 {
            let id = self.stock.buckets[cursor.bucket][cursor.remaining - 1];
            let taken = self.take(node, id, wanted);
            if taken < wanted || self.stock.piles[id].left == 0 {
                cursor.refusals += u32::from(taken == 0 && self.stock.piles[id].left > 0);
                cursor.remaining = if cursor.refusals < MAX_REFUSALS { cursor.remaining - 1 } else { 0 };
            }
            wanted -= taken;
        }
    }
}

impl Node {
    /// The pod's share of the node's worth, less the worth that is stranded once a scarcer resource runs out.
    fn score(&self, requests: &[i64], weight: f64, tolerance: f64) -> f64 {
        let free: &[i64] = &self.occupancy.free;
        let rest = |dimension: usize| (free[dimension] - requests[dimension]) as f64 * self.scales[dimension].0;
        let usable = tolerance * rest(CPU).min(rest(MEMORY)).min(rest(PODS));
        let mut score = 0.0;
        for ((&free, &request), &(scale, share)) in free.iter().zip(requests).zip(&self.scales) {
            let stranded = ((free - request) as f64 * scale - usable).max(0.0);
            score += share * (weight * request as f64 * scale - STRANDED_WEIGHT * stranded);
        }
        score
    }
}
