//! Finds, among some nodes, the set whose removal saves most beyond what its evictions cost.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tenon_model::{Cause, ClaimSpec};

use super::{
    candidates::{Candidates, pool_of},
    cast::Cast,
    trial::Trial,
};
use crate::place::fleet::{Fleet, HostId};

/// Trials in a row without a gain, after which there is probably nothing to find.
const PATIENCE: usize = 32;
/// Nodes are picked by tournament, so the likelier ones are tried more often.
const TOURNAMENT: usize = 3;

pub struct Found<'p> {
    pub trial: Trial<'p>,
    pub claims: Vec<Arc<ClaimSpec>>,
    gain: f64,
}

pub struct Search<'s, 'p> {
    pub cast: &'s Cast<'p>,
    pub fleet: &'s Fleet<'p>,
    pub candidates: &'s Candidates<'p>,
    pub cause: Cause,
    pub best: Option<Found<'p>>,
    pub work: u64,
}

impl<'p> Search<'_, 'p> {
    /// Tries these sources; if they will not do, then fewer and fewer of them.
    pub fn start_from(&mut self, sources: &[HostId], style: u64) {
        let mut sources = self.within_budgets(sources.iter().copied());
        while !sources.is_empty() {
            let Err(trial) = self.attempt(sources, style) else { return };
            sources = trial.sources;
            // Pods that compete for the same room may all be homeless, and yet some of them would fit.
            let mut culprits = sources.clone();
            culprits.retain(|host| trial.homeless.is_empty() || trial.homeless.iter().any(|pod| pod.host == *host));
            let dropped = culprits.split_off(culprits.len() / 2);
            sources.retain(|host| !dropped.contains(host));
        }
    }

    /// Adds, drops and swaps nodes of `pool`, which has the likeliest first, until the work is spent.
    pub fn climb(&mut self, pool: &[HostId], allowance: u64, seed: u64) {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut failures = 0;
        while self.work < allowance && failures < PATIENCE.min(4 << pool.len().min(8)) {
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
            let sources = self.within_budgets(sources.into_iter());
            if !sources.is_empty() {
                self.attempt(sources, random.random()).ok();
            }
            failures = if self.best.as_ref().is_some_and(|best| best.gain > gain) { 0 } else { failures + 1 };
        }
    }

    fn within_budgets(&self, sources: impl Iterator<Item = HostId>) -> Vec<HostId> {
        let mut left = crate::OrderedMap::default();
        let is_allowed = |host: &HostId| {
            let pool = pool_of(self.cast.problem.nodes[*host].node);
            let left = left.entry(pool).or_insert_with(|| self.candidates.allowance(pool, self.cause));
            left.checked_sub(1).map(|fewer| *left = fewer).is_some()
        };
        sources.filter(is_allowed).collect()
    }

    /// Keeps the trial if it is the best so far. Gives it back if it could not be taken in any case.
    fn attempt(&mut self, sources: Vec<HostId>, style: u64) -> Result<(), Box<Trial<'p>>> {
        let trial = Trial::run(self.cast, self.fleet, sources, style);
        self.work += trial.work;
        let gain = trial.saving - trial.toll(self.candidates);
        if !trial.homeless.is_empty() {
            return Err(trial.into());
        }
        let is_beaten = self.best.as_ref().map_or(gain < 0.0, |best| gain <= best.gain * (1.0 + 1e-9));
        if self.cause == Cause::Underutilized && is_beaten {
            return Ok(());
        }
        match trial.claims(self.candidates, self.cause) {
            (claims, None) => self.best = Some(Found { trial, claims, gain }),
            (_, Some(_)) => return Err(trial.into()),
        }
        Ok(())
    }
}

/// A position below `count`, more often a low one.
fn tournament(count: usize, random: &mut ChaCha8Rng) -> usize {
    (0..TOURNAMENT).map(|_| random.random_range(0..count as u32) as usize).min().unwrap_or(0)
}
