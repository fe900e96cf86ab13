//! Fills one node: large pods first, while keeping what is left of each resource in proportion.

use super::{
    greedy::Heuristic,
    pricing::ShadowPrices,
    problem::PackingProblem,
    remaining::{CohortId, Remaining, RemainingId},
};
use crate::{
    amounts::{Amounts, CPU, MEMORY, PODS, UNIVERSAL},
    ids::IdVec,
    occupancy::Occupancy,
    supply::{GroupId, ShapeId},
};

/// Entries that a node's rules may refuse before the rest of their bucket is given up on.
const MAX_REFUSALS: u32 = 32;
/// A pod that fewer groups take counts this many times its size, so that the others remain to fill any gap.
const NARROW_WEIGHT: f64 = 2.0;
/// Unusable room is lost for good, while a pod that is passed over fits a later node.
const STRANDED_WEIGHT: f64 = 10.0;
/// Less than all, as small pods are also what closes the last gap on each node.
const SMALL_POD_SHARE: f64 = 0.7;

pub struct Fill {
    pub shape: ShapeId,
    pub load: Vec<(RemainingId, u32)>,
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
    pub problem: &'w PackingProblem<'w>,
    pub remaining: &'f mut Remaining<'w>,
    pub prices_by_cohort: &'f IdVec<CohortId, ShadowPrices>,
    pub heuristic: &'f Heuristic,
    pub work: &'f mut u64,
}

struct PartialNode {
    occupancy: Occupancy,
    load: Vec<(RemainingId, u32)>,
    /// By dimension: one over the room, and the room's share of the node's worth.
    scales: Vec<(f64, f64)>,
}

impl<'w> Filler<'_, 'w> {
    /// Tries a node of this shape around one pod of `first_entry`. The remaining pods are left as they were.
    pub fn fill(&mut self, shape: ShapeId, first_entry: RemainingId) -> Fill {
        let room = &self.problem.shape(shape).room;
        let group = self.problem.shape(shape).group;
        let shadow_prices = &self.prices_by_cohort[self.remaining.entries[first_entry].cohort];
        let useful = |(room, (price, wanted)): (&i64, (&f64, &i64))| price * (*room).min(*wanted) as f64;
        let worths: Vec<_> =
            room.iter().zip(shadow_prices.prices.iter().zip(shadow_prices.demand.iter())).map(useful).collect();
        let total = worths.iter().sum::<f64>() + f64::MIN_POSITIVE;
        let scale = |(dimension, (room, worth)): (usize, (&i64, f64))| {
            // A small weight on every resource keeps large pods first even when only whole nodes are scarce.
            (1.0 / (*room).max(1) as f64, worth / total + if dimension < UNIVERSAL { 1e-3 } else { 0.0 })
        };
        let scales = room.iter().zip(worths).enumerate().map(scale).collect();
        let mut node = PartialNode { occupancy: self.problem.shape(shape).occupancy(), load: Vec::new(), scales };

        self.take(&mut node, first_entry, 1);
        let premium = self.add_host_limited(&mut node, shadow_prices, group, first_entry);
        let mut cursors = self.cursors(first_entry, group);
        self.add_small_pods(&mut node, &mut cursors, total / shadow_prices.cost);
        while let Some(best) = self.best_bucket(&node, &mut cursors) {
            // A third of what would fit, so that a node of many small pods is filled in few steps.
            let batch = self.next_requests(&cursors[best]).map_or(0, |each| each.times_in(&node.occupancy.free) / 3);
            self.take_from(&mut node, &mut cursors[best], batch.max(1));
        }

        let width = |entry: RemainingId| self.problem.group_sets[self.remaining.entries[entry].item.group_set].width;
        let mut own = premium;
        let mut others = 0.0;
        for &(id, pods) in &node.load {
            let entry = &self.remaining.entries[id];
            let worth =
                entry.item.footprint.requests.worth(&self.prices_by_cohort[entry.cohort].prices) * f64::from(pods);
            if width(id) <= width(first_entry) {
                own += worth;
            } else {
                others += worth;
            }
        }
        for (id, pods) in &node.load {
            self.remaining.entries[*id].left += pods;
        }
        let cost = self.problem.costs[shape];
        let efficiency = if self.heuristic.narrow_first && own + others < cost {
            own / (cost - others)
        } else {
            (own + others) / cost
        };
        Fill {
            shape,
            load: super::merged(node.load),
            efficiency: efficiency * shadow_prices.favour(self.problem.equivalents[shape]),
        }
    }

    fn take(&mut self, node: &mut PartialNode, id: RemainingId, most: u32) -> u32 {
        let entry = &mut self.remaining.entries[id];
        let pods =
            if entry.left == 0 { 0 } else { most.min(entry.left).min(node.occupancy.room_for(entry.item.footprint)) };
        *self.work += 4;
        if pods > 0 {
            entry.left -= pods;
            node.occupancy.add(entry.item.footprint, pods);
            node.load.push((id, pods));
        }
        pods
    }

    fn add_host_limited(
        &mut self,
        node: &mut PartialNode,
        shadow_prices: &ShadowPrices,
        group: GroupId,
        first_entry: RemainingId,
    ) -> f64 {
        let mut premium = 0.0;
        for on_every_node in &shadow_prices.on_every_node {
            let Some(&first) = on_every_node.entries.first() else { continue };
            let item = self.remaining.entries[first].item;
            if !self.problem.group_sets[item.group_set].groups.contains(group) {
                continue;
            }
            let mut placed = u32::from(self.remaining.entries[first_entry].item.per_node_limit == item.per_node_limit);
            for &entry in on_every_node.entries.iter().rev() {
                if placed >= on_every_node.per_node_limit {
                    break;
                }
                placed += self.take(node, entry, on_every_node.per_node_limit - placed);
            }
            premium =
                f64::max(premium, on_every_node.premium * f64::from(placed) / f64::from(on_every_node.per_node_limit));
        }
        premium
    }

    fn cursors(&self, first_entry: RemainingId, group: GroupId) -> Vec<Cursor> {
        let cohorts = self.remaining.cohorts[self.remaining.entries[first_entry].cohort]
            .neighbours
            .iter()
            .map(|id| &self.remaining.cohorts[*id]);
        let admitted = cohorts.filter(|cohort| self.problem.group_sets[cohort.group_set].groups.contains(group));
        let widest = admitted.clone().map(|cohort| self.problem.group_sets[cohort.group_set].width).max().unwrap_or(0);
        let mut cursors = Vec::new();
        for cohort in admitted {
            let weight = if self.problem.group_sets[cohort.group_set].width < widest { NARROW_WEIGHT } else { 1.0 };
            cursors.extend(cohort.buckets.iter().map(|&bucket| Cursor {
                bucket,
                remaining: self.remaining.buckets[bucket].len(),
                refusals: 0,
                weight: weight * self.heuristic.bias(bucket),
            }));
        }
        cursors
    }

    /// The bucket whose next pod adds most worth and strands least. Drops the buckets that are of no more use.
    fn best_bucket(&mut self, node: &PartialNode, cursors: &mut Vec<Cursor>) -> Option<usize> {
        *self.work += cursors.len() as u64;
        let free: &[i64] = &node.occupancy.free;
        let mut best = (None, f64::NEG_INFINITY);
        let mut kept = 0;
        cursors.retain(|cursor| {
            let Some(requests) = self.next_requests(cursor).filter(|each| each.fits_in(free)) else { return false };
            let score = node.score(requests, cursor.weight, self.heuristic.tolerance);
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
    fn add_small_pods(&mut self, node: &mut PartialNode, cursors: &mut [Cursor], share_of_demand: f64) {
        for cursor in cursors {
            let due =
                (SMALL_POD_SHARE * share_of_demand * f64::from(self.remaining.pods[cursor.bucket])).round() as u32;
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
        let entry = self.remaining.buckets[cursor.bucket][cursor.remaining.checked_sub(1)?];
        Some(&self.remaining.entries[entry].item.footprint.requests)
    }

    fn take_from(&mut self, node: &mut PartialNode, cursor: &mut Cursor, mut wanted: u32) {
        while wanted > 0 && cursor.remaining > 0 {
            let id = self.remaining.buckets[cursor.bucket][cursor.remaining - 1];
            let taken = self.take(node, id, wanted);
            if taken < wanted || self.remaining.entries[id].left == 0 {
                cursor.refusals += u32::from(taken == 0 && self.remaining.entries[id].left > 0);
                cursor.remaining = if cursor.refusals < MAX_REFUSALS { cursor.remaining - 1 } else { 0 };
            }
            wanted -= taken;
        }
    }
}

impl PartialNode {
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
