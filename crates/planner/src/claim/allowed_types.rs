//! The requirements and the instance types that suit a set of pods, whatever their number.

use std::{collections::BTreeMap, sync::Arc};

use fixedbitset::FixedBitSet;
use tenon_model::{Operator, PoolRequirement, Requirement, Text, ValueSet, keys};

use super::requirement_keys;
use crate::{
    amounts::Amounts,
    demand::{Demand, filter::FilterId},
    ids::IdSet,
    supply::{offerings::OfferingId, template::Template},
};

/// What the allowed types depend on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AllowedTypesKey {
    pub template: usize,
    pub filters: Vec<FilterId>,
    /// Requirements on top of the pool's, on labels that the provider decides.
    pub narrowing: Vec<Requirement>,
    pub reserved: bool,
    /// The daemons that affect topology, each with whether the plan counts it on this node.
    pub daemons: Vec<(usize, bool)>,
}

/// An instance type, all of whose offerings within the requirements suit the pods.
pub struct AllowedType {
    /// Its available offerings, cheapest first.
    pub offerings: Vec<OfferingId>,
    /// The least room of any of them.
    pub room: Amounts,
}

pub struct AllowedTypes {
    /// Without `minValues`, and without the instance types.
    pub requirements: Vec<Arc<PoolRequirement>>,
    /// Cheapest first.
    pub choices: Vec<AllowedType>,
    suitable: IdSet<OfferingId>,
}

impl AllowedTypes {
    pub fn new(terms: &AllowedTypesKey, template: &Template, demand: &Demand) -> Self {
        let offerings = &template.offerings;
        let mut within = template.allowed.clone();
        for requirement in &terms.narrowing {
            template.keep(&mut within, requirement);
        }
        if !terms.reserved {
            within.difference_with(&offerings.reserved);
        }
        let mut suitable = within.clone();
        for filter in &terms.filters {
            suitable.intersect_with(&template.passing(&demand.filters[*filter]));
        }
        for &(daemon, runs) in &terms.daemons {
            if runs {
                suitable.intersect_with(&template.running(daemon, demand));
            } else {
                suitable.difference_with(&template.running(daemon, demand));
            }
        }
        let choices = choices(template, &within, &suitable);

        let offered = choices.iter().flat_map(|choice| &choice.offerings);
        let mut kinds: Vec<_> = offered.map(|id| offerings.entries[*id].offering.capacity_type()).collect();
        kinds.sort_unstable();
        kinds.dedup();
        let on_offer =
            offerings.decides(keys::CAPACITY_TYPE).then(|| Requirement::new(keys::CAPACITY_TYPE, Operator::In, kinds));
        let own = |key: &Text| match template.labels.get(key) {
            Some(value) => Requirement::equals(key.clone(), value.clone()),
            None => Requirement::new::<Text>(key.clone(), Operator::DoesNotExist, []),
        };
        let stated = template.pool.requirements.iter().map(|each| &each.requirement.key);
        let custom: Vec<_> = stated.filter(|key| !offerings.decides(key)).map(own).collect();
        let pool = Requirement::equals(keys::NODE_POOL, template.pool.name.clone());
        let all = template.requirements.iter().chain(&terms.narrowing).chain(&on_offer).chain(&custom).chain([&pool]);
        let mut merged = ValueSet::by_key(all);
        merged.remove(keys::INSTANCE_TYPE);
        requirement_keys::use_accepted_keys(&mut merged, template, &choices);
        let requirements = merged.iter().flat_map(|(key, values)| values.to_requirements(key));
        Self { requirements: requirements.map(|requirement| Arc::new(requirement.into())).collect(), choices, suitable }
    }

    /// The offerings of the same type as this one that suit the pods and hold `load`.
    pub fn siblings(&self, template: &Template, offering: OfferingId, load: &Amounts) -> Vec<OfferingId> {
        let entries = &template.offerings.entries;
        let of_type = self.suitable.ones().filter(|id| entries[*id].type_id == entries[offering].type_id);
        of_type.filter(|id| template.room(*id).is_some_and(|room| load.fits_in(&room))).collect()
    }
}

fn choices(template: &Template, within: &IdSet<OfferingId>, suitable: &IdSet<OfferingId>) -> Vec<AllowedType> {
    let offerings = &template.offerings;
    let mut by_type = BTreeMap::<usize, Option<AllowedType>>::new();
    let mut seen = FixedBitSet::with_capacity(template.room_ids());
    for id in within.ones() {
        let type_id = offerings.entries[id].type_id;
        let fresh = || Some(AllowedType { offerings: Vec::new(), room: offerings.allocatable[type_id].clone() });
        let slot = by_type.entry(type_id).or_insert_with(fresh);
        if !suitable.contains(id) {
            *slot = None;
        } else if !seen.put(template.room_id(id)) {
            match (slot.as_mut(), template.room(id)) {
                (Some(choice), Some(room)) => choice.room.lower_to(&room),
                _ => *slot = None,
            }
        }
        if offerings.available.contains(id)
            && let Some(choice) = slot
        {
            choice.offerings.push(id);
        }
    }
    let mut choices: Vec<_> = by_type.into_values().flatten().filter(|choice| !choice.offerings.is_empty()).collect();
    choices.sort_unstable_by_key(|choice| choice.offerings[0]);
    choices
}
