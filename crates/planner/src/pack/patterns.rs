//! Column generation: the best mix of whole-node patterns, for pods too large to pack like a liquid.

use rustc_hash::FxHashMap;

use super::{
    Bin, Load,
    greedy::{self, Packing, Style},
    knapsack::{self, Item},
    merged, pods_in,
    workload::{JobId, ReachId, Workload},
};
use crate::{
    OrderedMap, OrderedSet,
    amounts::{Amounts, PODS},
    cover::Cover,
    supply::{ShapeId, budget::Budget},
};

/// A greedy packing within this factor of the fractional cost leaves patterns little to gain.
const WORTH_TRYING: f64 = 1.015;
/// With fewer nodes than this for each kind of pod, rounding the mix loses what it gains.
const MIN_BINS_PER_KIND: usize = 2;
/// Each pivot costs the square of this.
const MAX_KINDS: usize = 256;
/// In the greedy pass's units.
const BASE_WORK: u64 = 2_000_000;
const WORK_PER_BIN: u64 = 4_000;

/// Jobs that are interchangeable in a pattern.
struct Kind<'w> {
    reach: ReachId,
    size: &'w Amounts,
    most_per_node: u32,
    jobs: Load,
}

/// A shape, and its pods by kind.
type Pattern = (ShapeId, Vec<(usize, u32)>);

/// Also returns what the best mix costs before rounding, a far better yardstick for such pods than pouring them.
pub fn repack(workload: &Workload, load: &Load, first: &Packing, budget: &Budget) -> Option<(Vec<Bin>, f64)> {
    if workload.cost(&first.bins) <= first.ideal * WORTH_TRYING {
        return None;
    }
    let mut kinds = kinds(workload, load, first.bins.len());
    if kinds.len() > MAX_KINDS || first.bins.len() < MIN_BINS_PER_KIND * kinds.len() {
        return None;
    }
    let mut budget = budget.clone();
    let mut bins = Vec::new();
    let (mix, ideal) = best_mix(workload, &kinds, first, &budget);
    for (pattern, times) in mix {
        let charges = &workload.shape(pattern.0).charges;
        for _ in 0..times {
            let Some(bin) = budget.affords(charges).then(|| cast(workload, &mut kinds, &pattern)).flatten() else {
                break;
            };
            budget.spend(charges);
            bins.push(bin);
        }
    }
    let rest: Load = kinds.iter().flat_map(|kind| &kind.jobs).copied().collect();
    bins.extend(greedy::pack(workload, &rest, budget, &Style::plain()).bins);
    Some((bins, ideal))
}

fn kinds<'w>(workload: &'w Workload, load: &Load, bins: usize) -> Vec<Kind<'w>> {
    let mut kinds = OrderedMap::<_, Load>::default();
    for &(id, pods) in load {
        let job = &workload.jobs[id];
        // A cap only shapes the mix if its pods need a good part of the nodes.
        let cap = job.cap.filter(|(_, cap)| pods.div_ceil(*cap) as usize * 10 > bins);
        kinds.entry((job.reach, &job.alone, cap)).or_default().push((id, pods));
    }
    let kind = |((reach, size, cap), mut jobs): ((_, _, Option<(_, u32)>), Load)| {
        jobs.sort_by_key(|(job, _)| workload.jobs[*job].cap.is_some());
        let pods = jobs.iter().map(|(_, pods)| pods).sum();
        Kind { reach, size, most_per_node: cap.map_or(pods, |(_, cap)| cap.min(pods)), jobs }
    };
    kinds.into_iter().map(kind).collect()
}

fn best_mix(workload: &Workload, kinds: &[Kind], first: &Packing, budget: &Budget) -> (Vec<(Pattern, usize)>, f64) {
    let demand = kinds.iter().map(|kind| kind.jobs.iter().map(|(_, pods)| f64::from(*pods)).sum()).collect();
    let dearest = first.bins.iter().fold(0.0, |most, bin| f64::max(most, workload.costs[bin.shape]));
    let mut cover = Cover::new(demand, 2.0 * dearest * f64::from(pods_in(&first.bins)));
    let mut patterns = OrderedSet::<Pattern>::default();
    let mut offer = |cover: &mut Cover, pattern: Pattern| {
        let is_new = !patterns.contains(&pattern);
        if is_new {
            cover.add(workload.costs[pattern.0], pattern.1.iter().map(|(kind, pods)| (*kind, f64::from(*pods))));
            patterns.insert(pattern);
        }
        is_new
    };
    let jobs = kinds.iter().enumerate().flat_map(|(id, kind)| kind.jobs.iter().map(move |(job, _)| (*job, id)));
    let kind_of: FxHashMap<JobId, usize> = jobs.collect();
    for bin in &first.bins {
        offer(&mut cover, (bin.shape, merged(bin.load.iter().map(|(job, pods)| (kind_of[job], *pods)).collect())));
    }

    let reaches: OrderedSet<_> = kinds.iter().map(|kind| kind.reach).collect();
    let mut shapes: OrderedSet<_> =
        reaches.iter().flat_map(|reach| &workload.reaches[*reach].shapes).copied().collect();
    shapes.retain(|id| !workload.shape(*id).last_resort && budget.affords(&workload.shape(*id).charges));
    let weights = room_weights(workload, kinds, &shapes);
    let mut allowance = BASE_WORK + WORK_PER_BIN * first.bins.len() as u64;
    let mut improving = true;
    while improving && allowance > 0 {
        allowance = allowance.saturating_sub(cover.solve() / 8);
        let values = cover.prices();
        improving = false;
        for &id in &shapes {
            let shape = workload.shape(id);
            let admitted = kinds.iter().enumerate().filter(|(_, kind)| workload.reaches[kind.reach].lanes[shape.lane]);
            let items =
                admitted.map(|(id, kind)| Item { id, size: kind.size, value: values[id], most: kind.most_per_node });
            let (load, work) = knapsack::best_load(items.collect(), &shape.room, &weights, workload.costs[id] * 1.001);
            allowance = allowance.saturating_sub(work);
            improving |= load.is_some_and(|load| offer(&mut cover, (id, merged(load))));
        }
    }
    cover.solve();
    let whole = |(pattern, times): (usize, f64)| (patterns[pattern].clone(), (times + 1e-6) as usize);
    (cover.purchases().map(whole).collect(), cover.cost())
}

/// The shadow prices of the resources, which make a tight bound for the knapsack search.
fn room_weights(workload: &Workload, kinds: &[Kind], shapes: &OrderedSet<ShapeId>) -> Vec<f64> {
    let mut demand = Amounts::zero(kinds[0].size.len());
    kinds.iter().for_each(|kind| demand.add(kind.size, kind.jobs.iter().map(|(_, pods)| i64::from(*pods)).sum()));
    let offers = shapes.iter().map(|id| (workload.costs[*id], &workload.shape(*id).room));
    let mut weights = crate::cover::resource_prices(&demand, offers);
    weights[PODS] += f64::MIN_POSITIVE;
    weights
}

/// Makes one node of a pattern from the pods that are left. One that comes out short is not worth its price.
fn cast(workload: &Workload, kinds: &mut [Kind], (shape, counts): &Pattern) -> Option<Bin> {
    let mut occupancy = workload.shape(*shape).occupancy();
    let mut taken = Vec::new();
    for &(kind, mut wanted) in counts {
        for (at, &(job, left)) in kinds[kind].jobs.iter().enumerate().rev() {
            let footprint = workload.jobs[job].footprint;
            let pods = wanted.min(left).min(occupancy.room_for(footprint));
            if pods > 0 {
                occupancy.add(footprint, pods);
                taken.push((kind, at, pods));
                wanted -= pods;
            }
            if wanted == 0 {
                break;
            }
        }
        if wanted > 0 {
            return None;
        }
    }
    let take = |(kind, at, pods): (usize, usize, u32)| {
        let jobs = &mut kinds[kind].jobs;
        jobs[at].1 -= pods;
        (if jobs[at].1 == 0 { jobs.remove(at).0 } else { jobs[at].0 }, pods)
    };
    Some(Bin { shape: *shape, load: taken.into_iter().map(take).collect() })
}
