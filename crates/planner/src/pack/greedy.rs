//! Buys one node after another, each the best for the hardest pod that is left.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::{
    Bin, Load,
    fill::{Fill, Filler},
    pods_in,
    pricing::ShadowPrices,
    problem::{ItemId, PackingProblem},
    remaining::{CohortId, Remaining, RemainingId},
};
use crate::{
    amounts::{Amounts, PODS},
    ids::IdVec,
    supply::{ShapeId, headroom::Headroom},
};

/// Shapes tried for each node however long they take, and the work after which no more are.
const MIN_TRIALS: usize = 4;
const TRIAL_WORK: u64 = 2500;
/// A fill this close to the best conceivable is not worth another trial.
const GOOD_ENOUGH: f64 = 0.998;
/// A node is bought again, unexamined, until its copies have taken this share of the remaining pods.
const REPEAT_SHARE: f64 = 0.02;

/// The greedy pass's parameters. The local search varies them to reach other packings.
pub struct Heuristic {
    /// How many times more may be left of one resource than of the scarcest before the excess counts as stranded.
    pub tolerance: f64,
    /// Pods that few offering groups take start the first nodes, and the others only fill gaps in those.
    pub narrow_first: bool,
    biases: [f64; 16],
    /// Scales down the efficiency of some shapes, by up to this share.
    noise: f64,
}

impl Heuristic {
    pub fn plain() -> Self {
        Self { tolerance: 1.5, narrow_first: false, biases: [1.0; 16], noise: 0.0 }
    }

    /// Other good heuristics, for when the plain one leaves much waste.
    pub fn alternatives() -> [Self; 3] {
        let heuristic = |narrow_first, tolerance| Self { narrow_first, tolerance, ..Self::plain() };
        [heuristic(true, 1.2), heuristic(false, 2.0), heuristic(false, 1.1)]
    }

    pub fn random(rng: &mut ChaCha8Rng) -> Self {
        Self {
            tolerance: rng.random_range(1.0..2.5),
            narrow_first: rng.random(),
            biases: std::array::from_fn(|_| rng.random_range(0.5..1.5)),
            noise: rng.random_range(0.0_f64..0.6).powi(3),
        }
    }

    pub fn bias(&self, index: usize) -> f64 {
        self.biases[index % self.biases.len()]
    }
}

pub struct Packing {
    pub bins: Vec<Bin>,
    /// What one pod of each item was worth at the start.
    pub worths: Vec<(ItemId, f64)>,
    /// The fractional cost: what the pods would cost if they could be split freely.
    pub ideal: f64,
    pub work: u64,
}

impl Packing {
    pub fn keep_if_better(&mut self, problem: &PackingProblem, bins: Vec<Bin>) {
        let pods = pods_in(&bins);
        let known = pods_in(&self.bins);
        if pods > known || (pods == known && problem.cost(&bins) < problem.cost(&self.bins)) {
            self.bins = bins;
        }
    }
}

struct Greedy<'w> {
    problem: &'w PackingProblem<'w>,
    remaining: Remaining<'w>,
    prices_by_cohort: IdVec<CohortId, ShadowPrices>,
    headroom: Headroom,
    work: u64,
}

pub fn pack(problem: &PackingProblem, load: &Load, headroom: Headroom, heuristic: &Heuristic) -> Packing {
    let remaining = Remaining::new(problem, load, heuristic.narrow_first);
    let prices_by_cohort = remaining.cohorts.iter().map(|_| ShadowPrices::default()).collect();
    let mut greedy = Greedy { problem, remaining, prices_by_cohort, headroom, work: 20 * load.len() as u64 };
    for cohort in greedy.prices_by_cohort.ids() {
        greedy.refresh(cohort);
    }
    let worth = |entry: &super::remaining::RemainingItem| {
        (entry.id, entry.item.alone.worth(&greedy.prices_by_cohort[entry.cohort].prices))
    };
    let worths: Vec<_> = greedy.remaining.entries.iter().map(worth).collect();
    let fractional: f64 =
        greedy.remaining.entries.iter().zip(&worths).map(|(entry, (_, worth))| f64::from(entry.left) * worth).sum();
    let premiums = greedy
        .prices_by_cohort
        .iter()
        .filter(|shadow_prices| shadow_prices.on_every_node.iter().any(|on_every_node| on_every_node.premium > 0.0));
    let ideal = premiums.fold(fractional, |most, shadow_prices| most.max(shadow_prices.cost));

    let mut bins = Vec::new();
    let mut cost = 0.0;
    // The cheapest way yet seen to stop early: that many bins, and one more that holds all the rest.
    let mut shortcut: Option<(f64, usize, Bin)> = None;
    for first_entry in greedy.remaining.entries.ids() {
        while greedy.remaining.entries[first_entry].left > 0 {
            for at in 0..greedy.remaining.cohorts[greedy.remaining.entries[first_entry].cohort].neighbours.len() {
                greedy.refresh(greedy.remaining.cohorts[greedy.remaining.entries[first_entry].cohort].neighbours[at]);
            }
            if let Some(last) = greedy.all_in_one(first_entry, heuristic)
                && shortcut.as_ref().is_none_or(|(least, ..)| cost + problem.costs[last.shape] < *least)
            {
                shortcut = Some((cost + problem.costs[last.shape], bins.len(), greedy.bin(&last)));
            }
            let Some(fill) = greedy.best_fill(first_entry, heuristic) else { break };
            let copies = greedy.buy(&fill, first_entry);
            cost += problem.costs[fill.shape] * copies as f64;
            bins.extend(std::iter::repeat_n(greedy.bin(&fill), copies));
        }
    }
    let is_complete = greedy.remaining.entries.iter().all(|entry| entry.left == 0);
    if let Some((_, keep, last)) = shortcut.filter(|(least, ..)| *least < cost || !is_complete) {
        bins.truncate(keep);
        bins.push(last);
    }
    Packing { bins, worths, ideal, work: greedy.work }
}

impl<'w> Greedy<'w> {
    fn refresh(&mut self, cohort: CohortId) {
        if self.remaining.cohorts[cohort].demand[PODS] > 0
            && self.prices_by_cohort[cohort].is_stale(&self.remaining.shared_demand(cohort))
        {
            self.prices_by_cohort[cohort] =
                ShadowPrices::new(self.problem, &self.remaining, cohort, &self.headroom, &mut self.work);
        }
    }

    fn best_fill(&mut self, first_entry: RemainingId, heuristic: &Heuristic) -> Option<Fill> {
        let problem = self.problem;
        let cohort = self.remaining.entries[first_entry].cohort;
        let item = self.remaining.entries[first_entry].item;
        if self.prices_by_cohort[cohort].ranking.is_empty() {
            self.prices_by_cohort[cohort].rank(problem, &self.remaining, cohort);
            self.work += 4 * self.prices_by_cohort[cohort].ranking.len() as u64;
        }
        let enough = self.work + TRIAL_WORK;
        let mut filler = Filler {
            problem,
            remaining: &mut self.remaining,
            prices_by_cohort: &self.prices_by_cohort,
            heuristic,
            work: &mut self.work,
        };
        let mut best: Option<Fill> = None;
        let mut tried = Vec::new();
        // The ranking cannot tell which proportions the pods can really fill, so each gets one trial first.
        for one_of_each in [true, false] {
            for &(potential, id) in &self.prices_by_cohort[cohort].ranking {
                let shape = problem.shape(id);
                let equivalent = problem.equivalents[id];
                if let Some(best) = &best
                    && (best.efficiency >= potential * GOOD_ENOUGH
                        || (tried.len() >= MIN_TRIALS && *filler.work > enough)
                        || (shape.last_resort && !problem.shape(best.shape).last_resort))
                {
                    break;
                }
                let likeness = if one_of_each { &problem.proportions } else { &problem.equivalents };
                let is_new = || tried.iter().all(|other: &ShapeId| likeness[*other] != likeness[id]);
                if !item.alone.fits_in(&shape.room) || !self.headroom.affords(&shape.charges) || !is_new() {
                    continue;
                }
                tried.push(id);
                let mut fill = filler.fill(id, first_entry);
                fill.efficiency *= 1.0 - heuristic.noise * (heuristic.bias(equivalent) - 0.5);
                if best.as_ref().is_none_or(|best| fill.efficiency > best.efficiency) {
                    best = Some(fill);
                }
            }
        }
        best
    }

    /// The cheapest single node that takes every pod that is left.
    fn all_in_one(&mut self, first_entry: RemainingId, heuristic: &Heuristic) -> Option<Fill> {
        let problem = self.problem;
        let cohorts = || self.remaining.cohorts.iter().filter(|cohort| cohort.demand[PODS] > 0);
        let mut demand = Amounts::zero(self.remaining.entries[first_entry].item.alone.len());
        for cohort in cohorts() {
            demand.add(&cohort.demand, 1);
        }
        if demand[PODS] > problem.most_pods {
            return None;
        }
        let groups = problem.group_sets[self.remaining.entries[first_entry].item.group_set].groups.ones();
        let common =
            groups.filter(|group| cohorts().all(|cohort| problem.group_sets[cohort.group_set].groups.contains(*group)));
        let holds = |id: &ShapeId| {
            let shape = problem.shape(*id);
            demand.fits_in(&shape.room) && !shape.last_resort && self.headroom.affords(&shape.charges)
        };
        let cheapest = common.filter_map(|group| problem.supply.groups[group].shapes.clone().find(holds));
        let shape = cheapest.min_by(|a, b| problem.costs[*a].total_cmp(&problem.costs[*b]))?;
        let mut filler = Filler {
            problem,
            remaining: &mut self.remaining,
            prices_by_cohort: &self.prices_by_cohort,
            heuristic,
            work: &mut self.work,
        };
        let fill = filler.fill(shape, first_entry);
        let slots =
            |&(entry, pods): &(RemainingId, u32)| self.remaining.entries[entry].item.alone[PODS] * i64::from(pods);
        (fill.load.iter().map(slots).sum::<i64>() == demand[PODS]).then_some(fill)
    }

    /// Buys the fill, more than once if it is a small part of what is left, and returns how many times.
    fn buy(&mut self, fill: &Fill, first_entry: RemainingId) -> usize {
        let pods: u32 = fill.load.iter().map(|(_, pods)| pods).sum();
        let remaining = self.remaining.shared_demand(self.remaining.entries[first_entry].cohort)[PODS];
        let available =
            fill.load.iter().map(|(entry, pods)| self.remaining.entries[*entry].left / pods).min().unwrap_or(1);
        let wanted = available.min((REPEAT_SHARE * remaining as f64) as u32 / pods).max(1);
        let charges = &self.problem.shape(fill.shape).charges;
        let mut copies = 0;
        while copies < wanted && self.headroom.affords(charges) {
            self.headroom.spend(charges);
            copies += 1;
        }
        for (entry, pods) in &fill.load {
            self.remaining.remove(*entry, pods * copies);
        }
        copies as usize
    }

    fn bin(&self, fill: &Fill) -> Bin {
        Bin {
            shape: fill.shape,
            load: fill.load.iter().map(|(entry, pods)| (self.remaining.entries[*entry].id, *pods)).collect(),
        }
    }
}
