//! A pool's `minValues` in finished claims.

use std::{collections::BTreeSet, sync::Arc};

use tenon_model::{PoolRequirement, Reason};

use super::{Claims, allowed_types::AllowedType};
use crate::{
    place::fleet::{Fleet, Host},
    supply::{GroupId, template::Template},
};

/// The group of each planned node whose claim falls short of a Strict `minValues`.
pub fn too_narrow(fleet: &Fleet) -> Vec<(GroupId, Reason)> {
    let supply = &fleet.problem.supply;
    let mut claims = Claims::new(fleet);
    let is_strict = |host: &&Host| host.shape.is_some_and(|id| supply.groups[supply.shapes[id].group].key.is_strict);
    let shortfalls = fleet.hosts.iter().filter(is_strict).filter_map(|host| {
        let shape = &supply.shapes[host.shape?];
        let claim = Some(claims.claim(host, host.shape?)).filter(|claim| claim.min_values_relaxed)?;
        supply.templates[shape.template].min_values().into_iter().find_map(|(key, wanted)| {
            let on_key = claim.requirements.iter().filter(|each| each.requirement.key == key);
            let reachable = on_key.filter_map(|each| each.min_values).max().unwrap_or(0);
            let reason = || Reason::MinValues { pool: claim.pool.clone(), key: key.into(), wanted, reachable };
            (reachable < wanted).then(|| (shape.group, reason()))
        })
    });
    shortfalls.collect()
}

/// Writes the pool's `minValues` into the requirements, lowered to what is on offer; returns whether any was lowered.
pub(super) fn state(template: &Template, choices: &[&AllowedType], requirements: &mut [Arc<PoolRequirement>]) -> bool {
    let mut relaxed = false;
    for (key, wanted) in template.min_values() {
        let offered = choices.iter().flat_map(|choice| &choice.offerings);
        let reachable =
            offered.filter_map(|id| template.offerings.label(*id, key)).collect::<BTreeSet<_>>().len() as u32;
        relaxed |= reachable < wanted;
        if let Some(requirement) = requirements.iter_mut().find(|each| each.requirement.key == key) {
            Arc::make_mut(requirement).min_values = Some(wanted.min(reachable)).filter(|count| *count > 0);
        }
    }
    relaxed
}
