use super::*;
use crate::pacing::must_leave;

/// Eleven workers, so two may be evicting.
fn crowd() -> World {
    let mut world = World::new();
    (0..10).for_each(|index| world.add_worker(&format!("worker-{index}")));
    world.budget = "10%".parse().unwrap();
    world
}

#[test]
fn a_node_counts_until_its_pods_are_gone_or_time_is_up_even_across_a_restart() {
    let mut world = crowd();
    world.set("deployment", TEMPLATE_FIELD, field(&["out:NoExecute"]));
    world.set("pool", TEMPLATE_ANNOTATION, annotation(&["out:NoExecute"]));
    assert_eq!(world.settle().waiting, 9 + 1);
    world.fleet = Fleet::default();
    let round = world.settle();
    assert_eq!(Vec::from_iter(round.evicting.iter().map(|entry| entry.node.as_str())), ["worker", "worker-0", "bare"]);
    world.fleet.emptied.insert(round.evicting[0].uid.clone(), round.evicting[0].taints.clone());
    assert_eq!(world.settle().waiting, 8 + 1);
    world.wait(600);
    assert_eq!(world.settle().waiting, 6);
}

#[test]
fn a_waiting_node_keeps_what_is_to_be_replaced_and_gets_the_rest() {
    let mut world = crowd();
    world.budget = Budget::Percent(100);
    world.set("deployment", TEMPLATE_FIELD, field(&["a:NoSchedule", "b=1:NoExecute", "c:NoSchedule"]));
    world.settle();
    world.budget = Budget::Nodes(0);
    world.set("deployment", TEMPLATE_FIELD, field(&["a:NoExecute", "b=2:NoExecute", "d:NoSchedule"]));
    assert_eq!(world.taints("worker"), ["a:NoSchedule", "b=1:NoExecute", "d:NoSchedule"]);
    world.set("deployment", TEMPLATE_FIELD, Value::Null);
    assert_eq!(world.taints("worker"), NONE);
}

#[test]
fn only_a_lasting_toleration_lets_a_running_pod_stay() {
    let evictors = [serde_json::from_value::<tenon_api::NodeTaint>(taint("a=1:NoExecute")).unwrap()];
    let tolerating = |toleration: Value| json!({"spec": {"tolerations": [toleration]}});
    assert!(!must_leave(&tolerating(json!({"operator": "Exists"})), &evictors));
    assert!(!must_leave(&tolerating(json!({"key": "a", "value": "1"})), &evictors));
    assert!(!must_leave(&json!({"status": {"phase": "Succeeded"}}), &evictors));
    assert!(must_leave(&tolerating(json!({"key": "a", "value": "2"})), &evictors));
    assert!(must_leave(&tolerating(json!({"operator": "Exists", "tolerationSeconds": 60})), &evictors));
}

#[test]
fn a_budget_is_a_count_or_a_percentage() {
    assert_eq!("3".parse::<Budget>(), Ok(Budget::Nodes(3)));
    assert!(["", "-1", "101%", "1.5", "%"].iter().all(|text| text.parse::<Budget>().is_err()));
}
