use std::{collections::BTreeSet, sync::Arc};

use tenon_api::NodePool;
use tenon_model::Drift;

use super::*;

const LATER: &str = "2026-01-01T02:00:00Z";

fn template(changes: Value) -> Value {
    json!({"spec": {"template": changes}})
}

fn stamped(version: &str) -> Value {
    let hash = serde_json::from_value::<NodePool>(pool("default").1).unwrap().hash();
    let annotations = json!({"karpenter.sh/nodepool-hash": hash, "karpenter.sh/nodepool-hash-version": version});
    json!({"metadata": {"annotations": annotations}})
}

fn drift(pool: Value, claim: Value, now: &str) -> Option<Drift> {
    disruption_input(member("n", json!({}), claim).into_iter().chain([ready_pool(pool)]), now).nodes["n"].drift.clone()
}

fn marked(reason: &str) -> Value {
    let mut status = conditions(&["Initialized", "Drifted"]);
    status["status"]["conditions"][1]["reason"] = reason.into();
    status
}

#[test]
fn an_edited_template_drifts_at_once_and_the_field_is_named() {
    let taints = json!([{"key": "gpu", "effect": "NoSchedule"}]);
    for (changes, detail) in [
        (json!({"spec": {"taints": taints}}), "spec.taints is [gpu:NoSchedule], and was []"),
        (json!({"spec": {"startupTaints": taints}}), "spec.startupTaints is [gpu:NoSchedule], and was []"),
        (json!({"spec": {"expireAfter": "1h"}}), "spec.expireAfter is 1h, and was 720h"),
        (json!({"spec": {"terminationGracePeriod": "1h"}}), "spec.terminationGracePeriod is 1h, and was unset"),
        (json!({"spec": {"nodeClassRef": {"name": "new"}}}), "spec.nodeClassRef is TestNodeClass new, and was"),
        (json!({"metadata": {"labels": {"team": "a"}}}), r#"metadata.labels[team] is "a", and was unset"#),
        (json!({"metadata": {"annotations": {"by": "b"}}}), r#"metadata.annotations[by] is "b", and was unset"#),
    ] {
        let found = drift(template(changes.clone()), stamped("v3"), START).unwrap();
        assert_eq!(found.reason.as_str(), "NodePoolDrifted");
        assert!(found.detail.to_string().starts_with(&format!("spec.template.{detail}")), "{}", found.detail);
        assert_eq!(drift(template(changes), stamped("v2"), START), None);
    }
    assert_eq!(drift(template(json!({"spec": {"expireAfter": "720h0m0s"}})), stamped("v3"), START), None);
}

#[test]
fn requirements_drift_when_the_labels_no_longer_meet_them() {
    let requiring = |key: &str, values: Value| json!({"spec": {"requirements": [{"key": key, "operator": "In", "values": values}]}});
    let zones = |values| template(requiring("topology.kubernetes.io/zone", values));
    assert_eq!(drift(zones(json!(["a", "b"])), json!({}), START), None);
    let found = drift(zones(json!(["b"])), json!({}), START).unwrap();
    assert_eq!(found.reason.as_str(), "RequirementsDrifted");
    assert!(found.detail.to_string().contains("requirements[0] needs topology.kubernetes.io/zone"), "{}", found.detail);

    let team = || requiring("team", json!(["a"]));
    assert!(drift(template(team()), json!({}), START).is_some());
    assert_eq!(drift(template(team()), team(), START), None, "its replacement would lack the label too");
}

#[test]
fn a_claim_over_an_hour_old_drifts_when_its_offering_is_gone() {
    let reason = |key: &str, value: &str, now| {
        drift(json!({}), json!({"metadata": {"labels": {key: value}}}), now).map(|drift| drift.reason.to_string())
    };
    assert_eq!(reason("node.kubernetes.io/instance-type", "c3", "2026-01-01T00:59:00Z"), None);
    assert_eq!(reason("node.kubernetes.io/instance-type", "c3", LATER).unwrap(), "InstanceTypeNotFound");
    assert_eq!(reason("topology.kubernetes.io/zone", "c", LATER).unwrap(), "InstanceTypeNotFound");
    assert_eq!(reason("karpenter.sh/capacity-type", "spot", LATER).unwrap(), "InstanceTypeNotFound");
    assert_eq!(reason("karpenter.sh/capacity-type", "reserved", LATER), None);
}

#[test]
fn a_type_that_is_only_withheld_drifts_nothing() {
    let claim = json!({"metadata": {"labels": {"node.kubernetes.io/instance-type": "c3"}}});
    let objects = member("n", json!({}), claim).into_iter().chain([ready_pool(json!({}))]);
    let mut inputs = at(LATER);
    for catalog in inputs.catalogs.values_mut() {
        Arc::make_mut(catalog).withheld.insert("c3".into());
    }
    assert_eq!(input_of(&inventory(Source::Cluster, objects), &inputs).nodes["n"].drift, None);
}

#[test]
fn only_the_providers_verdict_is_taken_from_the_condition() {
    let found = drift(json!({}), marked("ImageDrifted"), LATER).unwrap();
    assert_eq!((found.reason.as_str(), found.since), ("ImageDrifted", START.parse().unwrap()));
    assert_eq!(drift(json!({}), marked("RequirementsDrifted"), LATER), None);
}

#[test]
fn early_expiry_is_spread_over_the_first_half_of_its_window() {
    let expiring = |window: &str, now: &str| {
        let fleet = (0..20).flat_map(|index| plain(&format!("n{index}")));
        let input = disruption_input(fleet.chain([ready_pool(annotated("tenon.sh/expire-early", window))]), now);
        let drifts = input.nodes.into_values().filter_map(|eligibility| eligibility.drift);
        drifts
            .inspect(|drift| assert_eq!(drift.reason.as_str(), "Expiring"))
            .map(|drift| drift.since)
            .collect::<Vec<_>>()
    };
    assert_eq!(expiring("48h", "2026-01-28T23:59:59Z"), []);
    let times = expiring("48h", "2026-01-30T00:00:00Z");
    assert_eq!(times.len(), 20);
    assert!(BTreeSet::from_iter(times).len() > 15);
    assert_eq!(expiring("9999h", "2026-01-15T00:00:00Z"), [], "a node keeps half of its life");
}

#[test]
fn by_default_a_node_is_replaced_in_the_last_tenth_of_its_life() {
    let reason = |pool, lifetime: &str, now| {
        drift(pool, json!({"spec": {"expireAfter": lifetime}}), now).map(|drift| drift.reason.to_string())
    };
    let expiring = Some("Expiring".to_owned());
    assert_eq!(reason(json!({}), "720h", "2026-01-27T23:59:59Z"), None);
    assert_eq!(reason(json!({}), "720h", "2026-01-29T12:00:00Z"), expiring);
    assert_eq!(reason(json!({}), "30m", "2026-01-01T00:19:59Z"), None);
    assert_eq!(reason(json!({}), "30m", "2026-01-01T00:25:00Z"), expiring, "a replacement needs time to boot");
    assert_eq!(reason(json!({}), "Never", "2036-01-01T00:00:00Z"), None);
    assert_eq!(reason(annotated("tenon.sh/expire-early", "false"), "720h", "2026-01-30T23:59:59Z"), None);
}

#[test]
fn early_expiry_overrules_a_pods_protection_only_in_a_window_that_the_pool_states() {
    let is_blocked = |pool, claim| {
        let [node, hurried] = member("n", json!({}), json!({"spec": {"terminationGracePeriod": "1h"}}));
        let pod = with(running("web", "n"), annotated("karpenter.sh/do-not-disrupt", "true"));
        let input = disruption_input([node, with(hurried, claim), pod, ready_pool(pool)], "2026-01-30T12:00:00Z");
        assert!(input.nodes["n"].drift.is_some());
        input.nodes["n"].blocker_of(tenon_model::DisruptionReason::Drifted).is_some()
    };
    assert!(is_blocked(json!({}), json!({})));
    assert!(!is_blocked(annotated("tenon.sh/expire-early", "48h"), json!({})));
    assert!(!is_blocked(json!({}), marked("ImageDrifted")));
}

/// A node with one CPU in use, for which a DaemonSet's pod has waited since it and its DaemonSet were created.
fn crowded(opted_in: &str, spec: Value, created: &str, now: &str) -> Option<Drift> {
    let born = json!({"metadata": {"creationTimestamp": created}});
    let daemon_set = named(Kind::DaemonSet, "agent", json!({"spec": {"template": {"spec": spec}}}));
    let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]});
    let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
    let mut pod = with(pending("agent-1", spec), json!({"spec": {"affinity": {"nodeAffinity": affinity}}}));
    pod.1["status"]["conditions"][0]["lastTransitionTime"] = created.into();
    let objects = [
        ready_pool(annotated("tenon.sh/replace-for-daemon-sets", opted_in)),
        with(daemon_set, born.clone()),
        with(with(pod, owned_by("DaemonSet", "agent")), born),
        with(running("web", "n"), json!({"spec": {"containers": [cpu("1")]}})),
    ];
    let mut inputs = at(now);
    for instance_type in &mut Arc::make_mut(inputs.catalogs.get_mut("default").unwrap()).types {
        instance_type.allocatable.set("pods", 10);
    }
    let inventory = inventory(Source::Cluster, plain("n").into_iter().chain(objects));
    input_of(&inventory, &inputs).nodes["n"].drift.clone()
}

#[test]
fn a_node_without_room_for_a_daemon_drifts_only_if_a_new_one_would_have_room() {
    let (needs, created) = (|amount| json!({"containers": [cpu(amount)]}), "2026-01-01T01:58:00Z");
    let found = crowded("true", needs("1"), created, LATER).unwrap();
    assert_eq!(found.reason.as_str(), "DaemonSetDoesNotFit");
    assert!(found.detail.to_string().contains("default/agent-1"));
    assert_eq!(crowded("true", needs("1"), created, "2026-01-01T01:59:59Z"), None);
    assert_eq!(crowded("false", needs("1"), created, LATER), None);
    assert_eq!(crowded("true", needs("900m"), created, LATER), None, "room is not what it lacks");
    assert_eq!(crowded("true", needs("8"), created, LATER), None, "no type is large enough");
    assert_eq!(crowded("true", needs("1"), START, LATER), None, "the node was launched with it in mind");
    let unforeseen = json!({"containers": [cpu("1")], "nodeSelector": {"added-after-boot": "yes"}});
    assert_eq!(crowded("true", unforeseen, created, LATER), None, "no plan would leave room for it");
}

#[test]
fn a_label_that_someone_puts_on_the_node_is_no_drift() {
    let requirements = json!([{"key": "example.com/gpu", "operator": "DoesNotExist"}]);
    let pool = ready_pool(template(json!({"spec": {"requirements": requirements}})));
    let labelled = member("n", json!({"metadata": {"labels": {"example.com/gpu": "none"}}}), json!({}));
    assert_eq!(disruption_input(labelled.into_iter().chain([pool]), START).nodes["n"].drift, None);
}

#[test]
fn a_stateful_pod_that_is_restarting_keeps_its_node() {
    let owners =
        json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "1", "controller": true}]);
    let metadata = json!({"namespace": "shop", "name": "db-0", "ownerReferences": owners, "deletionTimestamp": START});
    let pod = (Kind::Pod, json!({"metadata": metadata, "spec": {"nodeName": "n", "containers": []}}));
    let objects = || member("n", json!({}), json!({})).into_iter().chain([ready_pool(json!({})), pod.clone()]);
    assert!(disruption_input(objects(), START).nodes["n"].blocker.is_some());
    assert_eq!(disruption_input(objects(), LATER).nodes["n"].blocker, None, "a pod that is stuck does not");
}

#[test]
fn a_type_name_from_karpenters_cluster_api_provider_proves_nothing() {
    let (labels, annotations) =
        (json!({"topology.kubernetes.io/zone": "c"}), json!({"cluster.x-k8s.io/machine": "a/b"}));
    assert_eq!(drift(json!({}), json!({"metadata": {"labels": labels, "annotations": annotations}}), LATER), None);
}
