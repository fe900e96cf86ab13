//! Repacks the cluster, a move's worth of nodes at a time: each pool by itself, and then what is left across pools.

use tenon_model::{DisruptionReason, Move};

use super::{
    candidates::pool_of,
    stage::Stage,
    survey::{Prospect, Prospects, survey},
    trial::is_spot,
};
use crate::{OrderedMap, place::fleet::HostId};

const CAUSE: DisruptionReason = DisruptionReason::Underutilized;
/// Nodes that look sound, which a move may still take along to use up the last of the room.
const EXTRAS: usize = 64;

/// Returns the hosts that would go too if the budgets allowed.
pub fn consolidate(stage: &mut Stage) -> Vec<HostId> {
    let hosts: Vec<_> = (0..stage.cast.movers.len()).filter(|host| stage.may_go(*host, CAUSE)).collect();
    let prospects = survey(stage.cast, &stage.fleet, &stage.candidates, &hosts);
    let absorbed = prospects.iter().filter(|(prospect, _)| *prospect == Prospect::Absorbed);
    let mut by_pool = OrderedMap::<_, Vec<_>>::default();
    absorbed.for_each(|(_, host)| by_pool.entry(pool_of(stage.node(*host))).or_default().push(*host));
    let mut later = Vec::new();
    for (pool, hosts) in by_pool {
        let allowance = stage.candidates.allowance(pool, CAUSE);
        // A pod that landed on one of these would be evicted twice.
        hosts.iter().filter(|_| allowance > 0).for_each(|host| stage.fleet.set_shut(*host, true));
        later.extend(hosts.into_iter().skip(allowance).filter(|_| allowance > 0));
    }
    let moves_before = stage.moves.all.len();
    let mut repacker = Repacker { stage, later };
    match &repacker.stage.candidates.review.proposed {
        Some(proposed) => repacker.confirm(proposed),
        None => repacker.explore(&prospects),
    }
    if repacker.stage.moves.all.len() > moves_before { repacker.later } else { Vec::new() }
}

struct Repacker<'r, 's, 'p> {
    stage: &'r mut Stage<'s, 'p>,
    later: Vec<HostId>,
}

impl Repacker<'_, '_, '_> {
    fn confirm(&mut self, proposed: &[Move]) {
        let consolidations = proposed.iter().filter(|earlier| earlier.reason == CAUSE).count() as u64;
        for earlier in proposed.iter().filter(|earlier| earlier.reason == CAUSE) {
            let hosts = earlier.nodes.iter().filter_map(|name| self.stage.hosts.get(name.as_str()).copied());
            let hosts: Vec<_> = hosts.filter(|host| self.stage.may_go(*host, CAUSE)).collect();
            self.open_all_but(proposed, earlier);
            let mut search = self.stage.search(CAUSE, self.stage.work / consolidations);
            search.start_from(&hosts, earlier.order_seed);
            if search.best.as_ref().is_none_or(|found| (found.trial.saving / earlier.saving - 1.0).abs() > 1e-3) {
                search.explore(&hosts, earlier.order_seed);
                search.climb(&hosts, earlier.order_seed);
            }
            if let Some(found) = search.best {
                self.stage.commit(CAUSE, found);
            }
        }
    }

    /// Opens the hosts that the survey would remove and no proposed move does.
    fn open_all_but(&mut self, proposed: &[Move], current: &Move) {
        let stage = &mut *self.stage;
        let to_come = proposed.iter().skip_while(|each| !std::ptr::eq(*each, current)).flat_map(|each| &each.nodes);
        let to_come: Vec<_> = to_come.filter_map(|name| stage.hosts.get(name.as_str()).copied()).collect();
        for host in 0..stage.cast.movers.len() {
            if stage.may_go(host, CAUSE) && !stage.candidates.is_drifted(stage.node(host)) {
                stage.reopen(host);
            }
        }
        to_come.iter().chain(&self.later).for_each(|host| stage.fleet.set_shut(*host, true));
    }

    fn explore(&mut self, prospects: &Prospects) {
        let is_likely = |(prospect, _): &&(Prospect, HostId)| *prospect != Prospect::Sound;
        let likely = prospects.iter().filter(is_likely).count().max(1) as u64;
        let (mut by_pool, mut by_taints) =
            (OrderedMap::<_, Prospects>::default(), OrderedMap::<_, Prospects>::default());
        for &(prospect, host) in prospects {
            let node = self.stage.node(host);
            by_pool.entry((pool_of(node), is_spot(node))).or_default().push((prospect, host));
            by_taints.entry((&node.taints, is_spot(node))).or_default().push((prospect, host));
        }
        by_taints.retain(|_, group| {
            let mut pools = group.iter().filter(is_likely).map(|(_, host)| pool_of(self.stage.node(*host)));
            pools.next().is_some_and(|first| pools.any(|pool| pool != first))
        });
        for mut group in by_pool.into_values().chain(by_taints.into_values()) {
            loop {
                let stage = &*self.stage;
                group.retain(|(_, host)| {
                    stage.may_go(*host, CAUSE) && stage.candidates.allowance(pool_of(stage.node(*host)), CAUSE) > 0
                });
                let size = stage.move_size(group.iter().take_while(is_likely).map(|(_, host)| *host));
                if size == 0 {
                    break;
                }
                let window: Prospects = group.drain(..size).collect();
                let sound = group.iter().take_while(|each| !is_likely(each)).take(EXTRAS);
                self.repack(&window, sound.map(|(_, host)| *host), self.stage.work * size as u64 / likely);
            }
        }
    }

    fn repack(&mut self, window: &Prospects, extras: impl Iterator<Item = HostId>, allowance: u64) {
        let mut hosts: Vec<_> = window.iter().map(|(_, host)| *host).collect();
        for (prospect, host) in window {
            let is_drifted = self.stage.candidates.is_drifted(self.stage.node(*host));
            if *prospect == Prospect::Absorbed && !self.later.contains(host) && !is_drifted {
                self.stage.reopen(*host);
            }
        }
        let seed = self.stage.cast.problem.snapshot.seed;
        let mut search = self.stage.search(CAUSE, allowance);
        let mut end = 0;
        for alike in window.chunk_by(|a, b| a.0 == b.0) {
            end += alike.len();
            search.start_from(&hosts[..end], seed);
        }
        hosts.extend(extras);
        search.explore(&hosts, seed);
        search.climb(&hosts, seed);
        if let Some(found) = search.best {
            self.stage.commit(CAUSE, found);
        }
    }
}
