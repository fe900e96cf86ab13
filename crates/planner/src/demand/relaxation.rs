//! The order in which a pod gives up its preferences.

use std::{cmp::Reverse, slice};

use tenon_model::{NodeTerm, PodSpec, PodTerm, PreferencePolicy, Spread, Weighted};

/// What a pod still asks for on top of its bare requirements. Each list ends with the item to drop next.
#[derive(Clone)]
pub struct Preferences<'a> {
    /// The required node terms that a new node may meet.
    pub node_terms: &'a [NodeTerm],
    pub affinity: Vec<&'a PodTerm>,
    pub anti_affinity: Vec<&'a PodTerm>,
    /// Only the last is in force.
    pub preferred_nodes: Vec<&'a NodeTerm>,
    pub spreads: Vec<&'a Spread>,
    pub heeds_soft_taints: bool,
}

/// Every step from all preferences to none.
pub fn steps(spec: &PodSpec, policy: PreferencePolicy, meets_soft_taints: bool) -> Vec<Preferences<'_>> {
    let respected = policy == PreferencePolicy::Respect;
    let mut preferences = Preferences {
        node_terms: &spec.required_node_terms,
        affinity: heaviest_last(&spec.preferred_affinity, respected),
        anti_affinity: heaviest_last(&spec.preferred_anti_affinity, respected),
        preferred_nodes: heaviest_last(&spec.preferred_node_terms, respected),
        spreads: spec.spreads.iter().rev().filter(|spread| respected && !spread.required).collect(),
        heeds_soft_taints: meets_soft_taints,
    };
    let mut steps = Vec::new();
    if spec.required_node_terms.len() > 1 {
        let alone = |term| Preferences { node_terms: slice::from_ref(term), ..preferences.clone() };
        steps.extend(spec.required_node_terms.iter().map(alone));
    }
    loop {
        steps.push(preferences.clone());
        let dropped = preferences.affinity.pop().is_some()
            || preferences.anti_affinity.pop().is_some()
            || preferences.preferred_nodes.pop().is_some()
            || preferences.spreads.pop().is_some()
            || std::mem::take(&mut preferences.heeds_soft_taints);
        if !dropped {
            return steps;
        }
    }
}

fn heaviest_last<T>(terms: &[Weighted<T>], respected: bool) -> Vec<&T> {
    if !respected {
        return Vec::new();
    }
    let mut terms: Vec<_> = terms.iter().collect();
    terms.sort_by_key(|weighted| Reverse(weighted.weight));
    terms.into_iter().rev().map(|weighted| &weighted.term).collect()
}
