//! Decides which of a class's pods take the slots that the search found for the class.

use std::{cmp::Reverse, collections::BinaryHeap};

use tenon_model::Text;

use super::fleet::{ClassId, Fleet, HostId};
use crate::{OrderedMap, ids::IdVec, owners::OwnerId};

/// Pods that are looked at for each trade. In a large class, one of the first few will do.
const MOST_PARTNERS: usize = 256;

impl Fleet<'_> {
    /// By class, the hosts that the search has put its pods on, each with their number.
    pub fn slots_by_class(&self) -> OrderedMap<ClassId, Vec<(HostId, u32)>> {
        let mut slots = OrderedMap::<_, Vec<(HostId, u32)>>::default();
        for (id, host) in self.hosts.enumerated() {
            for (relaxed, pods) in &host.assigned {
                let slots = slots.entry(relaxed.class).or_default();
                match slots.last_mut() {
                    Some((last, count)) if *last == id => *count += pods,
                    _ => slots.push((id, *pods)),
                }
            }
        }
        slots
    }

    /// Takes the owner of each of a class's waiting pods. Returns hosts for as many as there are slots, from the first.
    pub fn distribute(&mut self, owners: &[Option<OwnerId>], slots: &[(HostId, u32)]) -> Vec<HostId> {
        let mut hosts: Vec<_> =
            slots.iter().flat_map(|(host, pods)| std::iter::repeat_n(*host, *pods as usize)).collect();
        let mut by_owner = OrderedMap::<_, Vec<_>>::default();
        for (pod, owner) in owners.iter().take(hosts.len()).enumerate() {
            by_owner.entry(*owner).or_default().push(pod);
        }
        if by_owner.keys().all(Option::is_none) {
            return hosts;
        }
        // Pods without an owner can take any slot, so they go last.
        by_owner.sort_by_cached_key(|owner, pods| (owner.is_none(), Reverse(pods.len())));
        // The host with the most slots left goes first, so that none remains with more than its share.
        let mut free: BinaryHeap<_> = slots.iter().map(|(host, pods)| (*pods, Reverse(*host))).collect();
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

    /// Lets an owner whose replicas are all in one zone trade a slot with a pod of the same class in another. `hosts`
    /// are as distributed, and `zones` are those of all hosts, where they are certain.
    pub fn trade_across_zones(
        &mut self,
        owners: &[Option<OwnerId>],
        hosts: &mut [HostId],
        zones: &IdVec<HostId, Option<&Text>>,
    ) {
        let count = hosts.len();
        let mut next = 0;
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
