//! Pods that select nodes by name, and node affinity terms as alternatives.

use tenon_model::{Blocker, keys};

use super::*;

fn terms(terms: &[Value]) -> Value {
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}})
}

fn label(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
}

fn field(operator: &str, name: &str) -> Value {
    json!({"matchFields": [{"key": "metadata.name", "operator": operator, "values": [name]}]})
}

/// Whether a replica with this spec keeps node `n`, whose host name is `host`.
fn keeps_its_node(pool: Value, spec: Value) -> bool {
    let node = member("n", json!({"metadata": {"labels": {keys::HOSTNAME: "host"}}}), json!({}));
    let pod = with(with(running("web", "n"), owned_by("ReplicaSet", "web")), json!({"spec": spec}));
    let input = disruption_input(node.into_iter().chain([ready_pool(pool), pod]), "2026-01-01T01:00:00Z");
    matches!(input.nodes["n"].blocker, Some(Blocker::Unplannable { .. }))
}

#[test]
fn the_planner_judges_a_pending_pod_that_names_nodes_or_has_one_usable_term() {
    let outside = || label(keys::NODE_POOL, "DoesNotExist", &[]);
    for spec in [
        json!({"nodeSelector": {keys::HOSTNAME: "n"}}),
        terms(&[label(keys::HOSTNAME, "NotIn", &["n"])]),
        terms(&[field("In", "n")]),
        terms(&[field("NotIn", "n")]),
        terms(&[outside(), label(keys::ZONE, "In", &["a"])]),
        terms(&[label(keys::ZONE, "In", &["a"]), label(keys::CAPACITY_TYPE, "In", &["cheap"])]),
    ] {
        assert_eq!(names(&snapshot([pending("web", spec.clone())]).pending), ["web"], "{spec}");
    }
    let nowhere = terms(&[outside(), label(keys::CAPACITY_TYPE, "In", &["cheap"])]);
    assert_eq!(snapshot([pending("web", nowhere)]).ignored[0].reason.code(), "OptedOut");
}

#[test]
fn only_a_pod_that_names_no_other_node_keeps_its_own() {
    for (spec, keeps) in [
        (json!({"nodeSelector": {keys::HOSTNAME: "host"}}), true),
        (terms(&[field("In", "n")]), true),
        (terms(&[field("In", "n"), field("In", "other")]), false),
        (terms(&[field("In", "n"), label(keys::ZONE, "In", &["a"])]), false),
        (terms(&[field("NotIn", "retired")]), false),
        (terms(&[label(keys::HOSTNAME, "NotIn", &["retired"])]), false),
        (terms(&[label(keys::HOSTNAME, "Exists", &[])]), false),
        (terms(&[label(keys::NODE_POOL, "DoesNotExist", &[]), label(keys::ZONE, "In", &["a"])]), false),
    ] {
        assert_eq!(keeps_its_node(json!({}), spec.clone()), keeps, "{spec}");
    }
}

#[test]
fn a_static_pool_cannot_replace_the_node_of_a_pod_that_lists_its_nodes() {
    let listing = |operator| terms(&[label(keys::HOSTNAME, operator, &["host", "other"])]);
    assert!(keeps_its_node(json!({"spec": {"replicas": 1}}), listing("In")));
    assert!(!keeps_its_node(json!({"spec": {"replicas": 1}}), listing("NotIn")));
}
