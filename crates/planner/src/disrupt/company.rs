//! Rehearses the evictions of pods that must share a node. Once one of them has landed, the others have no choice.

use super::{
    cast::{Cast, Mover},
    rehearsal::{QueueId, Rehearsal},
};
use crate::{demand::Level, place::fleet::HostId};

/// Pods whose successors cannot be bound until all of them have left, because each must be beside the others.
pub struct Group<'p> {
    pub movers: Vec<Mover<'p>>,
    /// One for which there is no room on the node that kube-scheduler would give the first.
    pub stranded: Option<Mover<'p>>,
}

impl<'p> Rehearsal<'_, 'p> {
    /// The pods that must follow the queue's next one from its node, each after the pod that it follows.
    pub fn followers(&mut self, queue: QueueId) -> Vec<QueueId> {
        let mut followers = Vec::new();
        let marks = |queue: QueueId| &self.cast.level(self.queues[queue].class).footprint.marks;
        let Some(source) = self.queues[queue].movers.last().map(|mover| mover.host) else { return followers };
        if self.dependent.is_empty() || marks(queue).is_empty() {
            return followers;
        }
        let on_source = |queue: QueueId| self.queues[queue].movers.iter().filter(|mover| mover.host == source).count();
        let (mut leaders, mut others) = (vec![queue], self.dependent.clone());
        others.retain(|other| *other != queue);
        while let Some(leader) = leaders.pop() {
            let follows = |other: &mut QueueId| {
                let mut company = self.cast.level(self.queues[*other].class).footprint.company();
                company.any(|counter| marks(leader).contains(&counter)) && on_source(*other) > 0
            };
            for other in others.extract_if(.., follows) {
                // Each replica of the first pod takes its share of them along.
                followers.extend(std::iter::repeat_n(other, on_source(other).div_ceil(on_source(queue))));
                leaders.push(other);
            }
        }
        self.work += self.dependent.len() as u64;
        followers
    }

    /// Whether the queue's next pod may land on this host: its followers fit there too, and its replicas stay apart.
    pub fn is_safe(&mut self, queue: QueueId, host: HostId) -> bool {
        if self.fleet.would_gather(self.queues[queue].kind, host) {
            return false;
        }
        let followers = self.followers(queue);
        if followers.is_empty() {
            return true;
        }
        let mut occupancy = self.fleet.hosts[host].occupancy.clone();
        [queue].into_iter().chain(followers).all(|queue| {
            let level = self.cast.level(self.queues[queue].class);
            let fits = self.fleet.admits(host, level) && occupancy.room_for(&level.footprint) > 0;
            occupancy.add(&level.footprint, 1);
            fits
        })
    }

    /// The groups among the remaining pods, each played out as if it left now. The rehearsal is left as it was.
    pub fn groups(&mut self) -> Vec<Group<'p>> {
        let cast = self.cast;
        let queued = self.dependent.iter().flat_map(|at| self.queues[*at].movers.iter().map(|mover| (*at, *mover)));
        let mut waiting: Vec<_> = queued.collect();
        let (mut groups, mut saved) = (Vec::new(), None);
        while let Some(at) = waiting.iter().position(|(_, mover)| required(cast, mover).footprint.gathers()) {
            saved.get_or_insert_with(|| (self.fleet.clone(), self.seats.clone()));
            let (queue, first) = waiting.remove(at);
            let mut movers = vec![first];
            let is_peer = |mover: &Mover| must_be_beside(cast, &first, mover);
            movers.extend(waiting.extract_if(.., |(_, mover)| is_peer(mover)).map(|(_, mover)| mover));
            let mut with_followers = movers.clone();
            let mut next = 0;
            while let Some(leader) = with_followers.get(next).copied() {
                let followers = waiting.extract_if(.., |(_, mover)| must_be_beside(cast, mover, &leader));
                with_followers.extend(followers.map(|(_, mover)| mover));
                next += 1;
            }
            groups.push(Group { movers, stranded: self.evict_together(queue, &with_followers) });
        }
        if let Some(saved) = saved {
            (self.fleet, self.seats) = saved;
        }
        groups
    }

    /// Puts them all where the first, which is of this queue, would land. Returns one that does not fit there.
    fn evict_together(&mut self, queue: QueueId, movers: &[Mover<'p>]) -> Option<Mover<'p>> {
        movers.iter().for_each(|mover| self.fleet.recount(mover.host, mover.class, -1));
        let host = self.forecast_evicted(queue, *movers.first()?)?.host;
        for mover in movers {
            if self.fleet.room_on(host, required(self.cast, mover)) == 0 {
                return Some(*mover);
            }
            self.fleet.seat(host, mover.class);
        }
        None
    }
}

fn required<'p>(cast: &Cast<'p>, mover: &Mover) -> &'p Level {
    cast.problem.demand.classes[mover.class].bare()
}

fn must_be_beside(cast: &Cast, mover: &Mover, other: &Mover) -> bool {
    required(cast, mover).footprint.company().any(|counter| required(cast, other).footprint.marks.contains(&counter))
}
