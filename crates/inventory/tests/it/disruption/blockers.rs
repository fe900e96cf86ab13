use tenon_model::{Blocker, ObjectName};

use super::*;

const PROTECT: &str = "karpenter.sh/do-not-disrupt";

fn name(name: &str) -> ObjectName {
    ObjectName::new("default", name)
}

fn web(name: &str, changes: Value) -> Object {
    let base = json!({"metadata": {"labels": {"app": "web", "tier": "front"}}, "status": {"startTime": START}});
    with(with(running(name, "n"), base), changes)
}

fn budget(name: &str, changes: Value) -> Object {
    let selector = json!({"spec": {"selector": {"matchLabels": {"app": "web"}}}});
    with(named(Kind::PodDisruptionBudget, name, selector), changes)
}

fn blocker(objects: impl IntoIterator<Item = Object>) -> Option<Blocker> {
    let objects = plain("n").into_iter().chain([ready_pool(json!({}))]).chain(objects);
    disruption_input(objects, "2026-01-01T01:00:00Z").nodes["n"].blocker.clone()
}

fn held_by(budgets: &[&str]) -> Option<Blocker> {
    Some(Blocker::PodBudgets { pod: name("a"), budgets: budgets.iter().map(|budget| name(budget)).collect() })
}

#[test]
fn protection_lasts_as_long_as_it_says() {
    let protected = |until: Option<&str>| {
        Some(Blocker::PodProtected { pod: name("a"), until: until.map(|time| time.parse().unwrap()) })
    };
    assert_eq!(blocker([web("a", annotated(PROTECT, "true"))]), protected(None));
    assert_eq!(blocker([web("a", annotated(PROTECT, "2h"))]), protected(Some("2026-01-01T02:00:00Z")));
    assert_eq!(blocker([web("a", annotated(PROTECT, "1h")), web("b", annotated(PROTECT, "yes"))]), None);
    assert_eq!(blocker([with(web("a", annotated(PROTECT, "true")), json!({"status": {"phase": "Failed"}}))]), None);
    assert_eq!(blocker(member("n", annotated(PROTECT, "true"), json!({}))), Some(Blocker::NodeProtected));
    assert_eq!(blocker(member("n", annotated(PROTECT, "2h"), json!({}))), None);
}

#[test]
fn a_pod_is_held_by_a_spent_budget_or_by_several() {
    let (pod, open) = (|| web("a", json!({})), || json!({"status": {"disruptionsAllowed": 1}}));
    assert_eq!(blocker([pod(), budget("x", json!({}))]), held_by(&["x"]));
    assert_eq!(blocker([pod(), budget("x", open())]), None);
    assert_eq!(blocker([pod(), budget("x", json!({"metadata": {"namespace": "other"}}))]), None);
    assert_eq!(blocker([pod(), budget("x", json!({"spec": {"selector": {"matchLabels": {"tier": "back"}}}}))]), None);
    let any_tier = json!({"matchLabels": null, "matchExpressions": [{"key": "tier", "operator": "Exists"}]});
    let second = with(budget("y", open()), json!({"spec": {"selector": any_tier}}));
    assert_eq!(blocker([pod(), budget("x", open()), second]), held_by(&["x", "y"]));
}

#[test]
fn a_budget_that_always_allows_unhealthy_pods_does_not_hold_one() {
    let crashing = || web("a", json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}));
    let lenient = || budget("x", json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}));
    assert_eq!(blocker([crashing(), lenient()]), None);
    assert_eq!(blocker([crashing(), budget("x", json!({}))]), held_by(&["x"]));
    assert_eq!(blocker([web("a", conditions(&["Ready"])), lenient()]), held_by(&["x"]));
}

#[test]
fn a_pod_that_cannot_be_planned_outranks_those_that_a_deadline_overrules() {
    let lost_volume = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "gone"}}]});
    for spec in [lost_volume, json!({"resourceClaims": [{"name": "gpu"}]})] {
        let found = blocker([web("a", annotated(PROTECT, "true")), web("b", json!({"spec": spec}))]);
        assert!(matches!(found, Some(Blocker::Unplannable { pod, .. }) if pod == name("b")));
    }
}

#[test]
fn what_cannot_be_read_is_left_alone() {
    let mut inventory = inventory(Source::Cluster, plain("n").into_iter().chain([ready_pool(json!({}))]));
    let stand_in = |(kind, object): &Object| kind.placeholder(&object.to_string()).unwrap();
    inventory.apply(stand_in(&web("a", json!({})))).unwrap();
    assert!(matches!(inventory.blocker("n", at(START).now), Some(Blocker::Unplannable { .. })));
    inventory.apply(stand_in(&plain("n")[0])).unwrap();
    assert!(input_of(&inventory, &at(START)).nodes.is_empty());
}

#[test]
fn a_node_that_a_pod_waits_for_is_nominated() {
    let waiting = with(pending("a", json!({})), json!({"status": {"nominatedNodeName": "n"}}));
    let steered = with(waiting.clone(), annotated("internal.tenon.sh/nominated", "n"));
    for pod in [waiting, steered] {
        assert_eq!(blocker([pod]), Some(Blocker::Nominated { until: None }));
    }
}

#[test]
fn consolidate_after_counts_from_a_nodes_last_pod_event_or_its_initialization() {
    let consolidatable_at = |claim, now| {
        let pool = ready_pool(json!({"spec": {"disruption": {"consolidateAfter": "10m"}}}));
        let input = disruption_input(member("n", json!({}), claim).into_iter().chain([pool]), now);
        input.nodes["n"].consolidatable_at.map(|time| time.to_string())
    };
    assert_eq!(consolidatable_at(json!({}), START).unwrap(), "2026-01-01T00:10:00Z");
    assert_eq!(consolidatable_at(json!({}), "2026-01-01T00:10:00Z"), None);
    let event = json!({"status": {"lastPodEventTime": "2026-01-01T00:05:00Z"}});
    assert_eq!(consolidatable_at(event, "2026-01-01T00:10:00Z").unwrap(), "2026-01-01T00:15:00Z");
}

#[test]
fn in_files_a_bare_node_is_a_candidate_and_a_bare_budget_is_judged_from_its_spec() {
    for (changes, expected) in [
        (json!({"spec": {"minAvailable": 1}}), None),
        (json!({"spec": {"minAvailable": "51%"}}), held_by(&["x"])),
        (json!({"spec": {"maxUnavailable": "1%"}}), None),
        (json!({"spec": {"maxUnavailable": 0}}), held_by(&["x"])),
        (json!({"spec": {"minAvailable": 1}, "status": {"disruptionsAllowed": 0}}), held_by(&["x"])),
    ] {
        let node = named(Kind::Node, "n", json!({"metadata": {"labels": {"karpenter.sh/nodepool": "default"}}}));
        let objects = [pool("default"), node, web("a", json!({})), web("b", json!({})), budget("x", changes)];
        let input = input_of(&inventory(Source::Files, objects), &at(START));
        assert_eq!((&input.nodes["n"].blocker, input.pools["default"].budgets[0].nodes), (&expected, 1));
    }
}
