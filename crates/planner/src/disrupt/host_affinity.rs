//! Simulates the evictions of pods that must share a node. Once one of them has landed, the others have no choice.

use super::{
    movable::{MovablePod, MovablePods},
    simulation::{QueueId, SchedulerSimulation},
};
use crate::{demand::Relaxation, place::fleet::HostId};

/// Pods whose successors cannot be bound until all of them have left, because each must be beside the others.
pub struct ColocatedPods<'p> {
    pub pods: Vec<MovablePod<'p>>,
    /// One for which there is no room on the node that kube-scheduler would give the first.
    pub stranded: Option<MovablePod<'p>>,
}

impl<'p> SchedulerSimulation<'_, 'p> {
    /// The pods that must follow the queue's next one from its node, each after the pod that it follows.
    pub fn followers(&mut self, queue: QueueId) -> Vec<QueueId> {
        let mut followers = Vec::new();
        let host_counters = |queue: QueueId| &self.movable.relaxation(self.queues[queue].class).footprint.host_counters;
        let Some(source) = self.queues[queue].pods.last().map(|moving| moving.host) else { return followers };
        if self.dependent.is_empty() || host_counters(queue).is_empty() {
            return followers;
        }
        let on_source = |queue: QueueId| self.queues[queue].pods.iter().filter(|moving| moving.host == source).count();
        let mut leaders = vec![queue];
        let mut others = self.dependent.clone();
        others.retain(|other| *other != queue);
        while let Some(leader) = leaders.pop() {
            let follows = |other: &mut QueueId| {
                let mut host_affinity = self.movable.relaxation(self.queues[*other].class).footprint.host_affinity();
                host_affinity.any(|counter| host_counters(leader).contains(&counter)) && on_source(*other) > 0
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
            let relaxation = self.movable.relaxation(self.queues[queue].class);
            let fits = self.fleet.admits(host, relaxation) && occupancy.room_for(&relaxation.footprint) > 0;
            occupancy.add(&relaxation.footprint, 1);
            fits
        })
    }

    /// The colocated sets among the remaining pods, each played out as if it left now. The simulation is unchanged.
    pub fn colocated(&mut self) -> Vec<ColocatedPods<'p>> {
        let movable = self.movable;
        let queued = self.dependent.iter().flat_map(|at| self.queues[*at].pods.iter().map(|moving| (*at, *moving)));
        let mut waiting: Vec<_> = queued.collect();
        let mut colocated = Vec::new();
        let mut saved = None;
        while let Some(at) =
            waiting.iter().position(|(_, moving)| required(movable, moving).footprint.has_self_affinity())
        {
            if saved.is_none() {
                saved = Some((self.fleet.clone(), self.with_room.clone()));
            }
            let (queue, first) = waiting.remove(at);
            let mut pods = vec![first];
            let is_peer = |moving: &MovablePod| has_affinity_to(movable, &first, moving);
            pods.extend(waiting.extract_if(.., |(_, moving)| is_peer(moving)).map(|(_, moving)| moving));
            let mut with_followers = pods.clone();
            let mut next = 0;
            while let Some(leader) = with_followers.get(next).copied() {
                let followers = waiting.extract_if(.., |(_, moving)| has_affinity_to(movable, moving, &leader));
                with_followers.extend(followers.map(|(_, moving)| moving));
                next += 1;
            }
            colocated.push(ColocatedPods { pods, stranded: self.evict_together(queue, &with_followers) });
        }
        if let Some(saved) = saved {
            (self.fleet, self.with_room) = saved;
        }
        colocated
    }

    /// Puts them all where the first, which is of this queue, would land. Returns one that does not fit there.
    fn evict_together(&mut self, queue: QueueId, pods: &[MovablePod<'p>]) -> Option<MovablePod<'p>> {
        for moving in pods.iter() {
            self.fleet.recount(moving.host, moving.class, -1);
        }
        let host = self.forecast_evicted(queue, *pods.first()?)?.host;
        for moving in pods {
            if self.fleet.room_on(host, required(self.movable, moving)) == 0 {
                return Some(*moving);
            }
            self.fleet.add_pod(host, moving.class);
        }
        None
    }
}

fn required<'p>(movable: &MovablePods<'p>, moving: &MovablePod) -> &'p Relaxation {
    movable.problem.demand.classes[moving.class].bare()
}

fn has_affinity_to(movable: &MovablePods, moving: &MovablePod, other: &MovablePod) -> bool {
    required(movable, moving)
        .footprint
        .host_affinity()
        .any(|counter| required(movable, other).footprint.host_counters.contains(&counter))
}
