use super::*;
use crate::autoscaler::patches;

impl World {
    fn synced_hint(&mut self) -> Value {
        let cluster = ObjectName::new("default", "cluster");
        for (_, name, patch) in patches(&self.hierarchy(), &cluster) {
            merge(&mut self.objects.get_mut(name.name.as_str()).unwrap().1, &patch);
        }
        assert!(patches(&self.hierarchy(), &cluster).is_empty());
        self.objects["pool"].1["metadata"]["annotations"][keys::AUTOSCALER_TAINTS].clone()
    }
}

#[test]
fn the_annotation_follows_the_always_taints_and_keeps_other_entries() {
    let mut world = World::new();
    let pointer = format!("/metadata/annotations/{}", keys::AUTOSCALER_TAINTS.replace('/', "~1"));
    world.set("pool", &pointer, json!("a=0:NoSchedule,kubeadm=1:NoSchedule"));
    world.set("pool", TEMPLATE_ANNOTATION, annotation(&["a=1:NoSchedule", "?once:NoSchedule"]));
    assert_eq!(world.synced_hint(), "kubeadm=1:NoSchedule,a=1:NoSchedule");
    world.set("pool", TEMPLATE_ANNOTATION, Value::Null);
    assert_eq!(world.synced_hint(), "kubeadm=1:NoSchedule");
}

#[test]
fn an_annotation_from_the_topology_is_left_alone() {
    let mut world = World::new();
    let fields = json!({"f:metadata": {"f:annotations": {"f:capacity.cluster-autoscaler.kubernetes.io/taints": {}}}});
    world.set("pool", "/metadata/managedFields", json!([{"manager": "capi-topology", "fieldsV1": fields}]));
    world.set("pool", TEMPLATE_ANNOTATION, annotation(&["a:NoSchedule"]));
    assert_eq!(world.synced_hint(), Value::Null);
}
