//! Rules on node names and host names, for pending pods and for moves.

use std::sync::Arc;

use tenon_model::Operator;

use super::*;

/// Its host name is `host-NAME`.
fn named(name: &str, shape: &str) -> NodeBuilder {
    let mut node = node(name, &general(), shape, "a");
    Arc::make_mut(&mut node.0.labels).insert(HOSTNAME.into(), format!("host-{name}").into());
    node
}

/// A pod that lists nodes by host name, and one that lists them by name.
fn listing(operator: Operator, names: &str) -> [PodBuilder; 2] {
    let hosts: Vec<_> = names.split(' ').map(|name| format!("host-{name}")).collect();
    [rule(HOSTNAME, operator, &hosts.join(" ")), rule(NODE_NAME, operator, names)].map(|each| web().requires([each]))
}

#[test]
fn a_pod_that_excludes_a_node_gets_a_new_one() {
    for pod in listing(NotIn, "old") {
        let plan = full_plan(&cluster([general()]).node(named("old", "c8")).pending(1, pod));
        assert_eq!((plan.placed(), plan.types()), (vec![], vec!["c2"]));
    }
}

#[test]
fn a_pinned_pod_gets_its_nodes_room_before_pods_that_could_go_elsewhere() {
    for pinned in listing(In, "old") {
        let plan =
            full_plan(&cluster([general()]).node(named("old", "c2")).pending(1, pinned).pending(1, pod("a", 2000)));
        assert_eq!(plan.place[0].pods, [ObjectName::new(NAMESPACE, "web-0")]);
    }
}

#[test]
fn a_pinned_pod_without_room_is_told_so() {
    let reason = |pod| plan(&cluster([general()]).node(named("old", "c2")).pending(3, pod)).reason();
    assert_eq!(listing(In, "old").map(|pod| reason(pod).code()), ["RestrictedLabel", "MatchFields"]);
    let mut local = web().own_volume("data");
    Arc::make_mut(local.0.volumes.as_mut().unwrap()).topology.push(vec![vec![rule(HOSTNAME, In, "host-old")]]);
    assert_eq!(reason(local), Reason::Pinned { requirement: rule(HOSTNAME, In, "host-old"), by_volume: true });
}

#[test]
fn a_pending_pinned_pod_keeps_an_empty_node() {
    for pod in listing(In, "old") {
        let cluster = cluster([general()]).node(named("old", "c8")).node(named("idle", "c8")).pending(1, pod);
        assert_eq!(moves(&cluster, &review(&cluster)), ["idle"]);
    }
}

#[test]
fn a_move_follows_the_operator() {
    let drifted = |pod| {
        let cluster = cluster([general()]).node(named("old", "c2").runs(1, pod));
        let cluster = cluster.node(named("spare", "c2").runs(1, super::pod("db", 1000)));
        moves(&cluster, &review(&cluster).drifted("old").policy(Policy::Never))
    };
    assert_eq!(listing(NotIn, "spare").map(drifted), [["old -> c2"], ["old -> c2"]]);
    assert_eq!(listing(In, "old spare").map(drifted), [["old"], ["old"]]);
    assert_eq!(listing(In, "old").map(drifted), [NONE, NONE]);
}

#[test]
fn a_term_that_no_pool_meets_leaves_the_others() {
    let outside = || web().requires([rule(NODE_POOL, DoesNotExist, "")]).requires([rule(HOSTNAME, In, "gone")]);
    assert_eq!(full_plan(&cluster([general()]).pending(1, outside().requires([rule(ZONE, In, "b")]))).zones(), ["b"]);
    let reason = plan(&cluster([general()]).pending(1, outside().requires([rule(ZONE, In, "z")]))).reason();
    assert!(matches!(&reason, Reason::NoMatchingLabel { requirement, .. } if requirement.key == ZONE), "{reason}");
}

#[test]
fn a_booting_node_counts_as_having_the_labels_that_it_was_planned_with() {
    let pod = web().requires([rule(INITIALIZED, In, "true")]).requires([rule(ZONE, In, "z")]);
    let mut booting = named("new", "c2");
    booting.0.stage = NodeStage::Booting;
    Arc::make_mut(&mut booting.0.labels).remove(INITIALIZED);
    assert_eq!(full_plan(&cluster([general()]).node(booting).pending(1, pod)).placed(), [("new", 1)]);
}
