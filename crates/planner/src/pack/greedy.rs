//! Buys one node after another, each the best for the hardest pod that is left.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::{
    Bin, Load,
    fill::{Fill, Filler},
    pods_in,
    pricing::Quote,
    stock::{PileId, Stock},
    workload::{JobId, Workload},
};
use crate::{
    amounts::{Amounts, PODS},
    supply::budget::Budget,
};

/// Shapes tried for each node however long they take, and the work after which no more are.
const MIN_TRIALS: usize = 4;
const TRIAL_WORK: u64 = 2500;
/// A fill this close to the best conceivable is not worth another trial.
const GOOD_ENOUGH: f64 = 0.998;
/// A node is bought again, unexamined, until its copies have taken this share of the remaining pods.
const REPEAT_SHARE: f64 = 0.02;

/// The greedy pass's tastes. The local search varies them to reach other packings.
pub struct Style {
    /// How many times more may be left of one resource than of the scarcest before the excess counts as stranded.
    pub tolerance: f64,
    /// Pods that few lanes take start the first nodes, and the others only fill gaps in those.
    pub narrow_first: bool,
    biases: [f64; 16],
    /// Scales down the efficiency of some shapes, by up to this share.
    whim: f64,
}

impl Style {
    pub fn plain() -> Self {
        Self { tolerance: 1.5, narrow_first: false, biases: [1.0; 16], whim: 0.0 }
    }

    /// Other good styles, for when the plain one leaves much waste.
    pub fn alternatives() -> [Self; 3] {
        let style = |narrow_first, tolerance| Self { narrow_first, tolerance, ..Self::plain() };
        [style(true, 1.2), style(false, 2.0), style(false, 1.1)]
    }

    pub fn random(rng: &mut ChaCha8Rng) -> Self {
        Self {
            tolerance: rng.random_range(1.0..2.5),
            narrow_first: rng.random(),
            biases: std::array::from_fn(|_| rng.random_range(0.5..1.5)),
            whim: rng.random_range(0.0_f64..0.6).powi(3),
        }
    }

    pub fn bias(&self, index: usize) -> f64 {
        self.biases[index % self.biases.len()]
    }
}

pub struct Packing {
    pub bins: Vec<Bin>,
    /// What one pod of each job was worth at the start.
    pub worths: Vec<(JobId, f64)>,
    /// What the pods would cost if they could be poured.
    pub ideal: f64,
    pub work: u64,
}

impl Packing {
    pub fn keep_if_better(&mut self, workload: &Workload, bins: Vec<Bin>) {
        let (pods, known) = (pods_in(&bins), pods_in(&self.bins));
        if pods > known || (pods == known && workload.cost(&bins) < workload.cost(&self.bins)) {
            self.bins = bins;
        }
    }
}

struct Greedy<'w> {
    workload: &'w Workload<'w>,
    stock: Stock<'w>,
    quotes: Vec<Quote>,
    budget: Budget,
    work: u64,
}

pub fn pack(workload: &Workload, load: &Load, budget: Budget, style: &Style) -> Packing {
    let stock = Stock::new(workload, load, style.narrow_first);
    let quotes = stock.groups.iter().map(|_| Quote::default()).collect();
    let mut greedy = Greedy { workload, stock, quotes, budget, work: 20 * load.len() as u64 };
    (0..greedy.quotes.len()).for_each(|group| greedy.refresh(group));
    let worth = |pile: &super::stock::Pile| (pile.id, pile.job.alone.worth(&greedy.quotes[pile.group].prices));
    let worths: Vec<_> = greedy.stock.piles.iter().map(worth).collect();
    let poured: f64 =
        greedy.stock.piles.iter().zip(&worths).map(|(pile, (_, worth))| f64::from(pile.left) * worth).sum();
    let premiums = greedy.quotes.iter().filter(|quote| quote.urgent.iter().any(|urgent| urgent.premium > 0.0));
    let ideal = premiums.fold(poured, |most, quote| most.max(quote.cost));

    let (mut bins, mut cost) = (Vec::new(), 0.0);
    // The cheapest way yet seen to stop early: that many bins, and one more that holds all the rest.
    let mut shortcut: Option<(f64, usize, Bin)> = None;
    for seed in 0..greedy.stock.piles.len() {
        while greedy.stock.piles[seed].left > 0 {
            for at in 0..greedy.stock.groups[greedy.stock.piles[seed].group].neighbours.len() {
                greedy.refresh(greedy.stock.groups[greedy.stock.piles[seed].group].neighbours[at]);
            }
            if let Some(last) = greedy.all_in_one(seed, style)
                && shortcut.as_ref().is_none_or(|(least, ..)| cost + workload.costs[last.shape] < *least)
            {
                shortcut = Some((cost + workload.costs[last.shape], bins.len(), greedy.bin(&last)));
            }
            let Some(fill) = greedy.best_fill(seed, style) else { break };
            let copies = greedy.buy(&fill, seed);
            cost += workload.costs[fill.shape] * copies as f64;
            bins.extend(std::iter::repeat_n(greedy.bin(&fill), copies));
        }
    }
    let is_complete = greedy.stock.piles.iter().all(|pile| pile.left == 0);
    if let Some((_, keep, last)) = shortcut.filter(|(least, ..)| *least < cost || !is_complete) {
        bins.truncate(keep);
        bins.push(last);
    }
    Packing { bins, worths, ideal, work: greedy.work }
}

impl<'w> Greedy<'w> {
    fn refresh(&mut self, group: usize) {
        if self.stock.groups[group].demand[PODS] > 0 && self.quotes[group].is_stale(&self.stock.shared_demand(group)) {
            self.quotes[group] = Quote::new(self.workload, &self.stock, group, &self.budget, &mut self.work);
        }
    }

    fn best_fill(&mut self, seed: PileId, style: &Style) -> Option<Fill> {
        let (workload, group, job) = (self.workload, self.stock.piles[seed].group, self.stock.piles[seed].job);
        if self.quotes[group].ranking.is_empty() {
            self.quotes[group].rank(workload, &self.stock, group);
            self.work += 4 * self.quotes[group].ranking.len() as u64;
        }
        let enough = self.work + TRIAL_WORK;
        let mut filler = Filler { workload, stock: &mut self.stock, quotes: &self.quotes, style, work: &mut self.work };
        let mut best: Option<Fill> = None;
        let mut tried = Vec::new();
        // The ranking cannot tell which proportions the pods can really fill, so each gets one trial first.
        for one_of_each in [true, false] {
            for &(potential, id) in &self.quotes[group].ranking {
                let (shape, twin) = (workload.shape(id), workload.twins[id]);
                if let Some(best) = &best
                    && (best.efficiency >= potential * GOOD_ENOUGH
                        || (tried.len() >= MIN_TRIALS && *filler.work > enough)
                        || (shape.last_resort && !workload.shape(best.shape).last_resort))
                {
                    break;
                }
                let likeness = if one_of_each { &workload.proportions } else { &workload.twins };
                let is_new = || tried.iter().all(|other: &usize| likeness[*other] != likeness[id]);
                if !job.alone.fits_in(&shape.room) || !self.budget.affords(&shape.charges) || !is_new() {
                    continue;
                }
                tried.push(id);
                let mut fill = filler.fill(id, seed);
                fill.efficiency *= 1.0 - style.whim * (style.bias(twin) - 0.5);
                if best.as_ref().is_none_or(|best| fill.efficiency > best.efficiency) {
                    best = Some(fill);
                }
            }
        }
        best
    }

    /// The cheapest single node that takes every pod that is left.
    fn all_in_one(&mut self, seed: PileId, style: &Style) -> Option<Fill> {
        let workload = self.workload;
        let groups = || self.stock.groups.iter().filter(|group| group.demand[PODS] > 0);
        let mut demand = Amounts::zero(self.stock.piles[seed].job.alone.len());
        groups().for_each(|group| demand.add(&group.demand, 1));
        if demand[PODS] > workload.most_pods {
            return None;
        }
        let lanes = workload.reaches[self.stock.piles[seed].job.reach].lanes.ones();
        let common = lanes.filter(|lane| groups().all(|group| workload.reaches[group.reach].lanes.contains(*lane)));
        let holds = |id: &usize| {
            let shape = workload.shape(*id);
            demand.fits_in(&shape.room) && !shape.last_resort && self.budget.affords(&shape.charges)
        };
        let cheapest = common.filter_map(|lane| workload.market.lanes[lane].shapes.clone().find(holds));
        let shape = cheapest.min_by(|a, b| workload.costs[*a].total_cmp(&workload.costs[*b]))?;
        let mut filler = Filler { workload, stock: &mut self.stock, quotes: &self.quotes, style, work: &mut self.work };
        let fill = filler.fill(shape, seed);
        let slots = |&(pile, pods): &(PileId, u32)| self.stock.piles[pile].job.alone[PODS] * i64::from(pods);
        (fill.load.iter().map(slots).sum::<i64>() == demand[PODS]).then_some(fill)
    }

    /// Buys the fill, more than once if it is a small part of what is left, and returns how many times.
    fn buy(&mut self, fill: &Fill, seed: PileId) -> usize {
        let pods: u32 = fill.load.iter().map(|(_, pods)| pods).sum();
        let remaining = self.stock.shared_demand(self.stock.piles[seed].group)[PODS];
        let in_stock = fill.load.iter().map(|(pile, pods)| self.stock.piles[*pile].left / pods).min().unwrap_or(1);
        let wanted = in_stock.min((REPEAT_SHARE * remaining as f64) as u32 / pods).max(1);
        let charges = &self.workload.shape(fill.shape).charges;
        let mut copies = 0;
        while copies < wanted && self.budget.affords(charges) {
            self.budget.spend(charges);
            copies += 1;
        }
        fill.load.iter().for_each(|(pile, pods)| self.stock.remove(*pile, pods * copies));
        copies as usize
    }

    fn bin(&self, fill: &Fill) -> Bin {
        Bin {
            shape: fill.shape,
            load: fill.load.iter().map(|(pile, pods)| (self.stock.piles[*pile].id, *pods)).collect(),
        }
    }
}
