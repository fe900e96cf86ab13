use std::sync::Arc;

use serde_json::{Value, json};
use tenon_inventory::{Inventory, Kind, Replicas, Source};
use tenon_model::{ObjectName, Resources};

use crate::support::*;

fn replicas(kind: &str, count: u32, spec: Value) -> Replicas {
    let template = serde_json::from_value(json!({"metadata": null, "spec": spec})).unwrap();
    Replicas {
        kind: kind.into(),
        name: ObjectName::new("", "web"),
        ordinals: 0..count,
        template,
        ..Replicas::default()
    }
}

#[test]
fn only_a_pod_that_never_passed_admission_gets_its_defaults() {
    let limits = json!([{"type": "Container", "default": {"cpu": 2, "memory": 64}, "defaultRequest": {"cpu": 1}}]);
    let runtime = json!({"overhead": {"podFixed": {"cpu": "100m"}}, "scheduling": {"nodeSelector": {"vm": "yes"}}});
    let spec = json!({"containers": [{}, {"resources": {"limits": {"cpu": 4}}}], "runtimeClassName": "vm"});
    let objects = [
        named(Kind::LimitRange, "range", json!({"spec": {"limits": limits}})),
        named(Kind::LimitRange, "range", json!({"metadata": {"namespace": "a"}, "spec": {"limits": null}})),
        named(Kind::PriorityClass, "usual", json!({"value": 7, "globalDefault": true})),
        named(Kind::RuntimeClass, "vm", runtime),
        named(Kind::Pod, "new", json!({"spec": spec})),
        named(Kind::Pod, "saved", json!({"metadata": {"uid": "1"}, "spec": spec})),
    ];
    let pending = inventory(Source::Files, objects).snapshot(&inputs()).pending;
    let (new, saved) = (&pending[0].spec, &pending[1].spec);
    assert_eq!(new.requests, Resources::from_iter([("cpu", 5100), ("memory", 128)]));
    assert_eq!((new.priority, new.node_selector.len()), (7, 1));
    assert_eq!((saved.requests.get("cpu"), saved.priority), (4000, 0));
}

#[test]
fn replicas_share_one_spec_and_a_later_workload_replaces_them() {
    let mut inventory = Inventory::new(Source::Files);
    inventory.add_replicas(replicas("Deployment", 5, json!({}))).unwrap();
    inventory.add_replicas(replicas("Deployment", 2, json!({"containers": [cpu("1")], "volumes": null}))).unwrap();
    let pending = inventory.snapshot(&inputs()).pending;
    assert_eq!(pending.iter().map(|pod| pod.name.to_string()).collect::<Vec<_>>(), ["default/web-0", "default/web-1"]);
    assert!(Arc::ptr_eq(&pending[0].spec, &pending[1].spec));
}

#[test]
fn each_replica_of_a_stateful_set_has_its_own_volume_of_the_default_class() {
    let annotations = json!({"storageclass.kubernetes.io/is-default-class": "true"});
    let class =
        named(Kind::StorageClass, "usual", json!({"metadata": {"annotations": annotations}, "provisioner": "csi"}));
    let claim_templates = vec![serde_json::from_value(json!({"metadata": {"name": "data"}})).unwrap()];
    let set = Replicas { claim_templates, ..replicas("StatefulSet", 2, json!({})) };
    let mut inventory = Inventory::new(Source::Files);
    inventory.add_replicas(set).unwrap();
    assert_eq!(inventory.snapshot(&inputs()).pending.len(), 2);

    inventory.apply(parse(class.0, &class.1)).unwrap();
    let volumes = inventory.snapshot(&inputs()).pending.remove(1).volumes.unwrap();
    assert_eq!(volumes.attachments[0].claim, ObjectName::new("default", "data-web-1"));
}

#[test]
fn a_bad_template_names_its_workload_and_field() {
    let bad = replicas("Deployment", 1, json!({"tolerations": [{}, {"operator": "Exist"}]}));
    assert_eq!(
        Inventory::new(Source::Files).add_replicas(bad).unwrap_err().to_string(),
        "Deployment default/web: spec.template.spec.tolerations[1].operator: \
         \"Exist\" is not allowed; write Equal, Exists, Lt or Gt"
    );
}

#[test]
fn writing_an_object_keeps_only_what_scheduling_reads() {
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": "secret"});
    let container = json!({"image": "secret", "env": [{"value": "secret"}], "resources": {"limits": {"cpu": 1}}});
    let (kind, pod) =
        named(Kind::Pod, "web", json!({"metadata": {"annotations": annotations}, "spec": {"containers": [container]}}));
    let spec = json!({"containers": [{"resources": {"limits": {"cpu": "1"}}}]});
    assert_eq!(
        json!(parse(kind, &pod)),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec})
    );
}

#[test]
fn a_kind_is_known_by_its_group_and_name() {
    for &kind in Kind::ALL {
        let (version, name) =
            kind.resource().map_or(("x/v1".into(), "EC2NodeClass"), |known| (known.api_version(), known.kind));
        assert_eq!(Kind::of(&version, name), Some(kind));
    }
    assert_eq!(Kind::of("serving.knative.dev/v1", "Service"), None);
}

#[test]
fn each_replica_of_a_stateful_set_has_its_own_labels_and_can_select_by_them() {
    const INDEX: &str = "apps.kubernetes.io/pod-index";
    let term = json!({"topologyKey": "zone", "labelSelector": {}, "matchLabelKeys": [INDEX]});
    let spec = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    let mut inventory = Inventory::new(Source::Files);
    inventory.add_replicas(replicas("StatefulSet", 2, spec)).unwrap();
    let second = &inventory.snapshot(&inputs()).pending[1];
    assert_eq!(*second.labels, labels(&[("statefulset.kubernetes.io/pod-name", "web-1"), (INDEX, "1")]));
    assert_eq!(second.spec.anti_affinity[0].selector.requirements[0].values, ["1"]);
}
