//! Launches that wait for the rest of a burst.

use tenon_checker::{Rule, Size, check};
use tenon_model::{Launch, Role, Snapshot};

use crate::{properties::for_all, support::*};

/// Each zone gets one node, with more replicas than their skew allows to be nominated.
fn burst() -> Cluster {
    let mut cluster = cluster([general()]).pending(24, web().spreads(spread("web", ZONE)).selects(INSTANCE_TYPE, "c8"));
    cluster.0.may_postpone = true;
    cluster
}

fn types(launches: &[Launch]) -> Vec<&str> {
    launches.iter().map(|launch| launch.claim.instance_type.as_str()).collect()
}

#[test]
fn small_nodes_and_those_of_pods_with_affinity_wait_with_the_unsteerable_ones() {
    let cluster = burst()
        .pending(1, pod("large", 16_000))
        .pending(1, pod("small", 1000).selects(INSTANCE_TYPE, "c2"))
        .pending(1, pod("follower", 1000).selects(INSTANCE_TYPE, "c4").joins(near("web", ZONE)));
    let plan = full_plan(&cluster);
    assert_eq!(types(&plan.launch), ["c16"]);
    assert_eq!(types(&plan.postponed), ["c8", "c8", "c8", "c4", "c2"]);

    let refusing = Snapshot { may_postpone: false, ..cluster.0 };
    assert_eq!(full_plan(&refusing).postponed, []);
    assert_eq!(check(&refusing, &plan).unwrap_err().rule, Rule::Postponed);
}

#[test]
fn nothing_waits_if_every_pod_can_be_nominated() {
    let mut cluster = cluster([general()]).pending(3, web().spreads(spread("web", ZONE)));
    cluster.0.may_postpone = true;
    assert_eq!(full_plan(&cluster.pending(1, big("follower").joins(near("follower", ZONE)))).postponed, []);
}

#[test]
fn a_node_for_a_buffer_or_for_a_pod_of_a_leaving_node_does_not_wait() {
    let mut with_buffer = burst();
    with_buffer.0.pending[0].role = Role::Buffer;
    let mut leaving = node("old", &general(), "c8", "a").stage(NodeStage::Leaving);
    leaving.0.pods.push(burst().pending[0].clone());
    for cluster in [with_buffer, burst().node(leaving)] {
        let plan = full_plan(&cluster);
        assert_eq!((plan.launch.len(), plan.postponed.len()), (1, 2));
        assert!(plan.launch[0].pods.contains(&cluster.pending[0].name));
    }
}

#[test]
fn postponing_changes_nothing_else() {
    for_all(&[(Size::Small, 60), (Size::Medium, 10)], |snapshot| {
        let (whole, split) = (plan(&snapshot), plan(&Snapshot { may_postpone: true, ..snapshot }));
        let (later, now): (Vec<_>, Vec<_>) = whole.launch.iter().cloned().partition(|it| split.postponed.contains(it));
        assert_eq!((&split.launch, &split.postponed), (&now, &later));
        assert_eq!((&split.place, &split.unschedulable, split.cost), (&whole.place, &whole.unschedulable, whole.cost));
    });
}
