//! DaemonSets that select nodes by a label which a node only gets as it joins.

use std::collections::BTreeMap;

use tenon_model::{Labels, NodeTerm, Operator, PodSpec, Requirement, Text, keys};

use crate::observed::{KUBELET_RESOURCES, ObservedClass};

/// Makes the DaemonSet's pod select the new nodes that will get such labels too.
pub(super) fn expect_late_labels(spec: &mut PodSpec, classes: &[ObservedClass]) {
    let with_selector = |term: &NodeTerm| [spec.node_selector.clone(), term.clone()].concat();
    let mut terms: Vec<_> = spec.required_node_terms.iter().map(with_selector).collect();
    if terms.is_empty() {
        terms.push(spec.node_selector.clone());
    }
    // A pod that needs a device would rule out every type without one, and those would then never be seen.
    let fits_any_type = spec.requests.iter().all(|(resource, _)| KUBELET_RESOURCES.contains(&resource.as_str()));
    let mut further = Vec::new();
    for class in classes {
        for term in &terms {
            further.extend(terms_for_class(term, class, fits_any_type));
        }
    }
    if !further.is_empty() {
        (spec.node_selector, spec.required_node_terms) = (Vec::new(), [terms, further].concat());
    }
}

fn terms_for_class(term: &NodeTerm, class: &ObservedClass, fits_any_type: bool) -> Vec<NodeTerm> {
    let mut types_by_rest = BTreeMap::<NodeTerm, Vec<&Text>>::new();
    for (name, observed) in &class.types {
        if let Some(rest) = rest_of(term, &observed.labels) {
            types_by_rest.entry(rest).or_default().push(name);
        }
    }
    let narrowed = |(mut rest, types): (NodeTerm, Vec<&Text>)| {
        rest.push(Requirement::new(keys::NODE_POOL, Operator::In, class.pools.clone()));
        // What every type so far has had comes from the NodeClass, so the other types will have it too.
        if !fits_any_type || types.len() < class.types.len() {
            rest.push(Requirement::new(keys::INSTANCE_TYPE, Operator::In, types.into_iter().cloned()));
        }
        rest
    };
    types_by_rest.into_iter().map(narrowed).collect()
}

/// What the term still asks of a node with these labels; `None` unless they bring the node nearer to meeting it.
fn rest_of(term: &NodeTerm, labels: &Labels) -> Option<NodeTerm> {
    let (settled, rest): (Vec<_>, Vec<_>) = term.iter().partition(|each| labels.contains_key(&each.key));
    let helps = settled.iter().all(|each| each.matches(labels)) && settled.iter().any(|each| !each.allows(None));
    helps.then(|| rest.into_iter().cloned().collect())
}
