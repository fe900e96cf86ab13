//! Says what a claim allows in keys that any NodeClaim CRD accepts.
//!
//! Each cloud's CRD refuses the keys in its domains that its version does not list, and catalogs carry more than that.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{Text, ValueSet, keys};

use super::allowed_types::AllowedType;
use crate::{
    ids::IdSet,
    supply::{offerings::OfferingId, template::Template},
};

const ALWAYS_ACCEPTED: [&str; 6] =
    [keys::NODE_POOL, keys::CAPACITY_TYPE, keys::ZONE, keys::REGION, keys::ARCH, keys::OS];

/// Leaves it to the list of types and to the zone to say what they can. The pool's own keys have passed the same rules.
/// Any other stays only if it names a reservation, or if nothing else tells two offerings of one type apart.
pub fn use_accepted_keys(stated: &mut BTreeMap<Text, ValueSet>, template: &Template, choices: &[AllowedType]) {
    let pool = template.pool;
    let offerings = &template.offerings;
    let is_accepted = |key: &Text| {
        ALWAYS_ACCEPTED.contains(&key.as_str())
            || pool.labels.contains_key(key)
            || pool.requirements.iter().any(|each| each.requirement.key == *key)
    };
    stated.retain(|key, _| is_accepted(key) || offerings.offering_keys.contains(key.as_str()));
    let mut doubtful: Vec<_> = stated.keys().filter(|key| !is_accepted(key)).cloned().collect();
    if doubtful.is_empty() {
        return;
    }
    let types: BTreeSet<_> = choices.iter().map(|choice| offerings.entries[choice.offerings[0]].type_id).collect();
    let mut listed = offerings.none();
    listed.extend(template.allowed.ones().filter(|id| types.contains(&offerings.entries[*id].type_id)));
    let allowed_by = |stated: &BTreeMap<Text, ValueSet>| -> IdSet<OfferingId> {
        let mut allowed = listed.clone();
        let requirements = stated.iter().flat_map(|(key, values)| values.to_requirements(key));
        for requirement in requirements {
            template.keep(&mut allowed, &requirement);
        }
        allowed
    };
    let meant = allowed_by(stated);
    let zones = offerings.spanning(&meant.ones().collect::<Vec<_>>(), keys::ZONE);
    stated.extend(ValueSet::by_key(&zones));
    let names_reservation = |key: &str, id: OfferingId| {
        let reservation = offerings.entries[id].offering.reservation.as_ref();
        reservation.is_some_and(|reservation| offerings.label(id, key) == Some(&reservation.id))
    };
    doubtful.retain(|key| !meant.ones().any(|id| names_reservation(key, id)));
    // The key with the most values says the most, so it is the one to stay.
    doubtful.sort_by_cached_key(|key| offerings.column(key).values.len());
    for key in doubtful {
        let entry = stated.remove_entry(&key);
        if allowed_by(stated) != meant {
            stated.extend(entry);
        }
    }
}
