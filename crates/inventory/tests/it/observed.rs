//! Real Nodes correct the catalog.

use std::sync::Arc;

use serde_json::{Value, json};
use tenon_inventory::{Inputs, Kind, Source};
use tenon_model::{Catalog, InstanceType, Labels, NodeTerm, Snapshot, keys};

use crate::support::*;

/// A Ready node with its claim, two days old.
fn running_node(name: &str, pool: &str, instance_type: &str, cpu: &str) -> [(Kind, Value); 2] {
    let labels = json!({keys::NODE_POOL: pool, keys::INSTANCE_TYPE: instance_type, keys::ZONE: "a"});
    let metadata = json!({"labels": labels, "creationTimestamp": "1969-12-30T00:00:00Z"});
    let claim = json!({"metadata": metadata, "spec": node_spec(), "status": {"providerID": name}});
    let node = json!({"metadata": metadata, "spec": {"providerID": name}, "status": {"allocatable": {"cpu": cpu}}});
    [
        with(named(Kind::NodeClaim, name, claim), conditions(&["Initialized"])),
        with(named(Kind::Node, name, node), conditions(&["Ready"])),
    ]
}

/// Pools `default` and `sibling` share a NodeClass, and `stranger` has another. `d4` is as large as `c4`.
fn planned(objects: impl IntoIterator<Item = (Kind, Value)>) -> Snapshot {
    let mut catalog = Catalog::clone(&catalog());
    let labels = labels(&[(keys::INSTANCE_TYPE, "d4")]);
    catalog.types.push(InstanceType { name: "d4".into(), labels, ..catalog.types[1].clone() });
    let catalog = Arc::new(catalog);
    let other_class = json!({"spec": {"template": {"spec": {"nodeClassRef": {"name": "other"}}}}});
    let pools = [pool("default"), pool("sibling"), with(pool("stranger"), other_class)];
    let pools = pools.map(|pool| with(pool, conditions(&["Ready"])));
    let catalogs = ["default", "sibling", "stranger"].map(|name| (name.into(), catalog.clone())).into();
    inventory(Source::Cluster, pools.into_iter().chain(objects)).snapshot(&Inputs { catalogs, ..inputs() })
}

/// For `c2`, `c4`, `c8` and `d4`.
fn cpus(snapshot: &Snapshot, pool: usize) -> Vec<i64> {
    snapshot.pools[pool].catalog.types.iter().map(|known| known.allocatable.get("cpu")).collect()
}

const LISTED: [i64; 4] = [1900, 3900, 7900, 3900];

#[test]
fn the_smallest_node_corrects_its_type_and_untried_types_of_its_size_for_its_node_class() {
    let nodes = [running_node("a", "default", "c4", "3700m"), running_node("b", "sibling", "c4", "3600m")];
    let snapshot = planned(nodes.concat());
    assert_eq!(cpus(&snapshot, 0), [1900, 3600, 7900, 3600]);
    assert!(Arc::ptr_eq(&snapshot.pools[0].catalog, &snapshot.pools[1].catalog));
    assert_eq!(cpus(&snapshot, 2), LISTED);

    let seen_whole = running_node("c", "default", "d4", "4");
    assert_eq!(cpus(&planned([&nodes.concat()[..], &seen_whole].concat()), 0), [1900, 3600, 7900, 3900]);
}

#[test]
fn a_node_that_a_new_one_would_not_resemble_corrects_nothing() {
    let [claim, node] = running_node("a", "default", "c4", "3");
    let drifted = [with(claim.clone(), conditions(&["Initialized", "Drifted"])), node.clone()];
    let was_smaller = [with(claim.clone(), json!({"status": {"capacity": {"cpu": "3100m"}}})), node.clone()];
    let not_ready = [claim, with(node, conditions(&[]))];
    for objects in [drifted, was_smaller, not_ready] {
        assert_eq!(cpus(&planned(objects), 0), LISTED);
    }
}

#[test]
fn static_pods_take_room_on_new_nodes_and_count_once_on_their_own() {
    let proxy =
        with(with(running("proxy", "a"), owned_by("Node", "a")), json!({"spec": {"containers": [cpu("250m")]}}));
    let [claim, node] = running_node("a", "default", "c8", "7900m");
    let snapshot = planned([with(claim, conditions(&["Registered"])), node, proxy]);
    assert_eq!(cpus(&snapshot, 0), [1900, 3900, 7650, 3900]);
    assert_eq!((snapshot.nodes[0].allocatable.get("cpu"), snapshot.nodes[0].pods.len()), (7900, 1));
}

#[test]
fn a_booting_node_is_expected_to_be_as_small_as_its_peers() {
    let [claim, _] = running_node("new", "default", "c4", "4");
    let claim = with(with(claim, conditions(&[])), json!({"status": {"allocatable": {"cpu": "3900m"}}}));
    let snapshot = planned(running_node("old", "default", "c4", "3500m").into_iter().chain([claim]));
    assert_eq!(snapshot.nodes.iter().map(|node| node.allocatable.get("cpu")).collect::<Vec<_>>(), [3500, 3500]);
}

#[test]
fn an_attachment_limit_holds_for_new_nodes_but_rules_no_untried_type_out_for_one_pod() {
    let drivers = json!({"spec": {"drivers": [{"name": "disk", "allocatable": {"count": 2}}]}});
    let seen = [&running_node("a", "default", "c2", "2")[..], &[named(Kind::CsiNode, "a", drivers)]].concat();
    let limits = |snapshot: Snapshot| -> Vec<_> {
        snapshot.pools[0].catalog.types.iter().map(|known| known.volume_limits["disk"]).collect()
    };
    assert_eq!(limits(planned(seen.clone())), [2; 4]);
    let volumes = ["x", "y", "z"].map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    assert_eq!(limits(planned(seen.into_iter().chain([pending("db", json!({"volumes": volumes}))]))), [2, 3, 3, 3]);
}

fn daemon_set(pod: Value) -> (Kind, Value) {
    named(Kind::DaemonSet, "agent", json!({"spec": {"template": {"spec": pod}}}))
}

/// What DaemonSets take of a new node's CPU.
fn overhead(snapshot: &Snapshot, pool: &str, instance_type: &str) -> i64 {
    let node: Labels = labels(&[(keys::NODE_POOL, pool), (keys::INSTANCE_TYPE, instance_type)]);
    let specs = snapshot.daemon_sets.iter().map(|daemon_set| &daemon_set.spec);
    let holds = |term: &NodeTerm| term.iter().all(|requirement| requirement.matches(&node));
    let selected = specs.filter(|spec| holds(&spec.node_selector));
    let selected =
        selected.filter(|spec| spec.required_node_terms.is_empty() || spec.required_node_terms.iter().any(holds));
    selected.map(|spec| spec.requests.get("cpu")).sum()
}

#[test]
fn a_daemon_set_that_selects_a_label_from_joining_is_expected_where_nodes_usually_get_it() {
    let agent = daemon_set(json!({"nodeSelector": {"rack": "r1"}, "containers": [cpu("600m")]}));
    let node = |name, instance_type, has_label: bool| {
        let [claim, node] = running_node(name, "default", instance_type, "8");
        let labels = if has_label { json!({"rack": "r1"}) } else { json!({}) };
        [claim, with(node, json!({"metadata": {"labels": labels}}))]
    };
    let overheads = |nodes: &[[(Kind, Value); 2]]| {
        let snapshot = planned(nodes.concat().into_iter().chain([agent.clone()]));
        [("default", "c2"), ("sibling", "c4"), ("stranger", "c2")].map(|(pool, kind)| overhead(&snapshot, pool, kind))
    };
    assert_eq!(overheads(&[]), [0, 0, 0]);
    assert_eq!(overheads(&[node("a", "c2", true)]), [600, 600, 0]);
    assert_eq!(overheads(&[node("a", "c2", true), node("b", "c8", false)]), [600, 0, 0]);
    assert_eq!(overheads(&[node("a", "c2", true), node("b", "c2", false), node("c", "c2", false)]), [0, 0, 0]);
}

#[test]
fn a_daemon_is_as_large_as_it_is_on_nodes_like_the_new_one_until_its_template_changes() {
    let nodes = [("a", "default", "c2", "300m"), ("b", "default", "c4", "900m"), ("c", "sibling", "c2", "100m")];
    let mut objects = Vec::new();
    for (name, pool, instance_type, size) in nodes {
        let fields =
            json!({"metadata": {"labels": {"pod-template-generation": "1"}}, "spec": {"containers": [cpu(size)]}});
        objects.extend(running_node(name, pool, instance_type, "8"));
        objects.push(with(with(running(name, name), owned_by("DaemonSet", "agent")), fields));
    }
    let overheads = |generation: &str, size| {
        let annotations =
            json!({"metadata": {"annotations": {"deprecated.daemonset.template.generation": generation}}});
        let agent = with(daemon_set(json!({"containers": [cpu(size)]})), annotations);
        let snapshot = planned(objects.iter().cloned().chain([agent]));
        [("default", "c2"), ("default", "c4"), ("default", "c8"), ("sibling", "c8"), ("stranger", "c2")]
            .map(|(pool, kind)| overhead(&snapshot, pool, kind))
    };
    assert_eq!(overheads("1", "500m"), [300, 900, 900, 100, 500]);
    assert_eq!(overheads("2", "1"), [1000; 5]);
}
