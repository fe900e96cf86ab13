use tenon_api::NodeTaint;
use tenon_model::propagation::propagate;

use super::*;
use crate::list::{Role, from_field};

impl World {
    /// What Cluster API's Machine controller does to `worker` with its gate on. Returns whether it wrote.
    fn run_upstream(&mut self) -> bool {
        let wanted = from_field(&self.objects["worker"].1["spec"]["taints"], Role::Worker).unwrap_or_default();
        let node = Node::read(&self.nodes["worker"]).unwrap();
        let current: Vec<_> = node.taints.iter().map(NodeTaint::to_model).collect();
        let tracked = node.annotation(keys::UPSTREAM_TRACKED).map(|_| node.tracked(keys::UPSTREAM_TRACKED));
        let (next, next_tracked) = propagate(&wanted, &current, tracked.as_ref());
        self.annotate("worker", keys::UPSTREAM_TRACKED, &next_tracked.to_string());
        self.nodes.get_mut("worker").unwrap()["spec"]["taints"] =
            json!(Vec::from_iter(next.iter().map(NodeTaint::from)));
        next != current || tracked != Some(next_tracked)
    }
}

/// As few objects as will do, since a thousand cases read them in every round.
fn one_worker() -> World {
    let mut world = World::new();
    world.objects.retain(|name, _| ["set", "worker"].contains(&name.as_str()));
    world.nodes.retain(|name, _| name == "worker");
    world.add(Kind::Cluster, "cluster", json!({}));
    world.add(Kind::MachineDeployment, "deployment", json!({}));
    world
}

/// Upstream has applied the list, and `once` has been cleared.
fn under_upstream() -> World {
    let mut world = World::new();
    world.set("deployment", TEMPLATE_FIELD, field(&["a=1:NoSchedule", "?once:NoExecute"]));
    world.set("worker", "/spec/taints", field(&["a=1:NoSchedule", "?once:NoExecute"]));
    world.run_upstream();
    world.set_taints("worker", &["a=1:NoSchedule"]);
    world
}

#[test]
fn every_three_edits_end_as_upstream_alone_would_end_them_whoever_is_first_and_whenever_the_gate_is_on() {
    let lists = [
        Value::Null,
        field(&["a=1:NoSchedule"]),
        field(&["a=2:NoSchedule"]),
        field(&["a=1:NoExecute"]),
        field(&["?a=1:NoSchedule"]),
    ];
    for case in 0..lists.len().pow(3) * 8 {
        let (mut both, mut alone) = (one_worker(), one_worker());
        alone.run_upstream();
        both.run_upstream();
        for step in 0..3 {
            let list = &lists[case / 8 / lists.len().pow(step) % lists.len()];
            alone.set("worker", "/spec/taints", list.clone());
            alone.run_upstream();
            both.set("deployment", TEMPLATE_FIELD, list.clone());
            if case % 2 == 0 {
                both.settle();
            }
            both.set("worker", "/spec/taints", list.clone());
            let is_gate_on = [true, false, step == 0, step != 1][case / 2 % 4];
            if is_gate_on {
                both.run_upstream();
            }
            both.settle();
            both.wait(20);
            let taints = both.taints("worker");
            let expected = Node::read(&alone.nodes["worker"]).unwrap().taints;
            let mut expected: Vec<_> = expected.iter().map(|taint| taint.to_model().to_string()).collect();
            expected.sort();
            assert_eq!(taints, expected, "case {case}, step {step}");
            assert!(!(is_gate_on && both.run_upstream()), "case {case}, step {step}");
        }
    }
}

#[test]
fn a_taint_that_upstream_holds_is_left_to_it_and_still_explained() {
    let mut world = under_upstream();
    world.set("deployment", TEMPLATE_FIELD, field(&["a=2:NoSchedule"]));
    assert_eq!(world.taints("worker"), ["a=1:NoSchedule"]);
    assert_eq!(world.annotation("worker", keys::TRACKED), Some(""));
    assert_eq!(
        world.source("worker", "a:NoSchedule"),
        "MachineDeployment default/deployment spec.template.spec.taints"
    );
}

#[test]
fn moving_a_list_to_the_annotation_with_the_gate_off_migrates_its_ownership() {
    let mut world = under_upstream();
    world.set("deployment", TEMPLATE_FIELD, Value::Null);
    world.set("worker", "/spec/taints", Value::Null);
    world.set("deployment", TEMPLATE_ANNOTATION, annotation(&["a=1:NoSchedule", "?once:NoExecute"]));
    let round = world.settle();
    assert!(round.writes.iter().any(|write| write.machine == Some(("worker".into(), "1".into()))));
    assert_eq!(world.taints("worker"), ["a=1:NoSchedule"]);
    assert_eq!(world.annotation("worker", keys::TRACKED), Some("a:NoSchedule"));
    assert!(!world.run_upstream());
}

#[test]
fn a_taint_that_upstream_fails_to_restore_is_taken_over() {
    let mut world = under_upstream();
    world.set_taints("worker", &[]);
    assert_eq!(world.taints("worker"), NONE);
    assert!(world.round().depends_on_time);
    world.wait(20);
    assert_eq!(world.taints("worker"), ["a=1:NoSchedule"]);
}

#[test]
fn upstreams_annotation_initializes_the_field_but_not_ours() {
    let mut world = under_upstream();
    world.set("deployment", TEMPLATE_ANNOTATION, annotation(&["?ours:NoSchedule"]));
    world.set_taints("worker", &["a=1:NoSchedule", "tenon.sh/uninitialized:NoSchedule"]);
    assert_eq!(world.taints("worker"), ["a=1:NoSchedule", "ours:NoSchedule"]);
}

#[test]
fn nothing_is_taken_from_a_machine_whose_field_only_upstream_accepts() {
    let mut world = under_upstream();
    world.set("worker", "/spec/taints", field(&["a=1:NoSchedule", "tenon.sh/uninitialized:NoSchedule"]));
    world.settle();
    assert_eq!(world.annotation("worker", keys::UPSTREAM_TRACKED), Some("a:NoSchedule"));
}
