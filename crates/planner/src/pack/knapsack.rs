//! The most valuable load for one node, by branch and bound.

use crate::amounts::Amounts;

/// The search gives its best so far after this many steps. Nodes of few large pods are exhausted well within it.
const MAX_STEPS: u64 = 400;

pub struct KnapsackItem<'a> {
    pub id: usize,
    pub size: &'a Amounts,
    pub value: f64,
    pub most: u32,
}

struct BranchAndBound<'a> {
    items: Vec<KnapsackItem<'a>>,
    /// For the items from each position on: by dimension and then for all dimensions weighed together, the
    /// highest value of a unit of room.
    densities: Vec<Vec<f64>>,
    weights: &'a [f64],
    load: Vec<(usize, u32)>,
    best: (f64, Vec<(usize, u32)>),
    steps: u64,
}

/// A load worth more than `to_beat`, if one is found, and the work done. `weights` prices room for the bound.
pub fn best_load(
    mut items: Vec<KnapsackItem>,
    room: &Amounts,
    weights: &[f64],
    to_beat: f64,
) -> (Option<Vec<(usize, u32)>>, u64) {
    items.retain(|item| item.value > 0.0 && item.size.fits_in(room));
    let density = |item: &KnapsackItem| item.value / item.size.worth(weights);
    items.sort_by(|a, b| density(b).total_cmp(&density(a)));
    let mut densities = vec![vec![0.0; room.len() + 1]; items.len() + 1];
    for (at, item) in items.iter().enumerate().rev() {
        let own = item.size.iter().map(|amount| item.value / *amount as f64).chain([density(item)]);
        densities[at] = own.zip(&densities[at + 1]).map(|(own, later)| own.max(*later)).collect();
    }
    let mut search =
        BranchAndBound { items, densities, weights, load: Vec::new(), best: (to_beat, Vec::new()), steps: 0 };
    search.extend(0, room, 0.0);
    let work = 4 * (search.steps + search.items.len() as u64);
    ((!search.best.1.is_empty()).then_some(search.best.1), work)
}

impl BranchAndBound<'_> {
    fn extend(&mut self, from: usize, free: &Amounts, value: f64) {
        if value > self.best.0 {
            self.best = (value, self.load.clone());
        }
        for at in from..self.items.len() {
            let KnapsackItem { id, size, value: each, most } = self.items[at];
            if !size.fits_in(free) {
                continue;
            }
            let rooms = free.iter().map(|amount| *amount as f64).chain([free.worth(self.weights)]);
            let bound = rooms.zip(&self.densities[at]).map(|(room, density)| room * density).fold(f64::MAX, f64::min);
            for count in (1..=size.times_in(free).min(most)).rev() {
                if self.steps >= MAX_STEPS || value + bound <= self.best.0 {
                    return;
                }
                self.steps += 1;
                let mut rest = free.clone();
                rest.add(size, -i64::from(count));
                self.load.push((id, count));
                self.extend(at + 1, &rest, value + each * f64::from(count));
                self.load.pop();
            }
        }
    }
}
