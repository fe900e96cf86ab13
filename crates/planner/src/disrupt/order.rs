//! Chooses the next pod to evict: a large one, whose landing leaves a hole that the other pods can fill.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{
    rehearsal::{Confidence, Forecast, QueueId, Rehearsal},
    seating::Seating,
};
use crate::{
    amounts::{CPU, MEMORY},
    place::fleet::{ClassId, HostId},
};

/// The queues that are weighed against each other at each step.
const WIDTH: usize = 40;
/// In mean pods. A tie is taken only when nothing else is left, since half of them go the other way.
const TIE_PENALTY: f64 = 100.0;

/// Which landings an eviction may have.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Landing {
    /// See [`Rehearsal::is_safe`].
    Safe,
    Any,
}

/// Tastes, which the search varies to reach other outcomes. Each is in mean pods.
pub struct Order {
    /// The mean pod's CPU and memory.
    unit: [f64; 2],
    /// What stranding each of the two costs.
    regret: [f64; 2],
    love_of_size: f64,
    /// Pods with topology rules have fewer places to go, and would each need a new node of their own.
    love_of_rules: f64,
    whim: f64,
    random: ChaCha8Rng,
}

impl Order {
    pub fn new(rehearsal: &Rehearsal, order_seed: u64) -> Self {
        let pods = rehearsal.remaining().count().max(1) as f64;
        let unit = [CPU, MEMORY].map(|at| {
            let requests = rehearsal.remaining().map(|mover| rehearsal.cast.level(mover.class).footprint.requests[at]);
            (requests.map(|amount| amount as f64).sum::<f64>() / pods).max(1.0)
        });
        let mut random = ChaCha8Rng::seed_from_u64(order_seed);
        Self {
            unit,
            regret: [1.0, random.random_range(0.2..1.0)],
            love_of_size: random.random_range(0.05..0.6),
            love_of_rules: random.random_range(0.0..1.0),
            whim: random.random_range(0.0..0.1),
            random,
        }
    }

    /// Fills what is open, then opens and fills each replacement in turn, and last puts pods wherever they fit.
    pub fn fill_in_turn(&mut self, rehearsal: &mut Rehearsal, replacements: &[HostId], mut seating: Seating) {
        self.fill(rehearsal, &mut seating);
        for &host in replacements {
            if rehearsal.fleet.is_shut(host) {
                rehearsal.open(host);
                seat_reserved(rehearsal, &mut seating, host);
                self.fill(rehearsal, &mut seating);
            }
        }
        self.fill(rehearsal, &mut Seating::free());
        self.evict_all(rehearsal, &mut Seating::free(), Landing::Any);
    }

    /// Evicts for as long as some pod would land safely where the seating allows.
    pub fn fill(&mut self, rehearsal: &mut Rehearsal, seating: &mut Seating) {
        self.evict_all(rehearsal, seating, Landing::Safe);
    }

    fn evict_all(&mut self, rehearsal: &mut Rehearsal, seating: &mut Seating, landing: Landing) {
        let mut live: Vec<_> = (0..rehearsal.queues.len()).collect();
        live.retain(|queue| seating.has_open_seat(rehearsal.queues[*queue].kind, &rehearsal.fleet));
        while let Some((queue, host)) = self.next(rehearsal, &mut live, seating, landing) {
            evict_with_followers(rehearsal, seating, queue, host);
        }
    }

    fn next(
        &mut self,
        rehearsal: &mut Rehearsal,
        live: &mut Vec<QueueId>,
        seating: &Seating,
        landing: Landing,
    ) -> Option<(QueueId, HostId)> {
        let mut best: Option<(f64, QueueId, HostId)> = None;
        let (mut at, mut weighed) = (0, 0);
        while at < live.len() && weighed < WIDTH {
            let (queue, kind @ (class, _)) = (live[at], rehearsal.queues[live[at]].kind);
            if rehearsal.is_hopeless(queue) {
                live.remove(at);
                continue;
            }
            at += 1;
            let Some(forecast) = rehearsal.forecast(queue).filter(|it| seating.allows(kind, it.host)) else {
                continue;
            };
            if landing == Landing::Safe && !rehearsal.is_safe(queue, forecast.host) {
                continue;
            }
            if forecast.confidence == Confidence::Guess && best.is_none() {
                return Some((queue, forecast.host));
            }
            let merit = self.merit(rehearsal, class, forecast);
            if best.is_none_or(|(most, ..)| merit > most) {
                best = Some((merit, queue, forecast.host));
            }
            weighed += if forecast.confidence == Confidence::Sure { 1 } else { WIDTH / 8 };
        }
        best.map(|(_, queue, host)| (queue, host))
    }

    fn merit(&mut self, rehearsal: &Rehearsal, class: ClassId, forecast: Forecast) -> f64 {
        let level = rehearsal.cast.level(class);
        let hole = rehearsal.hole(forecast.host);
        let before = [0, 1].map(|at| hole[at] as f64 / self.unit[at]);
        let size = [CPU, MEMORY].map(|at| level.footprint.requests[at] as f64 / self.unit[at]);
        let has_rules = !level.rules.is_empty() || !level.footprint.rules.is_empty();
        self.lopsidedness(before) - self.lopsidedness([before[0] - size[0], before[1] - size[1]])
            + self.love_of_size * (size[0] + size[1])
            + if has_rules { self.love_of_rules } else { 0.0 }
            + self.whim * self.random.random::<f64>()
            - if forecast.confidence == Confidence::Sure { 0.0 } else { TIE_PENALTY }
    }

    /// About what a hole would strand: nothing if it has the mean pod's shape, and all if one resource is used up.
    fn lopsidedness(&self, [cpu, memory]: [f64; 2]) -> f64 {
        self.regret[usize::from(memory > cpu)] * (cpu - memory).powi(2) / (cpu.max(0.0) + memory.max(0.0) + 0.5)
    }
}

/// Small pods go first, while the empty node still draws them. Large ones have nowhere else to go.
fn seat_reserved(rehearsal: &mut Rehearsal, seating: &mut Seating, host: HostId) {
    for queue in (0..rehearsal.queues.len()).rev() {
        while seating.is_reserved(rehearsal.queues[queue].kind, host)
            && rehearsal.forecast(queue).is_some_and(|it| it.host == host && it.confidence != Confidence::Tied)
            && rehearsal.is_safe(queue, host)
        {
            evict_with_followers(rehearsal, seating, queue, host);
        }
    }
}

/// The pods that must be beside this one go next, before others take their room, even if that gathers their replicas.
fn evict_with_followers(rehearsal: &mut Rehearsal, seating: &mut Seating, queue: QueueId, host: HostId) {
    let followers = rehearsal.followers(queue);
    seating.take(rehearsal.queues[queue].kind, host);
    rehearsal.evict(queue, host);
    for follower in followers {
        let kind = rehearsal.queues[follower].kind;
        if rehearsal.forecast(follower).is_some_and(|it| it.host == host) && seating.allows(kind, host) {
            seating.take(kind, host);
            rehearsal.evict(follower, host);
        }
    }
}
