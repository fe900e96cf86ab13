//! Column generation: the best mix of whole-node patterns, for pods so large that fractions are misleading.

use rustc_hash::FxHashMap;

use super::{
    Bin, Load,
    greedy::{self, Heuristic, Packing},
    knapsack::{self, KnapsackItem},
    merged, pods_in,
    problem::{GroupSetId, ItemId, PackingProblem},
};
use crate::{
    OrderedMap, OrderedSet,
    amounts::{Amounts, PODS},
    covering_lp::CoveringLp,
    supply::{ShapeId, headroom::Headroom},
};

/// A greedy packing within this factor of the fractional cost leaves patterns little to gain.
const WORTH_TRYING: f64 = 1.015;
/// With fewer nodes than this for each size class, rounding the mix loses what it gains.
const MIN_BINS_PER_SIZE_CLASS: usize = 2;
/// Each pivot costs the square of this.
const MAX_SIZE_CLASSES: usize = 256;
/// In the greedy pass's units.
const BASE_WORK: u64 = 2_000_000;
const WORK_PER_BIN: u64 = 4_000;

/// Items that are interchangeable in a pattern.
struct SizeClass<'w> {
    group_set: GroupSetId,
    size: &'w Amounts,
    most_per_node: u32,
    items: Load,
}

/// A shape, and its pods by size class.
type Pattern = (ShapeId, Vec<(usize, u32)>);

/// Also returns what the best mix costs before rounding, a far better target for such pods than the fractional cost.
pub fn repack(problem: &PackingProblem, load: &Load, first: &Packing, headroom: &Headroom) -> Option<(Vec<Bin>, f64)> {
    if problem.cost(&first.bins) <= first.ideal * WORTH_TRYING {
        return None;
    }
    let mut size_classes = size_classes(problem, load, first.bins.len());
    if size_classes.len() > MAX_SIZE_CLASSES || first.bins.len() < MIN_BINS_PER_SIZE_CLASS * size_classes.len() {
        return None;
    }
    let mut headroom = headroom.clone();
    let mut bins = Vec::new();
    let (mix, ideal) = best_mix(problem, &size_classes, first, &headroom);
    for (pattern, times) in mix {
        let charges = &problem.shape(pattern.0).charges;
        for _ in 0..times {
            if !headroom.affords(charges) {
                break;
            }
            let Some(bin) = build_bin(problem, &mut size_classes, &pattern) else { break };
            headroom.spend(charges);
            bins.push(bin);
        }
    }
    let rest: Load = size_classes.iter().flat_map(|size_class| &size_class.items).copied().collect();
    bins.extend(greedy::pack(problem, &rest, headroom, &Heuristic::plain()).bins);
    Some((bins, ideal))
}

fn size_classes<'w>(problem: &'w PackingProblem, load: &Load, bins: usize) -> Vec<SizeClass<'w>> {
    let mut size_classes = OrderedMap::<_, Load>::default();
    for &(id, pods) in load {
        let item = &problem.items[id];
        // A cap only shapes the mix if its pods need a good part of the nodes.
        let per_node_limit =
            item.per_node_limit.filter(|(_, per_node_limit)| pods.div_ceil(*per_node_limit) as usize * 10 > bins);
        size_classes.entry((item.group_set, &item.alone, per_node_limit)).or_default().push((id, pods));
    }
    let size_class = |((group_set, size, per_node_limit), mut items): ((_, _, Option<(_, u32)>), Load)| {
        items.sort_by_key(|(item, _)| problem.items[*item].per_node_limit.is_some());
        let pods = items.iter().map(|(_, pods)| pods).sum();
        SizeClass {
            group_set,
            size,
            most_per_node: per_node_limit.map_or(pods, |(_, per_node_limit)| per_node_limit.min(pods)),
            items,
        }
    };
    size_classes.into_iter().map(size_class).collect()
}

fn best_mix(
    problem: &PackingProblem,
    size_classes: &[SizeClass],
    first: &Packing,
    headroom: &Headroom,
) -> (Vec<(Pattern, usize)>, f64) {
    let demand =
        size_classes.iter().map(|size_class| size_class.items.iter().map(|(_, pods)| f64::from(*pods)).sum()).collect();
    let highest_price = first.bins.iter().fold(0.0, |most, bin| f64::max(most, problem.costs[bin.shape]));
    let mut lp = CoveringLp::new(demand, 2.0 * highest_price * f64::from(pods_in(&first.bins)));
    let mut patterns = OrderedSet::<Pattern>::default();
    let mut offer = |lp: &mut CoveringLp, pattern: Pattern| {
        let is_new = !patterns.contains(&pattern);
        if is_new {
            lp.add(
                problem.costs[pattern.0],
                pattern.1.iter().map(|(size_class, pods)| (*size_class, f64::from(*pods))),
            );
            patterns.insert(pattern);
        }
        is_new
    };
    let items = size_classes
        .iter()
        .enumerate()
        .flat_map(|(id, size_class)| size_class.items.iter().map(move |(item, _)| (*item, id)));
    let size_class_of: FxHashMap<ItemId, usize> = items.collect();
    for bin in &first.bins {
        offer(&mut lp, (bin.shape, merged(bin.load.iter().map(|(item, pods)| (size_class_of[item], *pods)).collect())));
    }

    let group_sets: OrderedSet<_> = size_classes.iter().map(|size_class| size_class.group_set).collect();
    let mut shapes: OrderedSet<_> =
        group_sets.iter().flat_map(|group_set| &problem.group_sets[*group_set].shapes).copied().collect();
    shapes.retain(|id| !problem.shape(*id).last_resort && headroom.affords(&problem.shape(*id).charges));
    let weights = room_weights(problem, size_classes, &shapes);
    let mut work_left = BASE_WORK + WORK_PER_BIN * first.bins.len() as u64;
    let mut improving = true;
    while improving && work_left > 0 {
        work_left = work_left.saturating_sub(lp.solve() / 8);
        let values = lp.prices();
        improving = false;
        for &id in &shapes {
            let shape = problem.shape(id);
            let admitted = size_classes
                .iter()
                .enumerate()
                .filter(|(_, size_class)| problem.group_sets[size_class.group_set].groups.contains(shape.group));
            let knapsack_items = admitted.map(|(id, size_class)| KnapsackItem {
                id,
                size: size_class.size,
                value: values[id],
                most: size_class.most_per_node,
            });
            let (load, work) =
                knapsack::best_load(knapsack_items.collect(), &shape.room, &weights, problem.costs[id] * 1.001);
            work_left = work_left.saturating_sub(work);
            improving |= load.is_some_and(|load| offer(&mut lp, (id, merged(load))));
        }
    }
    lp.solve();
    let whole = |(pattern, times): (usize, f64)| (patterns[pattern].clone(), (times + 1e-6) as usize);
    (lp.purchases().map(whole).collect(), lp.cost())
}

/// The shadow prices of the resources, which make a tight bound for the knapsack search.
fn room_weights(problem: &PackingProblem, size_classes: &[SizeClass], shapes: &OrderedSet<ShapeId>) -> Vec<f64> {
    let mut demand = Amounts::zero(size_classes[0].size.len());
    for size_class in size_classes.iter() {
        demand.add(size_class.size, size_class.items.iter().map(|(_, pods)| i64::from(*pods)).sum());
    }
    let offers = shapes.iter().map(|id| (problem.costs[*id], &problem.shape(*id).room));
    let mut weights = crate::covering_lp::resource_prices(&demand, offers);
    weights[PODS] += f64::MIN_POSITIVE;
    weights
}

/// Makes one node of a pattern from the pods that are left. One that comes out short is not worth its price.
fn build_bin(problem: &PackingProblem, size_classes: &mut [SizeClass], (shape, counts): &Pattern) -> Option<Bin> {
    let mut occupancy = problem.shape(*shape).occupancy();
    let mut taken = Vec::new();
    for &(size_class, mut wanted) in counts {
        for (at, &(item, left)) in size_classes[size_class].items.iter().enumerate().rev() {
            let footprint = problem.items[item].footprint;
            let pods = wanted.min(left).min(occupancy.room_for(footprint));
            if pods > 0 {
                occupancy.add(footprint, pods);
                taken.push((size_class, at, pods));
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
    let take = |(size_class, at, pods): (usize, usize, u32)| {
        let items = &mut size_classes[size_class].items;
        items[at].1 -= pods;
        (if items[at].1 == 0 { items.remove(at).0 } else { items[at].0 }, pods)
    };
    Some(Bin { shape: *shape, load: taken.into_iter().map(take).collect() })
}
