//! Nodes that are already there come first.

use crate::support::*;

fn old(name: &str) -> NodeBuilder {
    node(name, &general(), "c4", "a")
}

#[test]
fn running_booting_and_unmanaged_nodes_are_filled_first() {
    for node in [old("old"), old("old").stage(NodeStage::Booting), old("old").unmanaged()] {
        let plan = full_plan(&cluster([general()]).node(node).pending(6, web()));
        assert_eq!((plan.placed(), plan.types()), (vec![("old", 4)], vec!["c2"]));
    }
}

#[test]
fn existing_nodes_serve_without_any_pool() {
    assert_eq!(full_plan(&cluster([]).node(old("old").unmanaged()).pending(1, web())).placed(), [("old", 1)]);
}

#[test]
fn a_leaving_node_takes_nothing_and_costs_nothing() {
    let plan = full_plan(&cluster([general()]).node(old("old").stage(NodeStage::Leaving)).pending(1, web()));
    assert_eq!((plan.types(), plan.cost.before), (vec!["c2"], 0.0));
}

#[test]
fn a_terminating_pod_still_takes_room() {
    let snapshot = cluster([general()]).node(old("old").runs(1, big("db").terminating())).pending(2, web());
    assert_eq!(full_plan(&snapshot).placed(), [("old", 1)]);
}

#[test]
fn a_nodes_labels_and_taints_are_respected() {
    let tainted = node("tainted", &general().taint("x", "", NoSchedule), "c4", "b");
    let snapshot = cluster([general()]).node(old("old")).node(tainted).pending(1, web().selects(ZONE, "b"));
    assert_eq!(full_plan(&snapshot).zones(), ["b"]);
}

#[test]
fn any_required_term_admits_an_existing_node() {
    let pod = web().requires([rule(ZONE, In, "nowhere")]).requires([rule(ZONE, In, "a")]);
    assert_eq!(full_plan(&cluster([general()]).node(old("old")).pending(1, pod)).placed(), [("old", 1)]);
}

#[test]
fn a_pod_that_names_a_host_goes_there_or_nowhere() {
    let naming = |host| plan(&cluster([general()]).node(old("old")).pending(1, web().selects(HOSTNAME, host)));
    assert_eq!(naming("old").placed(), [("old", 1)]);
    assert_eq!(naming("gone").left_out(), ["web-0"]);
}

#[test]
fn a_pod_stays_on_its_planned_node_while_that_is_valid() {
    let snapshot = cluster([general()]).node(old("first")).node(old("second"));
    for name in ["first", "second"] {
        assert_eq!(full_plan(&snapshot.clone().pending(1, web().planned_on(name))).placed(), [(name, 1)]);
    }
    for name in ["gone", "full"] {
        let snapshot = cluster([general()]).node(full_node("full", "a")).pending(1, web().planned_on(name));
        assert_eq!(full_plan(&snapshot).types(), ["c2"]);
    }
}

#[test]
fn a_launch_does_not_take_an_existing_name() {
    let plan = full_plan(&cluster([general()]).node(full_node("general-1", "a")).pending(1, web()));
    assert_eq!(plan.launch[0].name, "general-2");
}
