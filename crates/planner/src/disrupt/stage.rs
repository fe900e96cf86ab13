//! The fleet as the plan and the moves so far leave it.

use rustc_hash::FxHashMap;
use tenon_model::{DisruptionReason, Node, NodeStage};

use super::{
    arrivals::Arrivals,
    candidates::Candidates,
    cast::Cast,
    moves::Moves,
    search::{Found, Search, WORK},
};
use crate::place::{
    fleet::{Fleet, HostId},
    separation::Separation,
};

/// A move is rolled back as one, and evicts one pod at a time. These keep both in bounds.
const MOST_NODES_IN_MOVE: usize = 100;
const MOST_PODS_IN_MOVE: usize = 1500;

pub struct Stage<'s, 'p> {
    pub cast: &'s Cast<'p>,
    pub fleet: Fleet<'p>,
    pub candidates: Candidates<'p>,
    pub moves: Moves<'p>,
    pub hosts: FxHashMap<&'p str, HostId>,
    /// What its searches may spend between them.
    pub work: u64,
    /// By host: a move removes it, or puts pods on it.
    is_engaged: Vec<bool>,
}

impl<'s, 'p> Stage<'s, 'p> {
    pub fn new(cast: &'s Cast<'p>, arrivals: &Arrivals<'p>, candidates: Candidates<'p>, moves: Moves<'p>) -> Self {
        let (problem, mut fleet, hosts) = (cast.problem, cast.fleet(), cast.hosts_by_name());
        arrivals.settle(cast, &hosts, &mut fleet);
        let is_engaged = problem.nodes.iter().map(|each| moves.removed.contains(each.node.name.as_str())).collect();
        let mut stage = Self { cast, fleet, candidates, moves, hosts, work: WORK, is_engaged };
        (0..problem.nodes.len()).for_each(|host| stage.reopen(host));
        stage
    }

    pub fn node(&self, host: HostId) -> &'p Node {
        self.cast.problem.nodes[host].node
    }

    /// Lets moves use the host's room, if they may count on it.
    pub fn reopen(&mut self, host: HostId) {
        let node = self.node(host);
        let is_restless = self.candidates.standing(node).is_some_and(|(it, _)| it.consolidatable_at.is_some());
        let is_removed = self.moves.removed.contains(node.name.as_str());
        self.fleet.set_shut(host, node.stage != NodeStage::Running || is_restless || is_removed);
    }

    pub fn may_go(&self, host: HostId, reason: DisruptionReason) -> bool {
        !self.is_engaged[host] && self.candidates.may_go(self.node(host), reason)
    }

    /// How many of these hosts, from the first, one move can hold.
    pub fn move_size(&self, hosts: impl Iterator<Item = HostId>) -> usize {
        let mut pods = 0;
        let has_room = |host: &HostId| {
            let had_room = pods < MOST_PODS_IN_MOVE;
            pods += self.cast.movers[*host].len();
            had_room
        };
        hosts.take(MOST_NODES_IN_MOVE).take_while(has_room).count()
    }

    pub fn search(&self, reason: DisruptionReason, allowance: u64) -> Search<'_, 'p> {
        Search {
            cast: self.cast,
            fleet: &self.fleet,
            candidates: &self.candidates,
            reason,
            allowance,
            best: None,
            work: 0,
        }
    }

    pub fn commit(&mut self, reason: DisruptionReason, Found { trial, claims, .. }: Found<'p>) {
        self.moves.add(reason, &trial, claims);
        trial.nodes().for_each(|node| self.candidates.take(node));
        let destinations = trial.evictions.iter().map(|(_, host)| host);
        for &host in trial.sources.iter().chain(destinations).filter(|host| **host < trial.first_new) {
            self.is_engaged[host] = true;
        }
        self.fleet = trial.fleet;
        // No move may depend on another's replacements, which could be rolled back.
        self.fleet.hosts.truncate(trial.first_new);
        self.fleet.replicas.truncate(trial.first_new);
        self.fleet.separation = Separation::NoWorse;
        self.fleet.hosts.iter_mut().for_each(|host| host.tenants.clear());
        self.fleet.levels.fill(0);
    }
}
