//! Keeps each replacement's room for the pods that it was bought for.

use rustc_hash::FxHashMap;

use super::movable::PodKind;
use crate::place::fleet::{Fleet, HostId};

#[derive(Default)]
pub struct ReplacementSlots {
    replacements: Vec<HostId>,
    /// By kind, the slots left on each replacement, and under `None` on all other nodes. Empty allows anything.
    slots: FxHashMap<PodKind, Vec<(Option<HostId>, u32)>>,
}

impl ReplacementSlots {
    pub fn free() -> Self {
        Self::default()
    }

    /// Takes each pod's kind and its planned host, if it has one.
    pub fn new(replacements: Vec<HostId>, planned: impl Iterator<Item = (PodKind, Option<HostId>)>) -> Self {
        let mut replacement_slots = Self { replacements, ..Self::default() };
        for (kind, host) in planned {
            let place = host.and_then(|host| replacement_slots.place(host));
            let slots = replacement_slots.slots.entry(kind).or_default();
            match slots.iter_mut().find(|(each, _)| *each == place) {
                Some((_, count)) => *count += 1,
                None => slots.push((place, 1)),
            }
        }
        replacement_slots
    }

    fn place(&self, host: HostId) -> Option<HostId> {
        self.replacements.contains(&host).then_some(host)
    }

    fn has_slot(&self, kind: PodKind, suits: impl Fn(Option<HostId>) -> bool) -> bool {
        self.slots.get(&kind).is_none_or(|slots| slots.iter().any(|(place, left)| *left > 0 && suits(*place)))
    }

    pub fn has_open_slot(&self, kind: PodKind, fleet: &Fleet) -> bool {
        self.has_slot(kind, |place| place.is_none_or(|host| !fleet.hosts[host].is_closed))
    }

    pub fn allows(&self, kind: PodKind, host: HostId) -> bool {
        self.has_slot(kind, |place| place == self.place(host))
    }

    pub fn is_reserved(&self, kind: PodKind, host: HostId) -> bool {
        self.slots.contains_key(&kind) && self.has_slot(kind, |place| place == Some(host))
    }

    pub fn take(&mut self, kind: PodKind, host: HostId) {
        let place = self.place(host);
        for (_, left) in self.slots.get_mut(&kind).into_iter().flatten().filter(|(each, _)| *each == place) {
            *left = left.saturating_sub(1);
        }
    }
}
