//! A catalog as a flat list, with requirements compiled to bitsets over it.

use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use tenon_model::{Catalog, InstanceType, Offering, Operator, Requirement, Text, keys};

use crate::{
    OrderedSet,
    amounts::{Amounts, Dimensions},
};

pub type OfferingId = usize;

pub struct Entry<'a> {
    /// The position of `instance_type` in `Offerings::allocatable`.
    pub type_id: usize,
    pub instance_type: &'a InstanceType,
    pub offering: &'a Offering,
}

impl Entry<'_> {
    pub fn is_reserved(&self) -> bool {
        self.offering.reservation.is_some() || self.offering.capacity_type() == keys::RESERVED
    }
}

/// One label across all offerings.
pub struct Column {
    pub values: OrderedSet<Option<Text>>,
    pub ids: Vec<u32>,
}

pub struct Offerings<'a> {
    /// Cheapest first, so the bits of any set come in order of price.
    pub entries: Vec<Entry<'a>>,
    pub allocatable: Vec<Amounts>,
    pub available: FixedBitSet,
    pub reserved: FixedBitSet,
    pub spot: FixedBitSet,
    decided_keys: FxHashSet<&'a str>,
    /// The keys that can differ between the offerings of one type.
    pub offering_keys: FxHashSet<&'a str>,
    columns: RefCell<FxHashMap<Text, Rc<Column>>>,
    matches: RefCell<FxHashMap<Requirement, Rc<FixedBitSet>>>,
}

impl<'a> Offerings<'a> {
    pub fn new(catalog: &'a Catalog, dimensions: &Dimensions) -> Self {
        let mut types: Vec<_> = catalog.types.iter().collect();
        types.sort_unstable_by_key(|instance_type| &instance_type.name);
        let mut entries = Vec::new();
        for (type_id, &instance_type) in types.iter().enumerate() {
            entries.extend(instance_type.offerings.iter().map(|offering| Entry { type_id, instance_type, offering }));
        }
        let mut label_sets = FxHashMap::default();
        label_sets.extend(entries.iter().map(|entry| (&raw const *entry.offering.labels, &*entry.offering.labels)));
        let offering_keys: FxHashSet<_> = label_sets.values().flat_map(|set| set.keys()).map(Text::as_str).collect();
        let type_keys = types.iter().flat_map(|instance_type| instance_type.labels.keys());
        let mut decided_keys = offering_keys.clone();
        decided_keys.extend(type_keys.chain(&catalog.provider_keys).map(Text::as_str));

        entries.sort_unstable_by(|a, b| {
            let ties = |entry: &Entry<'a>| {
                // A node in no zone would be one more domain for every spread over zones.
                let is_zoneless = entry.offering.zone() == keys::NO_ZONE;
                (
                    entry.type_id,
                    is_zoneless,
                    &entry.offering.labels,
                    entry.offering.reservation.as_ref().map(|held| &held.id),
                )
            };
            a.offering.price.total_cmp(&b.offering.price).then_with(|| ties(a).cmp(&ties(b)))
        });
        let select = |test: fn(&Entry) -> bool| bits(entries.iter().map(test));
        Self {
            allocatable: types.iter().map(|each| dimensions.of_node(&each.allocatable, &each.volume_limits)).collect(),
            available: select(|entry| entry.offering.available),
            reserved: select(|entry| entry.is_reserved()),
            spot: select(|entry| entry.offering.capacity_type() == keys::SPOT),
            entries,
            decided_keys,
            offering_keys,
            columns: RefCell::default(),
            matches: RefCell::default(),
        }
    }

    /// Whether the provider, and not the pool, decides this label.
    pub fn decides(&self, key: &str) -> bool {
        self.decided_keys.contains(key)
    }

    pub fn none(&self) -> FixedBitSet {
        FixedBitSet::with_capacity(self.entries.len())
    }

    pub fn all(&self) -> FixedBitSet {
        let mut all = self.none();
        all.insert_range(..);
        all
    }

    pub fn label(&self, offering: OfferingId, key: &str) -> Option<&'a Text> {
        let entry = &self.entries[offering];
        entry.instance_type.label(entry.offering, key)
    }

    pub fn column(&self, key: &str) -> Rc<Column> {
        if let Some(column) = self.columns.borrow().get(key) {
            return column.clone();
        }
        let mut values = OrderedSet::default();
        let ids = (0..self.entries.len()).map(|id| values.insert_full(self.label(id, key)).0 as u32).collect();
        let values = values.into_iter().map(Option::<&Text>::cloned).collect();
        let column = Rc::new(Column { values, ids });
        self.columns.borrow_mut().insert(key.into(), column.clone());
        column
    }

    pub fn matching(&self, requirement: &Requirement) -> Rc<FixedBitSet> {
        if let Some(known) = self.matches.borrow().get(requirement) {
            return known.clone();
        }
        let column = self.column(&requirement.key);
        let allowed: Vec<_> = column.values.iter().map(|value| requirement.allows(value.as_deref())).collect();
        let matching = Rc::new(bits(column.ids.iter().map(|id| allowed[*id as usize])));
        self.matches.borrow_mut().insert(requirement.clone(), matching.clone());
        matching
    }

    /// The narrowest requirement on `key` that all these offerings meet, if there is one.
    pub fn spanning(&self, offerings: &[OfferingId], key: &str) -> Option<Requirement> {
        let values: BTreeSet<_> = offerings.iter().map(|id| self.label(*id, key)).collect();
        if values.len() <= 1 {
            return offerings.first().map(|only| self.pin(*only, key));
        }
        let values: Option<Vec<_>> = values.into_iter().map(Option::<&Text>::cloned).collect();
        Some(Requirement::new(key, Operator::In, values?))
    }

    /// What offerings meet if they pass `requirement` exactly when this one does.
    pub fn same_side(&self, offering: OfferingId, requirement: &Requirement) -> Option<Requirement> {
        let passing = self.matching(requirement);
        let alike: Vec<_> = (0..self.entries.len()).filter(|id| passing[*id] == passing[offering]).collect();
        self.spanning(&alike, &requirement.key)
    }

    /// The requirement that only offerings with the same value for `key` as this one meet.
    pub fn pin(&self, offering: OfferingId, key: &str) -> Requirement {
        match self.label(offering, key) {
            Some(value) => Requirement::equals(key, value.clone()),
            None => Requirement::new::<Text>(key, Operator::DoesNotExist, []),
        }
    }
}

fn bits(flags: impl ExactSizeIterator<Item = bool>) -> FixedBitSet {
    let mut set = FixedBitSet::with_capacity(flags.len());
    flags.enumerate().for_each(|(at, flag)| set.set(at, flag));
    set
}

/// Splits each cell into its parts inside and outside `by`, and lets `enter` mark the inside part.
pub fn split<T: Clone>(cells: &mut Vec<(FixedBitSet, T)>, by: &FixedBitSet, enter: impl Fn(&mut T)) {
    for at in 0..cells.len() {
        if cells[at].0.is_disjoint(by) {
            continue;
        }
        if !cells[at].0.is_subset(by) {
            let mut outside = cells[at].clone();
            outside.0.difference_with(by);
            cells[at].0.intersect_with(by);
            cells.push(outside);
        }
        enter(&mut cells[at].1);
    }
}
