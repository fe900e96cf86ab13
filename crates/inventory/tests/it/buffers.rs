use serde_json::{Value, json};
use tenon_inventory::{Inputs, Inventory, Kind, Source};
use tenon_model::Role;

use crate::support::{cpu, inputs, inventory, named, names};

fn with_buffers(specs: impl IntoIterator<Item = Value>) -> Inventory {
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}]);
    let spec = json!({"containers": [cpu("500m")], "volumes": volumes, "nodeName": "one"});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": spec});
    let workload = |kind, replicas| named(kind, "web", json!({"spec": {"replicas": replicas, "template": template}}));
    let objects = [
        named(Kind::PodTemplate, "unit", json!({"template": template})),
        named(Kind::PodTemplate, "bad", json!({"template": {"spec": {"containers": [cpu("much")]}}})),
        workload(Kind::Deployment, 11),
        workload(Kind::StatefulSet, 0),
        workload(Kind::ReplicaSet, i32::MAX),
    ];
    let buffer = |(spec, index)| named(Kind::CapacityBuffer, &format!("b{index:02}"), json!({"spec": spec}));
    inventory(Source::Cluster, objects.into_iter().chain(specs.into_iter().zip(0..).map(buffer)))
}

fn sizes(inventory: &Inventory) -> Vec<Result<u32, &'static str>> {
    inventory.buffers().map(|(.., units)| units.map(|units| units.count).map_err(|fault| fault.reason)).collect()
}

#[test]
fn the_size_is_the_larger_wish_within_the_limits() {
    let (unit, web) = (json!({"name": "unit"}), |kind| json!({"kind": kind, "name": "web"}));
    for (spec, expected) in [
        (json!({"podTemplateRef": unit, "replicas": 3}), Ok(3)),
        (json!({"podTemplateRef": unit, "limits": {"cpu": "2200m", "memory": "1"}}), Ok(4)),
        (json!({"podTemplateRef": unit, "limits": {"memory": "1Gi"}}), Ok(0)),
        (json!({"podTemplateRef": unit, "replicas": 99_999, "limits": {"cpu": 1}}), Ok(2)),
        (json!({"scalableRef": web("Deployment"), "percentage": 20, "replicas": 2}), Ok(3)),
        (json!({"scalableRef": web("Deployment"), "percentage": 20, "replicas": 5}), Ok(5)),
        (json!({"scalableRef": web("StatefulSet"), "percentage": 20}), Ok(0)),
        (json!({"scalableRef": web("ReplicaSet"), "percentage": i32::MAX}), Err("ResolutionFailed")),
        (json!({"scalableRef": web("Job"), "replicas": 1}), Err("ResolutionFailed")),
        (json!({"scalableRef": {"kind": "Deployment", "name": "x"}, "replicas": 1}), Err("ScalableRefNotFound")),
        (json!({"podTemplateRef": {"name": "x"}, "replicas": 1}), Err("PodTemplateNotFound")),
        (json!({"podTemplateRef": {"name": "bad"}, "replicas": 1}), Err("ResolutionFailed")),
        (json!({"podTemplateRef": unit, "replicas": -1}), Err("ResolutionFailed")),
        (json!({"replicas": 1}), Err("ResolutionFailed")),
    ] {
        assert_eq!(sizes(&with_buffers([spec.clone()])), [expected], "{spec}");
    }
}

#[test]
fn all_buffers_together_have_a_limit() {
    let sizes = sizes(&with_buffers(vec![json!({"podTemplateRef": {"name": "unit"}, "replicas": 10_000}); 11]));
    assert_eq!(sizes[9..], [Ok(10_000), Err("ResolutionFailed")]);
}

#[test]
fn units_are_pending_with_their_labels_but_no_volumes_and_only_behind_the_gate() {
    let inventory = with_buffers([json!({"podTemplateRef": {"name": "unit"}, "replicas": 2})]);
    assert_eq!(inventory.snapshot(&inputs()).pending, []);
    let pending = inventory.snapshot(&Inputs { capacity_buffer: true, ..inputs() }).pending;
    assert_eq!(names(&pending), ["b00#0", "b00#1"]);
    let unit = &pending[1];
    assert_eq!((unit.role, unit.labels["app"].as_str(), &unit.volumes), (Role::Buffer, "web", &None));
    assert_eq!((unit.spec.requests.get("cpu"), unit.spec.priority), (500, i32::MIN));
}
