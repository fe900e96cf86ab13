//! Plays evictions one by one against a model of kube-scheduler.
//!
//! An evicted pod's successor cannot be nominated: the scheduler places it at once. What Tenon does choose is which
//! pod goes next, and that decides how well the free room ends up filled.

use std::cmp::Reverse;

use super::{
    cast::{Cast, KinId, Kind, Mover, size_of},
    scoring::{self, Contender},
};
use crate::{
    OrderedMap, OrderedSet,
    amounts::{CPU, MEMORY},
    place::fleet::{ClassId, Fleet, HostId},
    supply::ShapeId,
};

/// With more candidates than this kube-scheduler scores only some of them, and no forecast is better than a guess.
const SAMPLE: usize = 100;

pub type QueueId = usize;

/// Replicas that the scheduler treats alike, leaving from one zone.
pub struct Queue<'p> {
    pub class: ClassId,
    pub kind: Kind,
    /// The last goes first.
    pub movers: Vec<Mover<'p>>,
    seats: usize,
    homes: usize,
}

#[derive(Clone, Copy)]
pub struct Forecast {
    pub host: HostId,
    pub confidence: Confidence,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Confidence {
    Sure,
    /// Another node scores the same, and the scheduler draws lots.
    Tied,
    Guess,
}

pub struct Rehearsal<'r, 'p> {
    pub cast: &'r Cast<'p>,
    pub fleet: Fleet<'p>,
    /// Largest first.
    pub queues: Vec<Queue<'p>>,
    /// The queues whose pods must be beside others.
    pub dependent: Vec<QueueId>,
    pub evictions: Vec<(Mover<'p>, HostId)>,
    /// Each replacement that was opened, after how many evictions.
    pub openings: Vec<(usize, HostId)>,
    pub work: u64,
    /// For each class, the hosts that may still have room. It is filled when first needed.
    pub(super) seats: Vec<Option<Vec<HostId>>>,
    homes: OrderedMap<KinId, Vec<HostId>>,
    /// By host, the replacements included.
    allocatable: Vec<[i64; 2]>,
    zones: Vec<usize>,
    /// Where the next sample starts.
    cursor: usize,
    contenders: Vec<Contender>,
    kin_by_host: Vec<u32>,
    kin_by_zone: Vec<u32>,
}

impl<'r, 'p> Rehearsal<'r, 'p> {
    /// Shuts the sources. Their pods count where they are until each is evicted.
    pub fn new(cast: &'r Cast<'p>, mut fleet: Fleet<'p>, sources: &[HostId]) -> Self {
        let (mut queues, mut classes) = (OrderedMap::default(), OrderedSet::default());
        let mut homes = OrderedMap::default();
        for &host in sources.iter().rev() {
            fleet.set_shut(host, true);
            for mover in cast.movers[host].iter().rev() {
                let queue = || {
                    let entry = homes.entry(mover.kin);
                    let at = entry.index();
                    entry.or_insert_with(|| cast.homes[mover.kin].clone());
                    let seats = classes.insert_full(mover.class).0;
                    Queue { class: mover.class, kind: mover.kind(), movers: Vec::new(), seats, homes: at }
                };
                let origin = (mover.kin, fleet.hosts[host].locus, cast.zones[host]);
                queues.entry(origin).or_insert_with(queue).movers.push(*mover);
            }
        }
        let mut queues: Vec<_> = queues.into_values().collect();
        queues.sort_by_cached_key(|queue| Reverse(cast.level(queue.class).footprint.requests.bulk()));
        Self {
            cast,
            work: 8 * (fleet.hosts.len() + fleet.waiting.len()) as u64,
            fleet,
            dependent: (0..queues.len()).filter(|at| cast.level(queues[*at].class).footprint.needs_company()).collect(),
            queues,
            evictions: Vec::new(),
            seats: vec![None; classes.len()],
            homes,
            allocatable: cast.sizes.clone(),
            zones: cast.zones.clone(),
            openings: Vec::new(),
            cursor: 0,
            contenders: Vec::new(),
            kin_by_host: vec![0; cast.movers.len()],
            kin_by_zone: vec![0; cast.zone_names.len() + 1],
        }
    }

    pub fn remaining(&self) -> impl Iterator<Item = &Mover<'p>> {
        self.queues.iter().flat_map(|queue| queue.movers.iter().rev())
    }

    /// Adds a replacement, shut. Its claim may name another `zone` than the shape's.
    pub fn launch(&mut self, shape: ShapeId, zone: Option<&str>) -> HostId {
        let market = &self.cast.problem.market;
        let entry = &market.templates[market.shapes[shape].template].offerings.entries[market.shapes[shape].offering];
        let known = &self.cast.zone_names;
        self.zones.push(known.get_index_of(zone.unwrap_or(entry.offering.zone())).unwrap_or(known.len()));
        self.allocatable.push(size_of(&entry.instance_type.allocatable));
        self.kin_by_host.push(0);
        let host = self.fleet.launch(shape);
        self.fleet.set_shut(host, true);
        host
    }

    pub fn open(&mut self, host: HostId) {
        if self.fleet.is_shut(host) {
            self.openings.push((self.evictions.len(), host));
            self.fleet.set_shut(host, false);
            self.seats.iter_mut().flatten().for_each(|seats| seats.push(host));
        }
    }

    /// No host has room for the queue's pods, and none will unless one is opened.
    pub fn is_hopeless(&self, queue: QueueId) -> bool {
        let queue = &self.queues[queue];
        queue.movers.is_empty() || self.seats[queue.seats].as_ref().is_some_and(Vec::is_empty)
    }

    /// Where the successor of the queue's next pod would go.
    pub fn forecast(&mut self, queue: QueueId) -> Option<Forecast> {
        let mover = *self.queues[queue].movers.last()?;
        self.fleet.recount(mover.host, mover.class, -1);
        self.find_contenders(queue);
        self.fleet.recount(mover.host, mover.class, 1);
        self.best_contender(queue, mover)
    }

    /// The same for a pod that no longer counts where it is.
    pub fn forecast_evicted(&mut self, queue: QueueId, mover: Mover) -> Option<Forecast> {
        self.find_contenders(queue);
        self.best_contender(queue, mover)
    }

    fn best_contender(&mut self, queue: QueueId, mover: Mover) -> Option<Forecast> {
        if self.contenders.len() > 1 && mover.pod.spec.spreads.is_empty() {
            self.score_kin(queue, mover.host);
        }
        let best = self.contenders.iter().max_by_key(|each| (each.score, Reverse(each.host)))?;
        let confidence = match self.contenders.iter().filter(|each| each.score == best.score).count() {
            _ if self.contenders.len() >= SAMPLE => Confidence::Guess,
            1 => Confidence::Sure,
            _ => Confidence::Tied,
        };
        Some(Forecast { host: best.host, confidence })
    }

    /// Whether this host is among the best for the pod of the last forecast, or could be.
    pub fn could_win(&self, host: HostId) -> bool {
        let best = self.contenders.iter().map(|each| each.score).max();
        self.contenders.iter().any(|each| each.host == host && Some(each.score) == best)
    }

    fn find_contenders(&mut self, queue: QueueId) {
        let (fleet, queue) = (&self.fleet, &self.queues[queue]);
        let level = self.cast.level(queue.class);
        let requests = &level.footprint.requests;
        let seats = self.seats[queue.seats].get_or_insert_with(|| {
            self.work += self.allocatable.len() as u64 / 4;
            let passing =
                fleet.problem.passing(level.existing_nodes).ones().chain(self.cast.movers.len()..fleet.hosts.len());
            passing.filter(|host| requests.fits_in(&fleet.hosts[*host].occupancy.free)).collect()
        });
        let floors = fleet.tally.floors(level, &[]);
        self.contenders.clear();
        let mut at = if seats.len() > SAMPLE { self.cursor % seats.len() } else { 0 };
        let mut visited = 0;
        while visited < seats.len() && self.contenders.len() < SAMPLE {
            at %= seats.len();
            let (id, host) = (seats[at], &fleet.hosts[seats[at]]);
            self.work += 1;
            let has_room = requests.fits_in(&host.occupancy.free)
                && fleet.admits(id, level)
                && (level.footprint.rules.is_empty() || host.occupancy.room_for(&level.footprint) > 0);
            if !has_room {
                seats.remove(at);
                continue;
            }
            if fleet.has_company(&host.occupancy, level) && fleet.tally.objection(level, &floors, host.locus).is_none()
            {
                let score = scoring::resource_score(self.allocatable[id], &host.occupancy.free, requests);
                let zone = self.zones[id];
                self.contenders.push(Contender { host: id, zone, kin_on_host: 0, kin_in_zone: 0, score });
            }
            (at, visited) = (at + 1, visited + 1);
        }
        self.cursor += SAMPLE;
        self.work += 4;
    }

    fn score_kin(&mut self, queue: QueueId, source: HostId) {
        let (homes, zones) = (&self.homes[self.queues[queue].homes], &self.zones);
        // A huge workload is spread evenly enough for a part of it to tell the same.
        let homes = &homes[homes.len().saturating_sub(10 * SAMPLE)..];
        for &home in homes {
            self.kin_by_host[home] += 1;
            self.kin_by_zone[zones[home]] += 1;
        }
        self.kin_by_zone[zones[source]] = self.kin_by_zone[zones[source]].saturating_sub(1);
        for each in &mut self.contenders {
            (each.kin_on_host, each.kin_in_zone) = (self.kin_by_host[each.host], self.kin_by_zone[each.zone]);
        }
        scoring::add_default_spread(&mut self.contenders);
        homes.iter().for_each(|home| self.kin_by_host[*home] = 0);
        self.kin_by_zone.fill(0);
        self.work += homes.len() as u64 / 8;
    }

    pub fn evict(&mut self, queue: QueueId, destination: HostId) {
        let queue = &mut self.queues[queue];
        let Some(mover) = queue.movers.pop() else { return };
        self.fleet.recount(mover.host, mover.class, -1);
        let level = self.cast.level(mover.class);
        self.fleet.tally.rely_on(level, &self.fleet.tally.floors(level, &[]));
        if self.fleet.hosts[destination].shape.is_some() {
            // A claim is made from its host's tenants.
            self.fleet.hosts[destination].tenants.push((self.cast.tenant(mover.class), 1));
        }
        self.fleet.seat(destination, mover.class);
        self.fleet.replicas.shift(mover.owner, Some(mover.host), Some(destination));
        if let Some(home) = self.homes[queue.homes].iter_mut().find(|home| **home == mover.host) {
            *home = destination;
        }
        self.evictions.push((mover, destination));
    }

    /// The free CPU and memory of a host.
    pub fn hole(&self, host: HostId) -> [i64; 2] {
        [CPU, MEMORY].map(|at| self.fleet.hosts[host].occupancy.free[at])
    }
}
