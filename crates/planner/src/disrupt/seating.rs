//! Keeps each replacement's room for the pods that it was bought for.

use rustc_hash::FxHashMap;

use super::cast::Kind;
use crate::place::fleet::{Fleet, HostId};

#[derive(Default)]
pub struct Seating {
    replacements: Vec<HostId>,
    /// By kind, the seats left on each replacement, and under `None` on all other nodes. Empty allows anything.
    seats: FxHashMap<Kind, Vec<(Option<HostId>, u32)>>,
}

impl Seating {
    pub fn free() -> Self {
        Self::default()
    }

    /// Takes each pod's kind and its planned host, if it has one.
    pub fn new(replacements: Vec<HostId>, planned: impl Iterator<Item = (Kind, Option<HostId>)>) -> Self {
        let mut seating = Self { replacements, ..Self::default() };
        for (kind, host) in planned {
            let place = host.and_then(|host| seating.place(host));
            let seats = seating.seats.entry(kind).or_default();
            match seats.iter_mut().find(|(each, _)| *each == place) {
                Some((_, count)) => *count += 1,
                None => seats.push((place, 1)),
            }
        }
        seating
    }

    fn place(&self, host: HostId) -> Option<HostId> {
        self.replacements.contains(&host).then_some(host)
    }

    fn has_seat(&self, kind: Kind, suits: impl Fn(Option<HostId>) -> bool) -> bool {
        self.seats.get(&kind).is_none_or(|seats| seats.iter().any(|(place, left)| *left > 0 && suits(*place)))
    }

    pub fn has_open_seat(&self, kind: Kind, fleet: &Fleet) -> bool {
        self.has_seat(kind, |place| place.is_none_or(|host| !fleet.is_shut(host)))
    }

    pub fn allows(&self, kind: Kind, host: HostId) -> bool {
        self.has_seat(kind, |place| place == self.place(host))
    }

    pub fn is_reserved(&self, kind: Kind, host: HostId) -> bool {
        self.seats.contains_key(&kind) && self.has_seat(kind, |place| place == Some(host))
    }

    pub fn take(&mut self, kind: Kind, host: HostId) {
        let place = self.place(host);
        for (_, left) in self.seats.get_mut(&kind).into_iter().flatten().filter(|(each, _)| *each == place) {
            *left = left.saturating_sub(1);
        }
    }
}
