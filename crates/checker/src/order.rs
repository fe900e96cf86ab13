//! The search for an order of binding in which every topology filter passes.

use std::{cmp::Reverse, collections::BTreeMap};

use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use tenon_model::{ObjectName, Pod};

use crate::{Violation, machine::Machine, topology::View};

/// Pods times retries: hundreds of retries for a small plan, and a verdict within seconds for a large one.
const RETRY_BUDGET: usize = 60_000;
/// Each cycle of retries takes back 2, 4, 8, 16 and 32 bindings, and then all.
const CYCLE: usize = 6;
/// Old blame can hide a good order, so it is forgotten after a few cycles.
const MEMORY: usize = 8 * CYCLE;

struct Binding<'a> {
    pod: &'a Pod,
    machine: &'a Machine<'a>,
    view: usize,
    /// How often it was left stuck. The most blamed go first.
    blame: usize,
}

struct Search<'a> {
    views: Vec<View<'a>>,
    waiting: Vec<Binding<'a>>,
    bound: Vec<Binding<'a>>,
}

/// Binds greedily; when stuck, takes some bindings back and lets the stuck pods go earlier.
pub(crate) fn find(machines: &[Machine]) -> Result<Vec<ObjectName>, Violation> {
    // Helpers can stand in each other's way, so they first stay where they are.
    search(machines, false).or_else(|_| search(machines, true))
}

fn search(machines: &[Machine], hurries_helpers: bool) -> Result<Vec<ObjectName>, Violation> {
    let mut search = Search::new(machines);
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let retries = (RETRY_BUDGET / search.waiting.len().max(1)).clamp(2 * CYCLE, 20 * MEMORY);
    let mut nearest: Option<(usize, Violation)> = None;
    for retry in 1..=retries {
        search.waiting.shuffle(&mut random);
        search.waiting.sort_by_key(|binding| Reverse(binding.blame));
        search.bind_greedily();
        let Some(violation) = search.complaint() else {
            return Ok(search.bound.iter().map(|binding| binding.pod.name.clone()).collect());
        };
        if nearest.as_ref().is_none_or(|(stuck, _)| search.waiting.len() < *stuck) {
            nearest = Some((search.waiting.len(), violation));
        }
        for binding in &mut search.waiting {
            binding.blame += 1;
        }
        if hurries_helpers {
            search.blame_helpers();
        }
        search.take_back(if retry % CYCLE == 0 { usize::MAX } else { 1 << (retry % CYCLE) });
        if retry % MEMORY == 0 {
            for binding in &mut search.waiting {
                binding.blame = 0;
            }
        }
    }
    Err(nearest.expect("there is at least one try").1)
}

impl<'a> Search<'a> {
    fn new(machines: &'a [Machine<'a>]) -> Self {
        let mut views = Vec::new();
        let mut waiting = Vec::new();
        let mut known = BTreeMap::new();
        for machine in machines {
            for &pod in &machine.newcomers {
                let view = *known.entry((&pod.name.namespace, &pod.labels, &pod.spec)).or_insert_with(|| {
                    views.push(View::new(pod, machines));
                    views.len() - 1
                });
                let can_be_stuck =
                    pod.spec.spreads.iter().any(|spread| spread.required) || !pod.spec.affinity.is_empty();
                waiting.push(Binding { pod, machine, view, blame: can_be_stuck.into() });
            }
        }
        Self { views, waiting, bound: Vec::new() }
    }

    fn bind_greedily(&mut self) {
        while let Some(next) =
            self.waiting.iter().position(|binding| self.views[binding.view].objection(binding.machine).is_none())
        {
            let binding = self.waiting.remove(next);
            for view in &mut self.views {
                view.count(binding.pod, binding.machine, 1);
            }
            self.bound.push(binding);
        }
    }

    /// A stuck pod gains nothing from going first if the pods that it needs come after those that block it.
    fn blame_helpers(&mut self) {
        let Some(stuck) = self.waiting.first() else { return };
        let view = &self.views[stuck.view];
        for binding in &mut self.bound {
            binding.blame += usize::from(view.is_helped_by(stuck.machine, binding.pod, binding.machine));
        }
    }

    fn take_back(&mut self, count: usize) {
        for binding in self.bound.split_off(self.bound.len().saturating_sub(count)) {
            for view in &mut self.views {
                view.count(binding.pod, binding.machine, -1);
            }
            self.waiting.push(binding);
        }
    }

    fn complaint(&self) -> Option<Violation> {
        let Binding { pod, machine, view, .. } = self.waiting.first()?;
        let detail = format!("no order binds {} to {}; {} pods stay stuck", pod.name, machine.name, self.waiting.len());
        Some(self.views[*view].objection(machine)?.broken(detail))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Size, generate};

    /// Binds pods to random nodes that pass, so that an order is known to exist.
    fn bind_at_random<'a>(mut pods: Vec<&'a Pod>, empty: &[Machine<'a>], seed: u64) -> Vec<Machine<'a>> {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut filled = empty.to_vec();
        let mut choices = (0..empty.len()).collect::<Vec<_>>();
        pods.shuffle(random);
        for pod in pods {
            let mut view = View::new(pod, empty);
            for (machine, filled) in empty.iter().zip(&filled) {
                for other in &filled.newcomers {
                    view.count(other, machine, 1);
                }
            }
            choices.shuffle(random);
            let passes = |at: &&usize| empty[**at].is_selected_by(&pod.spec) && view.objection(&empty[**at]).is_none();
            if let Some(&at) = choices.iter().find(passes) {
                filled[at].newcomers.push(pod);
            }
        }
        filled
    }

    #[test]
    fn the_search_finds_an_order_where_one_exists() {
        let mut failures = Vec::new();
        for (size, seed) in (0..500).map(|seed| (Size::Small, seed)).chain((0..80).map(|seed| (Size::Medium, seed))) {
            let snapshot = generate(seed, size);
            let empty: Vec<_> = snapshot.nodes.iter().map(|node| Machine::existing(node, Vec::new())).collect();
            let filled = bind_at_random(snapshot.pending.iter().collect(), &empty, seed);
            failures.extend(find(&filled).err().map(|violation| (size, seed, violation)));
        }
        assert_eq!(failures, []);
    }
}
