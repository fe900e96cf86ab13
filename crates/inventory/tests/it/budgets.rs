use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_inventory::{Kind, Source};

use crate::support::*;

fn budget(name: &str, spec: Value, allowed: u32) -> (Kind, Value) {
    let base = json!({"spec": {"selector": {}}, "status": {"disruptionsAllowed": allowed}});
    with(named(Kind::PodDisruptionBudget, name, base), json!({"spec": spec}))
}

/// For an unready pod on a leaving node: whether it is planned ahead, and whether it is held now.
fn outcome<const N: usize>(budgets: [(Kind, Value); N]) -> (bool, bool) {
    let node = named(Kind::Node, "node", json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    let pod = with(running("web", "node"), json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}));
    let inventory = inventory(Source::Cluster, budgets.into_iter().chain([node, pod]));
    let held = inventory.is_held_by_budget(inventory.pods().next().unwrap(), Timestamp::default());
    (!inventory.snapshot(&inputs()).pending.is_empty(), held)
}

#[test]
fn a_pod_that_its_budgets_never_let_go_is_not_planned_ahead() {
    for never in [json!({"maxUnavailable": 0}), json!({"maxUnavailable": "0%"}), json!({"minAvailable": "100%"})] {
        assert_eq!(outcome([budget("a", never, 0)]), (false, true));
    }
    assert_eq!(outcome([budget("a", json!({}), 1), budget("b", json!({}), 1)]), (false, true));
    assert_eq!(outcome([budget("a", json!({"maxUnavailable": 1}), 0)]), (true, true));
    assert_eq!(outcome([budget("a", json!({"maxUnavailable": 1}), 1)]), (true, false));
}

#[test]
fn a_budget_holds_only_the_pods_that_it_selects_and_does_not_exempt() {
    for exempting in [
        json!({"selector": null}),
        json!({"selector": {"matchLabels": {"app": "other"}}}),
        json!({"unhealthyPodEvictionPolicy": "AlwaysAllow"}),
    ] {
        let budget = with(budget("a", exempting, 0), json!({"spec": {"maxUnavailable": 0}}));
        assert_eq!(outcome([budget]), (true, false));
    }
}
