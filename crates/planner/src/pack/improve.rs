//! Local search: empties a few nodes, wasteful ones above all, and packs their pods again with another heuristic.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{
    Bin,
    greedy::{self, Heuristic, Packing},
    merged, pods_in,
    problem::{ItemId, PackingProblem},
};
use crate::{ids::IdVec, supply::headroom::Headroom};

/// The search's work limit when the packing is `USUAL_GAP` above the fractional cost, in the greedy pass's units of
/// some twenty nanoseconds. It grows with the cube of the gap, up to `MOST_EFFORT` times as much.
const BASE_WORK: f64 = 30_000.0;
const WORK_PER_POD: f64 = 200.0;
const USUAL_GAP: f64 = 0.01;
const MOST_EFFORT: f64 = 24.0;
/// In a larger plan the last few nodes, which are what the search improves, matter less and less.
const MOST_PODS: u32 = 1000;
/// Failures in a row, for each node, after which there is probably nothing to find.
const MOST_FAILURES_PER_BIN: usize = 24;
/// Nodes are picked by tournament: the most wasteful of this many, drawn at random.
const TOURNAMENT: usize = 6;

pub fn improve(problem: &PackingProblem, packing: Packing, mut headroom: Headroom, seed: u64) -> Vec<Bin> {
    let mut worths = IdVec::<ItemId, f64>::filled(0.0, problem.items.len());
    for (item, worth) in &packing.worths {
        worths[*item] = *worth;
    }
    let waste = |bin: &Bin| {
        problem.costs[bin.shape] - bin.load.iter().map(|(item, pods)| worths[*item] * f64::from(*pods)).sum::<f64>()
    };
    let mut cost = problem.cost(&packing.bins);
    let pods = pods_in(&packing.bins);
    let mut spent = 0;
    for bin in &packing.bins {
        headroom.spend(&problem.shape(bin.shape).charges);
    }
    let mut bins: Vec<_> = packing.bins.into_iter().map(|bin| (waste(&bin) / problem.costs[bin.shape], bin)).collect();

    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut failures = 0;
    while spent < work_limit(pods, cost / packing.ideal - 1.0) && failures < MOST_FAILURES_PER_BIN * bins.len() {
        let emptied = pick(&mut bins, &mut rng);
        let load = merged(emptied.iter().flat_map(|bin| bin.load.iter().copied()).collect());
        for bin in &emptied {
            headroom.refund(&problem.shape(bin.shape).charges);
        }
        let attempt = greedy::pack(problem, &load, headroom.clone(), &Heuristic::random(&mut rng));
        spent += attempt.work;

        let saving = problem.cost(&emptied) - problem.cost(&attempt.bins);
        let last_resorts = |bins: &[Bin]| bins.iter().filter(|bin| problem.shape(bin.shape).last_resort).count();
        // An equally cheap packing is taken too: it moves the waste about, which opens new chances.
        let is_taken = saving > -1e-12 * cost
            && pods_in(&attempt.bins) == pods_in(&emptied)
            && last_resorts(&attempt.bins) <= last_resorts(&emptied);
        failures = if is_taken && saving > 1e-9 * cost { 0 } else { failures + 1 };
        if is_taken {
            cost -= saving;
        }
        for bin in if is_taken { attempt.bins } else { emptied } {
            headroom.spend(&problem.shape(bin.shape).charges);
            bins.push((waste(&bin) / problem.costs[bin.shape], bin));
        }
    }
    bins.into_iter().map(|(_, bin)| bin).collect()
}

fn work_limit(pods: u32, gap: f64) -> u64 {
    let effort = (gap.max(0.0) / USUAL_GAP).powi(3).min(MOST_EFFORT);
    (effort * (BASE_WORK + WORK_PER_POD * f64::from(pods.min(MOST_PODS)))) as u64
}

fn pick(bins: &mut Vec<(f64, Bin)>, rng: &mut ChaCha8Rng) -> Vec<Bin> {
    let count = rng.random_range(2..=5).min(bins.len());
    let one = |picked: usize| {
        // The last is any node at all: a full one may hold just the pods that the others lack.
        let draws = if picked + 1 == count { 1 } else { TOURNAMENT };
        let drawn = (0..draws).map(|_| rng.random_range(0..bins.len() as u32) as usize);
        let worst = drawn.max_by(|a, b| bins[*a].0.total_cmp(&bins[*b].0)).unwrap_or(0);
        bins.swap_remove(worst).1
    };
    (0..count).map(one).collect()
}
