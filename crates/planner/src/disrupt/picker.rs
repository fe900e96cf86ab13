//! Chooses the next pod to evict: a large one, whose successor leaves room that the other pods can fill.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{
    replacement_slots::ReplacementSlots,
    simulation::{Confidence, Forecast, QueueId, SchedulerSimulation},
};
use crate::{
    amounts::{CPU, MEMORY},
    ids::Id,
    place::fleet::{ClassId, HostId},
};

/// The queues that are weighed against each other at each step.
const WIDTH: usize = 40;
/// In mean pods. A tie is taken only when nothing else is left, since half of them go the other way.
const TIE_PENALTY: f64 = 100.0;

/// Which landings an eviction may have.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Landing {
    /// See [`SchedulerSimulation::is_safe`].
    Safe,
    Any,
}

/// Weights, which the search varies to reach other outcomes. Each is in mean pods.
pub struct EvictionPicker {
    /// The mean pod's CPU and memory.
    unit: [f64; 2],
    /// What stranding each of the two costs.
    stranding_weight: [f64; 2],
    size_weight: f64,
    /// Pods with topology rules have fewer places to go, and would each need a new node of their own.
    constraint_weight: f64,
    noise: f64,
    random: ChaCha8Rng,
}

impl EvictionPicker {
    pub fn new(simulation: &SchedulerSimulation, order_seed: u64) -> Self {
        let pods = simulation.remaining().count().max(1) as f64;
        let unit = [CPU, MEMORY].map(|at| {
            let requests =
                simulation.remaining().map(|moving| simulation.movable.relaxation(moving.class).footprint.requests[at]);
            (requests.map(|amount| amount as f64).sum::<f64>() / pods).max(1.0)
        });
        let mut random = ChaCha8Rng::seed_from_u64(order_seed);
        Self {
            unit,
            stranding_weight: [1.0, random.random_range(0.2..1.0)],
            size_weight: random.random_range(0.05..0.6),
            constraint_weight: random.random_range(0.0..1.0),
            noise: random.random_range(0.0..0.1),
            random,
        }
    }

    /// Fills what is open, then opens and fills each replacement in turn, and last puts pods wherever they fit.
    pub fn fill_in_turn(
        &mut self,
        simulation: &mut SchedulerSimulation,
        replacements: &[HostId],
        mut replacement_slots: ReplacementSlots,
    ) {
        self.fill(simulation, &mut replacement_slots);
        for &host in replacements {
            if simulation.fleet.hosts[host].is_closed {
                simulation.open(host);
                fill_reserved_slots(simulation, &mut replacement_slots, host);
                self.fill(simulation, &mut replacement_slots);
            }
        }
        self.fill(simulation, &mut ReplacementSlots::free());
        self.evict_all(simulation, &mut ReplacementSlots::free(), Landing::Any);
    }

    /// Evicts for as long as some pod would land safely where the slots allow.
    pub fn fill(&mut self, simulation: &mut SchedulerSimulation, replacement_slots: &mut ReplacementSlots) {
        self.evict_all(simulation, replacement_slots, Landing::Safe);
    }

    fn evict_all(
        &mut self,
        simulation: &mut SchedulerSimulation,
        replacement_slots: &mut ReplacementSlots,
        landing: Landing,
    ) {
        let mut live: Vec<_> = simulation.queues.ids().collect();
        live.retain(|queue| replacement_slots.has_open_slot(simulation.queues[*queue].kind, &simulation.fleet));
        while let Some((queue, host)) = self.next(simulation, &mut live, replacement_slots, landing) {
            evict_with_followers(simulation, replacement_slots, queue, host);
        }
    }

    fn next(
        &mut self,
        simulation: &mut SchedulerSimulation,
        live: &mut Vec<QueueId>,
        replacement_slots: &ReplacementSlots,
        landing: Landing,
    ) -> Option<(QueueId, HostId)> {
        let mut best: Option<(f64, QueueId, HostId)> = None;
        let mut at = 0;
        let mut weighed = 0;
        while at < live.len() && weighed < WIDTH {
            let queue = live[at];
            let kind @ (class, _) = simulation.queues[queue].kind;
            if simulation.is_exhausted(queue) {
                live.remove(at);
                continue;
            }
            at += 1;
            let Some(forecast) = simulation.forecast(queue).filter(|it| replacement_slots.allows(kind, it.host)) else {
                continue;
            };
            if landing == Landing::Safe && !simulation.is_safe(queue, forecast.host) {
                continue;
            }
            if forecast.confidence == Confidence::Guess && best.is_none() {
                return Some((queue, forecast.host));
            }
            let merit = self.merit(simulation, class, forecast);
            if best.is_none_or(|(most, ..)| merit > most) {
                best = Some((merit, queue, forecast.host));
            }
            weighed += if forecast.confidence == Confidence::Sure { 1 } else { WIDTH / 8 };
        }
        best.map(|(_, queue, host)| (queue, host))
    }

    fn merit(&mut self, simulation: &SchedulerSimulation, class: ClassId, forecast: Forecast) -> f64 {
        let relaxation = simulation.movable.relaxation(class);
        let free_room = simulation.free_room(forecast.host);
        let before = [0, 1].map(|at| free_room[at] as f64 / self.unit[at]);
        let size = [CPU, MEMORY].map(|at| relaxation.footprint.requests[at] as f64 / self.unit[at]);
        let has_rules = !relaxation.rules.is_empty() || !relaxation.footprint.rules.is_empty();
        self.lopsidedness(before) - self.lopsidedness([before[0] - size[0], before[1] - size[1]])
            + self.size_weight * (size[0] + size[1])
            + if has_rules { self.constraint_weight } else { 0.0 }
            + self.noise * self.random.random::<f64>()
            - if forecast.confidence == Confidence::Sure { 0.0 } else { TIE_PENALTY }
    }

    /// About how much of this room would go unused: none if it has the mean pod's shape, all if one resource is gone.
    fn lopsidedness(&self, [cpu, memory]: [f64; 2]) -> f64 {
        self.stranding_weight[usize::from(memory > cpu)] * (cpu - memory).powi(2)
            / (cpu.max(0.0) + memory.max(0.0) + 0.5)
    }
}

/// Small pods go first, while kube-scheduler still prefers the empty node. Large ones have nowhere else to go.
fn fill_reserved_slots(simulation: &mut SchedulerSimulation, replacement_slots: &mut ReplacementSlots, host: HostId) {
    for queue in (0..simulation.queues.len()).rev().map(QueueId::new) {
        while replacement_slots.is_reserved(simulation.queues[queue].kind, host)
            && simulation.forecast(queue).is_some_and(|it| it.host == host && it.confidence != Confidence::Tied)
            && simulation.is_safe(queue, host)
        {
            evict_with_followers(simulation, replacement_slots, queue, host);
        }
    }
}

/// The pods that must be beside this one go next, before others take their room, even if that gathers their replicas.
fn evict_with_followers(
    simulation: &mut SchedulerSimulation,
    replacement_slots: &mut ReplacementSlots,
    queue: QueueId,
    host: HostId,
) {
    let followers = simulation.followers(queue);
    replacement_slots.take(simulation.queues[queue].kind, host);
    simulation.evict(queue, host);
    for follower in followers {
        let kind = simulation.queues[follower].kind;
        if simulation.forecast(follower).is_some_and(|it| it.host == host) && replacement_slots.allows(kind, host) {
            replacement_slots.take(kind, host);
            simulation.evict(follower, host);
        }
    }
}
