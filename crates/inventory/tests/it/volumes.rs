use serde_json::{Value, json};
use tenon_inventory::Kind;
use tenon_model::{Requirement, keys};

use crate::support::*;

fn user() -> (Kind, Value) {
    pending(
        "db",
        json!({"volumes": [{"name": "tmp", "emptyDir": {}}, {"persistentVolumeClaim": {"claimName": "data"}}]}),
    )
}

fn claim(fields: Value) -> (Kind, Value) {
    named(Kind::PersistentVolumeClaim, "data", fields)
}

fn bound() -> (Kind, Value) {
    claim(
        json!({"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, "spec": {"volumeName": "pv"}}),
    )
}

fn volume(source: &str, key: &str) -> (Kind, Value) {
    let terms = json!([{"matchExpressions": [{"key": key, "operator": "In", "values": ["b"]}]}]);
    let spec = json!({source: {}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}});
    named(Kind::PersistentVolume, "pv", json!({"spec": spec}))
}

fn class(mode: &str) -> (Kind, Value) {
    let zones = ["a", "b"].map(|zone| json!({"matchLabelExpressions": [{"key": keys::ZONE, "values": [zone]}]}));
    named(
        Kind::StorageClass,
        "fast",
        json!({"provisioner": "csi", "volumeBindingMode": mode, "allowedTopologies": zones}),
    )
}

#[test]
fn a_bound_volume_gives_its_zone_apart_from_the_pods_own_affinity() {
    let volume = volume("awsElasticBlockStore", "failure-domain.beta.kubernetes.io/zone");
    let pod = snapshot([user(), bound(), volume]).pending.remove(0);
    let volumes = pod.volumes.unwrap();
    assert_eq!(volumes.topology, [[[Requirement::equals(keys::ZONE, "b")]]]);
    assert_eq!(volumes.attachments[0].driver, "ebs.csi.aws.com");
    assert!(pod.spec.required_node_terms.is_empty());
}

#[test]
fn a_volumes_zone_labels_count_beside_its_affinity() {
    let zones = json!({"metadata": {"labels": {"failure-domain.beta.kubernetes.io/zone": "a__c"}}});
    let volume = named(Kind::PersistentVolume, "pv", zones);
    let volumes = snapshot([user(), bound(), volume]).pending.remove(0).volumes.unwrap();
    let admits = |node: &[(&str, &str)]| {
        let holds = |term: &Vec<Requirement>| term.iter().all(|requirement| requirement.matches(&labels(node)));
        volumes.topology.iter().all(|terms| terms.iter().any(holds))
    };
    assert_eq!(["a", "b", "c"].map(|zone| admits(&[(keys::ZONE, zone)])), [true, false, true]);
    assert!(admits(&[]) && !admits(&[(keys::REGION, "north")]));
}

#[test]
fn an_ephemeral_volume_takes_its_classes_alternatives() {
    let pod = pending("db", json!({"volumes": [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {}}}]}));
    let claim = named(Kind::PersistentVolumeClaim, "db-scratch", json!({"spec": {"storageClassName": "fast"}}));
    let volumes = snapshot([pod, claim, class("WaitForFirstConsumer")]).pending.remove(0).volumes.unwrap();
    assert_eq!((volumes.topology[0].len(), volumes.attachments[0].driver.as_str()), (2, "csi"));
}

#[test]
fn a_pod_with_an_unusable_claim_is_ignored() {
    let of_class = || claim(json!({"spec": {"storageClassName": "fast"}}));
    let pv = || volume("csi", keys::ZONE);
    for (objects, expected) in [
        (vec![], "default/data, which does not exist"),
        (vec![claim(json!({}))], "no storage class"),
        (vec![of_class()], "StorageClass fast, and that does not exist"),
        (vec![of_class(), class("Immediate")], "binds immediately"),
        (vec![bound()], "PersistentVolume pv, and that does not exist"),
        (vec![claim(json!({"spec": {"volumeName": "pv"}})), pv()], "not yet bound"),
        (vec![with(bound(), json!({"status": {"phase": "Lost"}})), pv()], "lost"),
        (vec![with(bound(), json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})), pv()], "deleted"),
    ] {
        let snapshot = snapshot(objects.into_iter().chain([user()]));
        let message = snapshot.ignored[0].reason.to_string();
        assert!(snapshot.pending.is_empty() && message.contains(expected), "{message}");
    }
}

#[test]
fn attachment_limits_come_from_the_csi_node() {
    let drivers = json!([{"name": "csi", "allocatable": {"count": 10}}, {"name": "unlimited"}]);
    let objects = [named(Kind::Node, "n", json!({})), named(Kind::CsiNode, "n", json!({"spec": {"drivers": drivers}}))];
    assert_eq!(snapshot(objects).nodes[0].volume_limits, [("csi".into(), 10)].into());
}
