//! Pods whose own spec rules out every node that Tenon could launch.

use std::sync::Arc;

use tenon_model::{Operator, PodSpec, Reason, Requirement, keys};

use crate::object;

pub(crate) fn ignored(code: &'static str, problem: impl Into<String>, fix: impl Into<String>) -> Arc<Reason> {
    Arc::new(Reason::Ignored { code, problem: problem.into(), fix: fix.into() })
}

pub(super) fn why_unplannable(pod: &object::PodSpec, spec: &PodSpec) -> Option<Arc<Reason>> {
    let mut terms = pod.affinity.node_affinity.required.iter().flat_map(|selector| &selector.node_selector_terms);
    if terms.any(|term| !term.match_fields.is_empty()) {
        return Some(ignored(
            "MatchFields",
            "asks for a node by name with matchFields, which no new node can meet",
            "select nodes by label with matchExpressions",
        ));
    }
    let mut requirements = spec.node_selector.iter().chain(spec.required_node_terms.iter().flatten());
    requirements.find_map(why_unmeetable).or_else(|| why_held_back(pod))
}

fn why_held_back(pod: &object::PodSpec) -> Option<Arc<Reason>> {
    if !pod.resource_claims.is_empty() {
        return Some(ignored(
            "DynamicResources",
            "has resource claims, and Tenon does not plan for dynamic resource allocation",
            "request the device as an extended resource, or provide its node some other way",
        ));
    }
    let gate = &pod.scheduling_gates.first()?.name;
    Some(ignored("SchedulingGated", format!("waits at the scheduling gate {gate}"), "remove the gate"))
}

fn why_unmeetable(requirement: &Requirement) -> Option<Arc<Reason>> {
    let is_known_capacity = || {
        let known = [keys::ON_DEMAND, keys::SPOT, keys::RESERVED];
        known.into_iter().any(|capacity_type| requirement.allows(Some(capacity_type)))
    };
    let is_reserved = |key: &str| key.split_once('/').is_some_and(|(domain, _)| domain.ends_with("karpenter.sh"));
    match (requirement.key.as_str(), requirement.operator) {
        (keys::NODE_POOL, Operator::DoesNotExist) => Some(ignored(
            "OptedOut",
            format!("asks for a node outside every NodePool ({requirement})"),
            "remove that requirement to let Tenon launch a node for it",
        )),
        (keys::CAPACITY_TYPE, Operator::In) if !is_known_capacity() => Some(ignored(
            "UnknownCapacityType",
            format!("needs {requirement}, which is no capacity type"),
            "ask for on-demand, spot or reserved",
        )),
        (keys::NODE_POOL | keys::CAPACITY_TYPE, _) => None,
        (keys::HOSTNAME, Operator::In) if requirement.values.is_empty() => Some(ignored(
            "EmptyNodeAffinity",
            "has a required node affinity without expressions, which matches no node",
            "add an expression, or remove the affinity",
        )),
        (key, _) if key == keys::HOSTNAME || is_reserved(key) => Some(ignored(
            "RestrictedLabel",
            format!("selects nodes by {key}, which cannot be chosen for a new node"),
            "select nodes by another label",
        )),
        _ => None,
    }
}
