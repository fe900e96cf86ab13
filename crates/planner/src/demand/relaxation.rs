//! The order in which a pod gives up its preferences.

use std::{cmp::Reverse, slice};

use tenon_model::{NodeTerm, PodSpec, PodTerm, PreferencePolicy, Spread, Weighted};

/// What a pod still asks for on top of its bare requirements. Each list ends with the item to drop next.
#[derive(Clone)]
pub struct Wishes<'a> {
    /// The required node terms that a new node may meet.
    pub node_terms: &'a [NodeTerm],
    pub affinity: Vec<&'a PodTerm>,
    pub anti_affinity: Vec<&'a PodTerm>,
    /// Only the last is in force.
    pub preferred_nodes: Vec<&'a NodeTerm>,
    pub spreads: Vec<&'a Spread>,
    pub heeds_soft_taints: bool,
}

/// Every step from all wishes to none.
pub fn steps(spec: &PodSpec, policy: PreferencePolicy, meets_soft_taints: bool) -> Vec<Wishes<'_>> {
    let respected = policy == PreferencePolicy::Respect;
    let mut wishes = Wishes {
        node_terms: &spec.required_node_terms,
        affinity: heaviest_last(&spec.preferred_affinity, respected),
        anti_affinity: heaviest_last(&spec.preferred_anti_affinity, respected),
        preferred_nodes: heaviest_last(&spec.preferred_node_terms, respected),
        spreads: spec.spreads.iter().rev().filter(|spread| respected && !spread.required).collect(),
        heeds_soft_taints: meets_soft_taints,
    };
    let mut steps = Vec::new();
    if spec.required_node_terms.len() > 1 {
        let alone = |term| Wishes { node_terms: slice::from_ref(term), ..wishes.clone() };
        steps.extend(spec.required_node_terms.iter().map(alone));
    }
    loop {
        steps.push(wishes.clone());
        let dropped = wishes.affinity.pop().is_some()
            || wishes.anti_affinity.pop().is_some()
            || wishes.preferred_nodes.pop().is_some()
            || wishes.spreads.pop().is_some()
            || std::mem::take(&mut wishes.heeds_soft_taints);
        if !dropped {
            return steps;
        }
    }
}

fn heaviest_last<T>(terms: &[Weighted<T>], respected: bool) -> Vec<&T> {
    let mut terms: Vec<_> = terms.iter().filter(|_| respected).collect();
    terms.sort_by_key(|weighted| Reverse(weighted.weight));
    terms.into_iter().rev().map(|weighted| &weighted.term).collect()
}
