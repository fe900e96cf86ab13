use super::*;

const CLASS_FIELD: &str = "/spec/workers/machineDeployments/0/taints";
const CLUSTER_FIELD: &str = "/spec/topology/workers/machineDeployments/0/taints";

#[test]
fn a_taint_is_added_changed_switched_and_removed_from_every_level() {
    for (object, level, metadata, nodes) in [
        ("class", "/spec/controlPlane", "/spec/controlPlane", &["head"][..]),
        ("class", "/spec/workers/machineDeployments/0", "/spec/workers/machineDeployments/0", &["worker"][..]),
        ("class", "/spec/workers/machinePools/0", "/spec/workers/machinePools/0/template", &["bare", "member"][..]),
        ("cluster", "/spec/topology/controlPlane", "/spec/topology/controlPlane", &["head"][..]),
        (
            "cluster",
            "/spec/topology/workers/machinePools/0",
            "/spec/topology/workers/machinePools/0",
            &["bare", "member"][..],
        ),
        ("plane", "/spec/machineTemplate/spec", "/spec/machineTemplate", &["head"][..]),
        ("plane", "/spec/machineTemplate", "/spec/machineTemplate", &["head"][..]),
        ("deployment", "/spec/template/spec", "/spec/template", &["worker"][..]),
        ("set", "/spec/template/spec", "/spec/template", &["worker"][..]),
        ("pool", "/spec/template/spec", "/spec/template", &["bare", "member"][..]),
        ("member", "/spec", "", &["member"][..]),
    ] {
        let forms = [
            (format!("{level}/taints"), field as fn(&[&str]) -> Value),
            (format!("{metadata}{OWN_ANNOTATION}"), annotation as fn(&[&str]) -> Value),
        ];
        for (pointer, form) in forms {
            let mut world = World::new();
            for (list, expected) in [
                (form(&["a=1:NoSchedule", "b:NoExecute"]), &["a=1:NoSchedule", "b:NoExecute"][..]),
                (form(&["a=2:NoSchedule", "?b:NoExecute"]), &["a=2:NoSchedule", "b:NoExecute"][..]),
                (Value::Null, &["b:NoExecute"][..]),
            ] {
                world.set(object, &pointer, list);
                for node in ["head", "worker", "member", "bare"] {
                    let expected = if nodes.contains(&node) { expected } else { &NONE[..] };
                    assert_eq!(world.taints(node), expected, "{object} {pointer} {node}");
                }
            }
        }
    }
}

#[test]
fn a_clusters_list_replaces_its_classs_in_either_version() {
    let mut world = World::new();
    world.set("cluster", "/spec/topology/classRef", Value::Null);
    world.set("cluster", "/spec/topology/class", json!("class"));
    world.set("class", CLASS_FIELD, field(&["a:NoSchedule"]));
    world.set("cluster", CLUSTER_FIELD, field(&["b:NoSchedule"]));
    assert_eq!(world.taints("worker"), ["b:NoSchedule"]);
    world.set("cluster", CLUSTER_FIELD, Value::Null);
    assert_eq!(world.taints("worker"), ["a:NoSchedule"]);
    assert_eq!(
        world.source("worker", "a:NoSchedule"),
        "ClusterClass default/class spec.workers.machineDeployments[0].taints"
    );
}

#[test]
fn the_field_wins_a_clash_with_the_annotation() {
    let mut world = World::new();
    world.set("deployment", TEMPLATE_ANNOTATION, annotation(&["a=annotation:NoSchedule", "b:NoSchedule"]));
    world.set("worker", "/spec/taints", field(&["a=field:NoSchedule"]));
    assert_eq!(world.taints("worker"), ["a=field:NoSchedule", "b:NoSchedule"]);
}

#[test]
fn a_copy_of_unknown_origin_does_not_undo_a_removal_until_it_is_edited() {
    let mut world = World::new();
    world.set("deployment", TEMPLATE_ANNOTATION, annotation(&["new:NoSchedule"]));
    world.set("set", TEMPLATE_ANNOTATION, annotation(&["old:NoSchedule"]));
    assert_eq!(world.taints("worker"), ["new:NoSchedule"]);
    world.set("worker", OWN_ANNOTATION, annotation(&["new:NoSchedule"]));
    world.set("deployment", TEMPLATE_ANNOTATION, Value::Null);
    assert_eq!(world.taints("worker"), NONE);
    world.set("worker", OWN_ANNOTATION, annotation(&["own:NoSchedule"]));
    assert_eq!(world.taints("worker"), ["own:NoSchedule"]);
}

#[test]
fn upstreams_copy_speaks_only_once_it_has_no_parent() {
    let mut world = World::new();
    world.set("set", TEMPLATE_ANNOTATION, annotation(&["old:NoSchedule"]));
    let fields = json!({"f:spec": {"f:template": {"f:metadata": {"f:annotations": {"f:tenon.sh/taints": {}}}}}});
    world.set("set", "/metadata/managedFields", json!([{"manager": "capi-machinedeployment", "fieldsV1": fields}]));
    assert_eq!(world.taints("worker"), NONE);
    world.set("set", "/metadata/ownerReferences", Value::Null);
    assert_eq!(world.taints("worker"), ["old:NoSchedule"]);
}

#[test]
fn any_doubt_leaves_the_node_as_it_is() {
    let assert_held = |spoil: &dyn Fn(&mut World), cause: &str| {
        let mut world = World::new();
        world.set("class", CLASS_FIELD, field(&["a:NoSchedule"]));
        world.settle();
        world.set("class", CLASS_FIELD, field(&["b:NoSchedule"]));
        spoil(&mut world);
        assert_eq!(world.taints("worker"), ["a:NoSchedule"], "{cause}");
        let holds = world.round().holds;
        assert!(holds.iter().any(|hold| hold.contains(cause)), "{holds:?} lacks {cause}");
    };
    for object in ["class", "cluster", "deployment", "set"] {
        assert_held(&|world| drop(world.objects.remove(object)), "is missing");
    }
    for object in ["class", "cluster", "deployment", "set", "worker"] {
        assert_held(
            &|world| world.set(object, "/metadata/annotations/cluster.x-k8s.io~1paused", json!("")),
            "is paused",
        );
        assert_held(&|world| world.unlisted = Some(world.objects[object].0.clone()), "not listed");
    }
    assert_held(&|world| world.set("cluster", "/spec/paused", json!(true)), "is paused");
    assert_held(&|world| world.set("cluster", "/spec/topology/workers", Value::Null), "has no entry");
    assert_held(&|world| world.set("head", "/spec/providerID", json!("lab://worker")), "claim Node worker");
    assert_held(&|world| world.set("set", TEMPLATE_ANNOTATION, json!("b:NoSchedule")), "is not JSON");
}
