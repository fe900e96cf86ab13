//! Finds, among some nodes, the set whose removal saves most beyond what its evictions cost.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tenon_model::{ClaimSpec, DisruptionReason};

use super::{
    candidates::{Candidates, pool_of},
    cast::Cast,
    estimate::Estimate,
    sketch::Sketch,
    trial::Trial,
};
use crate::{
    pack::Effort,
    place::fleet::{Fleet, HostId},
};

/// What a review may spend on improving its moves, in units of some twenty nanoseconds.
pub const WORK: u64 = 20_000_000;
/// Trials in a row without a gain, after which there is probably nothing to find.
const PATIENCE: usize = 64;
/// Nodes are picked by tournament, so the likelier ones are tried more often.
const TOURNAMENT: usize = 3;
/// What a thorough packing may cost for each unit that a hasty one does.
const HASTE: f64 = 0.99;
const LEAST_FOR_THOROUGH: u64 = 2_000_000;

pub struct Found<'p> {
    pub trial: Trial<'p>,
    pub claims: Vec<Arc<ClaimSpec>>,
    gain: f64,
}

pub struct Search<'s, 'p> {
    pub cast: &'s Cast<'p>,
    pub fleet: &'s Fleet<'p>,
    pub candidates: &'s Candidates<'p>,
    pub reason: DisruptionReason,
    /// The work after which it stops climbing.
    pub allowance: u64,
    pub best: Option<Found<'p>>,
    pub work: u64,
}

impl<'p> Search<'_, 'p> {
    /// Tries these sources; if they will not do, then fewer and fewer of them.
    pub fn start_from(&mut self, sources: &[HostId], order_seed: u64) {
        let mut sources = self.within_budgets(sources.iter().copied());
        while !sources.is_empty() {
            let dropped = self.attempt(sources.clone(), order_seed);
            if dropped.is_empty() {
                return;
            }
            sources.retain(|host| !dropped.contains(host));
        }
    }

    /// Tries sets of `pool`'s nodes that a rough model finds good, for half of the work.
    pub fn explore(&mut self, pool: &[HostId], seed: u64) {
        let has_work = |search: &Self| search.work < search.allowance / 2;
        let estimate = has_work(self).then(|| Estimate::new(self.cast, self.fleet, self.candidates, pool));
        let Some(estimate) = estimate.flatten() else { return };
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut tried = Vec::new();
        for _ in 0..PATIENCE {
            let sources = estimate.propose(&mut random);
            self.work += estimate.work();
            if !has_work(self) {
                break;
            }
            if !tried.contains(&sources) {
                self.start_from(&sources, random.random());
                tried.push(sources);
            }
        }
    }

    /// Adds, drops and swaps nodes of `pool`, which has the likeliest first, until the work is spent.
    pub fn climb(&mut self, pool: &[HostId], seed: u64) {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut failures = 0;
        while self.work < self.allowance && failures < PATIENCE.min(4 << pool.len().min(8)) {
            let (gain, mut sources) =
                self.best.as_ref().map_or((0.0, Vec::new()), |best| (best.gain, best.trial.sources.clone()));
            let (drops, adds) = match (sources.is_empty(), random.random_range(0..8)) {
                (true, roll) => (0, 1 + roll / 2),
                (false, 0 | 1) => (1, 0),
                (false, 2 | 3) => (0, 1),
                (false, 4 | 5) => (1, 1),
                (false, 6) => (1, 2),
                (false, _) => (0, 0),
            };
            let mut others: Vec<_> = pool.iter().copied().filter(|host| !sources.contains(host)).collect();
            for _ in 0..drops {
                let from_the_end = tournament(sources.len(), &mut random);
                sources.remove(sources.len() - 1 - from_the_end);
            }
            for _ in 0..adds.min(others.len()) {
                sources.push(others.remove(tournament(others.len(), &mut random)));
            }
            self.start_from(&sources, random.random());
            failures = if self.best.as_ref().is_some_and(|best| best.gain > gain) { 0 } else { failures + 1 };
        }
    }

    fn within_budgets(&self, sources: impl Iterator<Item = HostId>) -> Vec<HostId> {
        let mut left = crate::OrderedMap::default();
        let is_allowed = |host: &HostId| {
            let pool = pool_of(self.cast.problem.nodes[*host].node);
            let left = left.entry(pool).or_insert_with(|| self.candidates.allowance(pool, self.reason));
            left.checked_sub(1).map(|fewer| *left = fewer).is_some()
        };
        sources.filter(is_allowed).collect()
    }

    /// Keeps the move if it is the best so far. Returns sources without which another attempt would do better.
    fn attempt(&mut self, sources: Vec<HostId>, order_seed: u64) -> Vec<HostId> {
        let toll = self.candidates.joint_toll(sources.iter().map(|host| self.cast.problem.nodes[*host].node));
        let must_save = (self.reason == DisruptionReason::Underutilized).then_some(toll);
        let sketch = Sketch::new(self.cast, self.fleet, sources, order_seed, must_save);
        self.work += sketch.work;
        let to_beat = self.best.as_ref().map_or(0.0, |best| best.gain * (1.0 + 1e-9));
        if self.reason == DisruptionReason::Underutilized && sketch.rest.homeless.is_empty() {
            let bought_back = sketch.bought_back();
            if !bought_back.is_empty() || sketch.removed - HASTE * sketch.bought - toll < to_beat {
                return bought_back;
            }
        }
        let trial = sketch.finish(if self.allowance < LEAST_FOR_THOROUGH { Effort::Hasty } else { self.fleet.effort });
        self.work += trial.work;
        let gain = trial.saving - toll.max(trial.hazards.allowance());
        let mut blamed: Vec<_> = trial.homeless.iter().map(|pod| pod.host).collect();
        blamed.extend(trial.dangers(self.candidates, self.reason).into_iter().map(|(source, _)| source));
        if blamed.is_empty() {
            if self.reason == DisruptionReason::Underutilized && gain < to_beat {
                return Vec::new();
            }
            if let (claims, None) = trial.claims(self.candidates, self.reason) {
                self.best = Some(Found { trial, claims, gain });
                return Vec::new();
            }
        }
        // Pods that compete for the same room may all be homeless, and yet some of them would fit.
        let mut culprits = trial.sources;
        culprits.retain(|host| blamed.is_empty() || blamed.contains(host));
        culprits.split_off(culprits.len() / 2)
    }
}

/// A position below `count`, more often a low one.
fn tournament(count: usize, random: &mut ChaCha8Rng) -> usize {
    (0..TOURNAMENT).map(|_| random.random_range(0..count as u32) as usize).min().unwrap_or(0)
}
