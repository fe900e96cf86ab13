//! The pods that a rehearsal leaves over.

use rustc_hash::FxHashMap;

use super::{cast::Mover, rehearsal::Rehearsal};
use crate::{
    OrderedMap,
    pack::Effort,
    place::{
        self,
        fleet::{Fleet, HostId},
    },
};

pub struct Packing<'p> {
    pub fleet: Fleet<'p>,
    /// In order of host.
    pub seated: Vec<(Mover<'p>, HostId)>,
    pub homeless: Vec<Mover<'p>>,
}

impl<'p> Rehearsal<'_, 'p> {
    /// Plans the remaining pods on paper, as if they were all evicted together.
    pub fn pack_the_rest(&self, effort: Effort) -> Packing<'p> {
        let mut fleet = Fleet { effort, ..self.fleet.clone() };
        let settled: Vec<_> = fleet.hosts.iter_mut().map(|host| std::mem::take(&mut host.tenants)).collect();
        let mut waiting = OrderedMap::<_, Vec<_>>::default();
        for mover in self.remaining() {
            fleet.recount(mover.host, mover.class, -1);
            fleet.replicas.shift(mover.owner, Some(mover.host), None);
            fleet.waiting[mover.class] += 1;
            waiting.entry(mover.class).or_default().push(mover.owner);
        }
        if !waiting.is_empty() {
            fleet.set_caps(self.remaining().filter_map(|mover| Some((mover.class, mover.owner?))));
            fleet = place::solve_waiting(&fleet);
            fleet.drop_caps();
        }
        let mut hosts = FxHashMap::default();
        for (class, seats) in fleet.seats_by_class() {
            hosts.insert(class, fleet.deal(&waiting[&class], &seats).into_iter());
        }
        fleet.hosts.iter_mut().zip(settled).for_each(|(host, tenants)| host.tenants.extend(tenants));
        let mut packing = Packing { fleet, seated: Vec::new(), homeless: Vec::new() };
        for mover in self.remaining() {
            match hosts.get_mut(&mover.class).and_then(Iterator::next) {
                Some(host) => packing.seated.push((*mover, host)),
                None => packing.homeless.push(*mover),
            }
        }
        packing.seated.sort_by_key(|(_, host)| *host);
        packing
    }
}
