//! Decides which of a class's pods take the places that the search found for the class.

use std::{cmp::Reverse, collections::BinaryHeap};

use tenon_model::Text;

use super::fleet::{Fleet, HostId};
use crate::{OrderedMap, owners::OwnerId};

/// Pods that are looked at for each trade. In a large class, one of the first few will do.
const MOST_PARTNERS: usize = 256;

impl Fleet<'_> {
    /// By class, the hosts that the search has put its pods on, each with their number.
    pub fn seats_by_class(&self) -> OrderedMap<usize, Vec<(HostId, u32)>> {
        let mut seats = OrderedMap::<_, Vec<(HostId, u32)>>::default();
        for (id, host) in self.hosts.iter().enumerate() {
            for (tenant, pods) in &host.tenants {
                let seats = seats.entry(tenant.class).or_default();
                match seats.last_mut() {
                    Some((last, count)) if *last == id => *count += pods,
                    _ => seats.push((id, *pods)),
                }
            }
        }
        seats
    }

    /// Takes the owner of each of a class's waiting pods. Returns hosts for as many as there are seats, from the first.
    pub fn deal(&mut self, owners: &[Option<OwnerId>], seats: &[(HostId, u32)]) -> Vec<HostId> {
        let mut hosts: Vec<_> =
            seats.iter().flat_map(|(host, pods)| std::iter::repeat_n(*host, *pods as usize)).collect();
        let mut by_owner = OrderedMap::<_, Vec<_>>::default();
        for (pod, owner) in owners.iter().take(hosts.len()).enumerate() {
            by_owner.entry(*owner).or_default().push(pod);
        }
        if by_owner.keys().all(Option::is_none) {
            return hosts;
        }
        // Pods without an owner can take any seat, so they go last.
        by_owner.sort_by_cached_key(|owner, pods| (owner.is_none(), Reverse(pods.len())));
        // The host with the most seats left goes first, so that none remains with more than its share.
        let mut free: BinaryHeap<_> = seats.iter().map(|(host, pods)| (*pods, Reverse(*host))).collect();
        for (owner, pods) in by_owner {
            let most = owner.map_or(u32::MAX, |owner| self.most_per_node(owner));
            let mut full = BinaryHeap::new();
            for pod in pods {
                let is_full = |host| owner.is_some_and(|owner| self.replicas.on(owner, host) >= most);
                while free.peek().is_some_and(|(_, Reverse(host))| is_full(*host)) {
                    full.extend(free.pop());
                }
                let Some((left, Reverse(host))) = free.pop().or_else(|| full.pop()) else { break };
                if left > 1 {
                    free.push((left - 1, Reverse(host)));
                }
                hosts[pod] = host;
                self.replicas.shift(owner, None, Some(host));
            }
            free.extend(full);
        }
        hosts
    }

    /// Lets an owner whose replicas are all in one zone trade a seat with a pod of the same class in another.
    /// `hosts` are as dealt, and `zones` are those of all hosts, where they are certain.
    pub fn trade_across_zones(&mut self, owners: &[Option<OwnerId>], hosts: &mut [HostId], zones: &[Option<&Text>]) {
        let (count, mut next) = (hosts.len(), 0);
        for pod in 0..count {
            let from = hosts[pod];
            let Some(owner) = owners[pod] else { continue };
            let is_repeat = pod > 0 && owners[pod - 1] == owners[pod];
            let zone = zones[from];
            if is_repeat || zone.is_none() || self.replicas.by_host(owner).keys().any(|host| zones[*host] != zone) {
                continue;
            }
            let is_elsewhere = |host: HostId| zones[host].is_some() && zones[host] != zone;
            let can_spare = |other: OwnerId, to: HostId| {
                let mut rest = self.replicas.by_host(other).iter().filter(|(host, pods)| **host != to || **pods > 1);
                self.replicas.on(other, from) < self.most_per_node(other) && rest.any(|(host, _)| is_elsewhere(*host))
            };
            let suits = |at: &usize| is_elsewhere(hosts[*at]) && owners[*at].is_none_or(|it| can_spare(it, hosts[*at]));
            let tries = count.min(MOST_PARTNERS);
            let found = (next..next + tries).map(|at| at % count).find(suits);
            next = found.unwrap_or(next + tries) % count;
            if let Some(partner) = found {
                let to = hosts[partner];
                self.replicas.shift(Some(owner), Some(from), Some(to));
                self.replicas.shift(owners[partner], Some(to), Some(from));
                hosts.swap(pod, partner);
            }
        }
    }
}
