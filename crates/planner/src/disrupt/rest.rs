//! The pods that a rehearsal leaves over.

use rustc_hash::FxHashMap;

use super::{cast::Mover, rehearsal::Rehearsal};
use crate::{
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
        for mover in self.remaining() {
            fleet.recount(mover.host, mover.class, -1);
            fleet.waiting[mover.class] += 1;
        }
        if self.remaining().next().is_some() {
            fleet = place::solve_waiting(&fleet);
        }
        let mut seats = FxHashMap::<_, Vec<_>>::default();
        for (id, host) in fleet.hosts.iter().enumerate().rev() {
            for (tenant, count) in &host.tenants {
                seats.entry(tenant.class).or_default().extend(std::iter::repeat_n(id, *count as usize));
            }
        }
        fleet.hosts.iter_mut().zip(settled).for_each(|(host, tenants)| host.tenants.extend(tenants));
        let mut packing = Packing { fleet, seated: Vec::new(), homeless: Vec::new() };
        for mover in self.remaining() {
            match seats.get_mut(&mover.class).and_then(Vec::pop) {
                Some(host) => packing.seated.push((*mover, host)),
                None => packing.homeless.push(*mover),
            }
        }
        packing.seated.sort_by_key(|(_, host)| *host);
        packing
    }
}
