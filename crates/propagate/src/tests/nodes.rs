use super::*;

fn with_startup_taint() -> World {
    let mut world = World::new();
    world.set("deployment", TEMPLATE_ANNOTATION, annotation(&["?cni:NoExecute", "team=a:NoSchedule"]));
    world
}

#[test]
fn a_node_in_service_counts_as_initialized() {
    assert_eq!(with_startup_taint().taints("worker"), ["team=a:NoSchedule"]);
}

#[test]
fn the_first_write_opens_a_new_node_and_its_startup_taint_never_returns() {
    let mut world = with_startup_taint();
    world.budget = Budget::Nodes(0);
    world.register("worker", &["tenon.sh/uninitialized:NoExecute", "team=kubeadm:NoSchedule", "other:NoSchedule"]);
    assert_eq!(world.taints("worker"), ["cni:NoExecute", "other:NoSchedule", "team=a:NoSchedule"]);
    assert_eq!(world.annotation("worker", keys::TRACKED), Some("team:NoSchedule"));
    world.set_taints("worker", &[]);
    assert_eq!(world.taints("worker"), ["team=a:NoSchedule"]);
}

#[test]
fn a_young_node_that_was_seen_closed_is_new() {
    for (age, expected) in [(599, &["cni:NoExecute", "team=a:NoSchedule"][..]), (600, &["team=a:NoSchedule"][..])] {
        let mut world = with_startup_taint();
        world.register("worker", &["node.cluster.x-k8s.io/uninitialized:NoSchedule"]);
        world.round();
        world.set_taints("worker", &[]);
        world.wait(age);
        assert_eq!(world.taints("worker"), expected);
    }
}

#[test]
fn a_late_watch_event_does_not_hide_a_write() {
    let node = |version: &str| Node::read(&json!({"metadata": {"name": "a", "resourceVersion": version}})).unwrap();
    let mut fleet = Fleet::default();
    assert!(fleet.apply(node("10")));
    assert!(!fleet.apply(node("9")));
    assert_eq!(fleet.nodes["a"].version, "10");
}
