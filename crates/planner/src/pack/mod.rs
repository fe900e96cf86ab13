//! Chooses new nodes for pods, by price. This is a cutting-stock problem.
//!
//! A small linear program gives each resource a shadow price. A greedy pass buys, node by node, the shape whose
//! fill is worth most for its price. Where pods are too large to pack like a liquid, column generation finds the
//! best mix of whole-node patterns instead. A local search then repacks the most wasteful nodes.

mod fill;
mod greedy;
mod improve;
mod knapsack;
mod patterns;
mod pricing;
mod stock;
mod workload;

use fixedbitset::FixedBitSet;

use self::{
    greedy::Style,
    workload::{JobId, Workload},
};
use crate::{
    demand::Footprint,
    supply::{Market, ShapeId, budget::Budget},
};

/// A first pass that costs this many times the fractional cost is tried again in other styles.
const WORTH_RETRYING: f64 = 1.01;
/// Unless it took about a fifth of a second.
const MAX_RETRIED_WORK: u64 = 10_000_000;

/// Identical pods that may go on new nodes in these lanes.
pub struct Order<'a> {
    pub footprint: &'a Footprint,
    pub lanes: &'a FixedBitSet,
    pub pods: u32,
}

/// Pods by the position of their order.
pub type Load = Vec<(JobId, u32)>;

#[derive(Clone, Debug)]
pub struct Bin {
    pub shape: ShapeId,
    pub load: Load,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// One greedy pass, for a search that packs many times.
    Hasty,
    Thorough {
        seed: u64,
    },
}

/// Packs what the budget allows, trying each rank of lanes before the next.
pub fn pack(market: &Market, orders: &[Order], mut budget: Budget, sparing: bool, effort: Effort) -> Vec<Bin> {
    let mut left: Vec<_> = orders.iter().map(|order| order.pods).collect();
    let (mut bins, mut start) = (Vec::new(), 0);
    for tier in market.lanes.chunk_by(|a, b| a.traits.rank == b.traits.rank) {
        let lanes = start..start + tier.len();
        start = lanes.end;
        let (mut workload, load) = Workload::new(market, orders, &left, lanes, &budget);
        if load.is_empty() {
            continue;
        }
        if sparing && tier.iter().flat_map(|lane| lane.shapes.clone()).any(|id| !market.shapes[id].charges.is_empty()) {
            workload.spare(&budget);
        }
        let mut packed = pack_tier(&workload, &load, &budget, effort);
        if pods_in(&packed) < load.iter().map(|(_, pods)| pods).sum() {
            let mut later = FixedBitSet::with_capacity(market.lanes.len());
            let has_fallback = |job: JobId| {
                later.clone_from(orders[job].lanes);
                later.remove_range(..start);
                market.offers(&later, &workload.jobs[job].alone, &budget).next().is_some()
            };
            packed = captives_first(&workload, &load, has_fallback, &budget, effort).unwrap_or(packed);
        }
        for bin in &packed {
            budget.spend(&market.shapes[bin.shape].charges);
            bin.load.iter().for_each(|(job, pods)| left[*job] -= pods);
        }
        bins.extend(packed);
    }
    bins
}

/// Where a rank cannot take all, its room goes first to the pods that no later rank takes.
fn captives_first(
    workload: &Workload,
    load: &Load,
    mut has_fallback: impl FnMut(JobId) -> bool,
    budget: &Budget,
    effort: Effort,
) -> Option<Vec<Bin>> {
    let (flexible, captive): (Load, Load) = load.iter().partition(|(job, _)| has_fallback(*job));
    if flexible.is_empty() || captive.is_empty() {
        return None;
    }
    let (mut bins, mut budget) = (pack_tier(workload, &captive, budget, effort), budget.clone());
    bins.iter().for_each(|bin| budget.spend(&workload.shape(bin.shape).charges));
    bins.extend(pack_tier(workload, &flexible, &budget, effort));
    Some(bins)
}

fn pack_tier(workload: &Workload, load: &Load, budget: &Budget, effort: Effort) -> Vec<Bin> {
    let mut packing = greedy::pack(workload, load, budget.clone(), &Style::plain());
    let Effort::Thorough { seed } = effort else { return packing.bins };
    for style in Style::alternatives() {
        if workload.cost(&packing.bins) <= packing.ideal * WORTH_RETRYING || packing.work > MAX_RETRIED_WORK {
            break;
        }
        let other = greedy::pack(workload, load, budget.clone(), &style);
        packing.keep_if_better(workload, other.bins);
    }
    if let Some((bins, ideal)) = patterns::repack(workload, load, &packing, budget) {
        packing.ideal = packing.ideal.max(ideal);
        packing.keep_if_better(workload, bins);
    }
    improve::improve(workload, packing, budget.clone(), seed)
}

fn pods_in(bins: &[Bin]) -> u32 {
    bins.iter().flat_map(|bin| &bin.load).map(|(_, pods)| pods).sum()
}

/// Adds up the entries of each job.
pub fn merged(mut load: Load) -> Load {
    load.sort_unstable();
    load.dedup_by(|later, kept| {
        let same = later.0 == kept.0;
        kept.1 += if same { later.1 } else { 0 };
        same
    });
    load
}
