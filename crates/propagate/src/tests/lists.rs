use super::*;
use crate::list::{Role, from_annotation, from_field};

#[test]
fn a_bad_list_is_refused_with_its_cause() {
    let many: Vec<_> = (0..65).map(|index| format!("k{index}:NoSchedule")).collect();
    let many: Vec<_> = many.iter().map(String::as_str).collect();
    assert!(from_field(&field(&many[..64]), Role::Worker).is_ok());
    let too_long = format!("{}:NoSchedule", "k".repeat(64));
    for (list, cause) in [
        (field(&many), "keep it to 64"),
        (field(&[]), "is empty"),
        (json!({}), "is not a list"),
        (json!([["a", "b", "NoSchedule", "Always"]]), "is not an object"),
        (json!([taint("a:NoSchedule")]), "missing field `propagation`"),
        (json!([{"key": "a", "vaule": "b"}]), "unknown field `vaule`"),
        (field(&["a:Never"]), "unknown variant `Never`"),
        (field(&["a b:NoSchedule"]), "write the key"),
        (field(&[too_long.as_str()]), "write the key"),
        (field(&["a=:NoSchedule"]), "leave the value out"),
        (field(&["a=b/c:NoSchedule"]), "leave the value out"),
        (field(&["a=1:NoSchedule", "?a=2:NoSchedule"]), "entry 1: a:NoSchedule is a duplicate"),
        (field(&["node.kubernetes.io/not-ready:NoSchedule"]), "is reserved"),
        (field(&["node.cluster.x-k8s.io/uninitialized:NoExecute"]), "is reserved"),
        (field(&["tenon.sh/uninitialized:NoSchedule"]), "is reserved"),
        (field(&["node-role.kubernetes.io/control-plane:NoSchedule"]), "only for control planes"),
    ] {
        let error = from_annotation(&list.to_string(), Role::Worker).unwrap_err();
        assert!(error.contains(cause), "{list}: {error}");
    }
}

#[test]
fn upstreams_exceptions_are_allowed() {
    let list =
        field(&["node.kubernetes.io/out-of-service:NoExecute", "node-role.kubernetes.io/control-plane:NoSchedule"]);
    assert_eq!(from_field(&list, Role::ControlPlane).unwrap().len(), 2);
}

#[test]
fn a_class_is_warned_of_a_bad_list_and_of_a_pools_field() {
    let mut world = World::new();
    world.set("class", "/spec/workers/machinePools/0/taints", field(&["a:NoSchedule"]));
    world.set("class", &format!("/spec/controlPlane{OWN_ANNOTATION}"), json!("{"));
    let warnings = Object::read(&Kind::ClusterClass, &world.objects["class"].1).warnings();
    assert_eq!(Vec::from_iter(warnings.iter().map(|(reason, _)| *reason)), ["InvalidTaints", "MachinePoolTaintsField"]);
    assert!(warnings[0].1.starts_with("spec.controlPlane.metadata.annotations[tenon.sh/taints] is not JSON"));
}
