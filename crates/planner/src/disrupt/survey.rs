//! A first pass over the whole cluster, on paper: which nodes the final fleet could do without.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{
    candidates::Candidates,
    cast::{Cast, Kind},
    worth::Appraiser,
};
use crate::{
    OrderedMap,
    occupancy::Occupancy,
    place::fleet::{ClassId, Fleet, HostId},
    supply::loci::LocusId,
};

/// From the surest saving to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prospect {
    /// Its pods fit on the nodes that stay.
    Absorbed,
    /// A cheaper node holds its pods.
    Shrinks,
    /// Its pods might cost less if they were packed with others.
    Wasteful,
    Sound,
}

pub type Prospects = Vec<(Prospect, HostId)>;

/// The candidates, best first.
pub fn survey(cast: &Cast, fleet: &Fleet, candidates: &Candidates, hosts: &[HostId]) -> Prospects {
    let mut appraiser = Appraiser::new(cast);
    let appraise = |host: &HostId| {
        let node = cast.problem.nodes[*host].node;
        (*host, node.price - candidates.toll(node), appraiser.appraise(fleet, *host))
    };
    let mut nodes: Vec<_> = hosts.iter().map(appraise).collect();
    let per_eviction = |(host, gain, _): &(HostId, f64, _)| gain / (1 + cast.movers[*host].len()) as f64;
    nodes.sort_by(|a, b| per_eviction(b).total_cmp(&per_eviction(a)));
    let mut room = Room::new(cast, fleet.clone(), nodes.iter().map(|(host, ..)| *host));
    let absorbed: Vec<_> = nodes.iter().map(|(host, gain, _)| *gain > 0.0 && room.absorb(*host)).collect();
    let mut prospects = Vec::with_capacity(nodes.len());
    for ((host, gain, worth), absorbed) in nodes.into_iter().zip(absorbed) {
        let (load, successor) =
            if !room.guests[host].is_empty() { (worth.whole, f64::INFINITY) } else { (worth.pods, worth.successor) };
        prospects.push(match () {
            () if absorbed => (Prospect::Absorbed, 0.0, host),
            () if gain > successor => (Prospect::Shrinks, successor / gain, host),
            () if gain > load => (Prospect::Wasteful, load / gain, host),
            () => (Prospect::Sound, 0.0, host),
        });
    }
    prospects.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    prospects.into_iter().map(|(prospect, _, host)| (prospect, host)).collect()
}

/// Fills the nodes that are least worth removing first.
struct Room<'c, 'p> {
    cast: &'c Cast<'p>,
    fleet: Fleet<'p>,
    by_locus: OrderedMap<LocusId, Vec<HostId>>,
    /// By host, its place in the order of filling.
    turns: Vec<usize>,
    /// By class and locus, how many of its hosts are too full.
    passed: FxHashMap<(ClassId, LocusId), usize>,
    /// By host, the pods that it has taken.
    guests: Vec<Vec<Kind>>,
}

impl<'c, 'p> Room<'c, 'p> {
    fn new(cast: &'c Cast<'p>, fleet: Fleet<'p>, best_first: impl Iterator<Item = HostId>) -> Self {
        let mut turns = vec![0; cast.movers.len()];
        best_first.enumerate().for_each(|(rank, host)| turns[host] = usize::MAX - rank);
        let mut hosts: Vec<_> = (0..turns.len()).filter(|host| !fleet.is_shut(*host)).collect();
        hosts.sort_by_key(|host| turns[*host]);
        let mut by_locus = OrderedMap::<_, Vec<_>>::default();
        hosts.into_iter().for_each(|host| by_locus.entry(fleet.hosts[host].locus).or_default().push(host));
        Self { cast, fleet, by_locus, guests: vec![Vec::new(); turns.len()], turns, passed: FxHashMap::default() }
    }

    /// Moves all the host's pods to other nodes, or none.
    fn absorb(&mut self, source: HostId) -> bool {
        let (cast, was_shut) = (self.cast, self.fleet.is_shut(source));
        let mut pods: Vec<_> = cast.movers[source].iter().map(|mover| mover.kind()).collect();
        pods.extend(&self.guests[source]);
        pods.sort_by_key(|(class, _)| {
            let footprint = &cast.level(*class).footprint;
            (footprint.needs_company(), Reverse(footprint.requests.bulk()))
        });
        self.fleet.set_shut(source, true);
        pods.iter().for_each(|(class, _)| self.fleet.recount(source, *class, -1));
        let mut seated: Vec<(HostId, Kind, Occupancy)> = Vec::new();
        let mut cursors = Vec::new();
        for &kind @ (class, owner) in &pods {
            let Some(host) = self.find(kind, &mut cursors) else { break };
            seated.push((host, kind, self.fleet.hosts[host].occupancy.clone()));
            self.fleet.seat(host, class);
            self.fleet.replicas.shift(owner, Some(source), Some(host));
        }
        if seated.len() == pods.len() {
            seated.iter().for_each(|(host, kind, _)| self.guests[*host].push(*kind));
            return true;
        }
        for (host, (class, owner), occupancy) in seated.iter().rev() {
            self.fleet.hosts[*host].occupancy.clone_from(occupancy);
            self.fleet.recount(*host, *class, -1);
            self.fleet.replicas.shift(*owner, Some(*host), Some(source));
        }
        pods.iter().for_each(|(class, _)| self.fleet.recount(source, *class, 1));
        self.fleet.set_shut(source, was_shut);
        // A cursor may have passed hosts that have room again.
        for (key, from) in cursors.into_iter().rev() {
            let passed = &self.by_locus[&key.1][from..self.passed[&key]];
            let changed = |host: &HostId| *host == source || seated.iter().any(|(seat, ..)| seat == host);
            if let Some(at) = passed.iter().position(changed) {
                self.passed.insert(key, from + at);
            }
        }
        false
    }

    /// Notes in `cursors` where each one that it moves had been.
    fn find(&mut self, kind @ (class, _): Kind, cursors: &mut Vec<((ClassId, LocusId), usize)>) -> Option<HostId> {
        let (fleet, level) = (&self.fleet, self.cast.level(class));
        let floors = fleet.tally.floors(level, &[]);
        let allowed =
            self.by_locus.iter().filter(|(locus, _)| fleet.tally.objection(level, &floors, **locus).is_none());
        let first = allowed.filter_map(|(locus, hosts)| {
            let passed = self.passed.entry((class, *locus)).or_default();
            let full = hosts[*passed..].iter().take_while(|host| fleet.room_on(**host, level) == 0).count();
            let suits = |host: &HostId| !fleet.would_gather(kind, *host) && fleet.room_on(*host, level) > 0;
            let found = hosts[*passed + full..].iter().copied().find(suits);
            if full > 0 && !level.footprint.needs_company() {
                cursors.push(((class, *locus), *passed));
                *passed += full;
            }
            found
        });
        first.min_by_key(|host| self.turns[*host])
    }
}
