//! Model values, written as the Kubernetes objects that they stand for.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use tenon_model::{
    DaemonSet, Node, NodeTerm, ObjectName, Pod, PodSelector, PodSpec, PodTerm, Requirement, Resources, Spread,
    Weighted, keys,
};

/// Every priority that a generated pod can have.
pub const PRIORITIES: [i32; 3] = [0, 100, 1000];

pub fn priority_class(priority: i32) -> Value {
    json!({
        "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass",
        "metadata": {"name": format!("priority-{priority}")},
        "value": priority, "preemptionPolicy": "Never",
    })
}

/// The Node and its CSINode, without pods.
pub fn node(node: &Node) -> [Value; 2] {
    let taints = each(&node.taints, |taint| json!({"key": taint.key, "value": taint.value, "effect": taint.effect}));
    let drivers = each(
        &node.volume_limits,
        |(driver, limit)| json!({"name": driver, "nodeID": node.name, "allocatable": {"count": limit}}),
    );
    [
        json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": node.name, "labels": node.labels},
            "spec": {"taints": taints},
            "status": {"capacity": quantities(&node.capacity), "allocatable": quantities(&node.allocatable)},
        }),
        json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": node.name},
            "spec": {"drivers": drivers},
        }),
    ]
}

pub fn daemon_set(daemon: &DaemonSet) -> Value {
    let labels = json!(daemon.labels);
    json!({
        "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata(&daemon.name),
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod_spec(&daemon.spec)},
        },
    })
}

pub fn bound_pod(pod: &Pod, node: &Node) -> Value {
    let mut object = free_pod(pod);
    object["spec"]["nodeName"] = json!(node.name);
    object
}

pub fn gated_pod(pod: &Pod) -> Value {
    let mut object = free_pod(pod);
    object["spec"]["schedulingGates"] = json!([{"name": "example.com/turn"}]);
    object
}

pub fn free_pod(pod: &Pod) -> Value {
    let mut object =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata(&pod.name), "spec": pod_spec(&pod.spec)});
    object["metadata"]["labels"] = json!(pod.labels);
    object["metadata"]["ownerReferences"] = each(
        &pod.spec.daemon_set,
        |name| json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": name, "uid": name, "controller": true}),
    );
    object["spec"]["volumes"] = each(
        pod.volumes.iter().flat_map(|volumes| &volumes.attachments),
        |volume| json!({"name": volume.claim.name, "persistentVolumeClaim": {"claimName": volume.claim.name}}),
    );
    object
}

/// A claim and a volume, bound to each other, for each attachment. A pod's nth topology is its nth volume's.
pub fn volumes<'a>(pods: impl IntoIterator<Item = &'a Pod>) -> Vec<Value> {
    let mut distinct = BTreeMap::new();
    for volumes in pods.into_iter().flat_map(|pod| &pod.volumes) {
        assert!(volumes.topology.len() <= volumes.attachments.len(), "a topology without a volume");
        let topologies = (0..).map(|index| volumes.topology.get(index));
        distinct.extend(volumes.attachments.iter().zip(topologies));
    }
    let mut objects = Vec::new();
    for (volume, topology) in distinct {
        let ObjectName { namespace, name: claim } = &volume.claim;
        let (name, modes, size) = (format!("{namespace}-{claim}"), ["ReadWriteMany"], json!({"storage": "1Gi"}));
        objects.push(json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
            "spec": {
                "accessModes": modes, "capacity": size, "claimRef": metadata(&volume.claim),
                "csi": {"driver": volume.driver, "volumeHandle": name},
                "nodeAffinity": topology.map(|terms| json!({"required": node_selector(terms)})),
            },
        }));
        objects.push(json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim",
            "metadata": {"namespace": namespace, "name": claim, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
            "spec": {"accessModes": modes, "resources": {"requests": size}, "volumeName": name},
        }));
    }
    objects
}

fn pod_spec(spec: &PodSpec) -> Value {
    let selected: BTreeMap<_, _> = spec.node_selector.iter().map(|label| (&label.key, &label.values[0])).collect();
    let ports = each(
        &spec.host_ports,
        |port| json!({"containerPort": port.port, "hostPort": port.port, "protocol": port.protocol, "hostIP": port.ip}),
    );
    let tolerations = each(
        &spec.tolerations,
        |it| json!({"key": it.key, "operator": it.operator, "value": it.value, "effect": it.effect}),
    );
    let required = (!spec.required_node_terms.is_empty()).then(|| node_selector(&spec.required_node_terms));
    let preferred = each(
        &spec.preferred_node_terms,
        |preference| json!({"weight": preference.weight, "preference": expressions(&preference.term)}),
    );
    // An extended resource needs a limit that equals its request.
    let amounts = quantities(&spec.requests);
    json!({
        "containers": [{"name": "main", "image": "app", "ports": ports, "resources": {"requests": amounts, "limits": amounts}}],
        "priorityClassName": format!("priority-{}", spec.priority),
        "nodeSelector": selected,
        "tolerations": tolerations,
        "topologySpreadConstraints": each(&spec.spreads, spread),
        "affinity": {
            "nodeAffinity": affinity(json!(required), preferred),
            "podAffinity": pod_affinity(&spec.affinity, &spec.preferred_affinity),
            "podAntiAffinity": pod_affinity(&spec.anti_affinity, &spec.preferred_anti_affinity),
        },
    })
}

fn spread(spread: &Spread) -> Value {
    let policy = |honored| if honored { "Honor" } else { "Ignore" };
    json!({
        "topologyKey": spread.topology_key,
        "labelSelector": expressions(&spread.selector.requirements),
        "maxSkew": spread.max_skew,
        "minDomains": spread.required.then_some(spread.min_domains),
        "whenUnsatisfiable": if spread.required { "DoNotSchedule" } else { "ScheduleAnyway" },
        "nodeAffinityPolicy": policy(spread.honors_affinity),
        "nodeTaintsPolicy": policy(spread.honors_taints),
    })
}

fn affinity(required: Value, preferred: Value) -> Value {
    json!({
        "requiredDuringSchedulingIgnoredDuringExecution": required,
        "preferredDuringSchedulingIgnoredDuringExecution": preferred,
    })
}

fn pod_affinity(required: &[PodTerm], preferred: &[Weighted<PodTerm>]) -> Value {
    let weighted = |it: &Weighted<PodTerm>| json!({"weight": it.weight, "podAffinityTerm": pod_term(&it.term)});
    affinity(each(required, pod_term), each(preferred, weighted))
}

fn pod_term(term: &PodTerm) -> Value {
    let PodSelector { namespaces, requirements } = &term.selector;
    json!({
        "topologyKey": term.topology_key,
        "labelSelector": expressions(requirements),
        "namespaces": namespaces,
        "namespaceSelector": namespaces.is_none().then(Map::new),
    })
}

fn node_selector(terms: &[NodeTerm]) -> Value {
    let term = |term: &NodeTerm| {
        let (fields, labels): (Vec<_>, Vec<_>) = term.iter().cloned().partition(|it| it.key == keys::NODE_NAME);
        let mut term = expressions(&labels);
        term["matchFields"] =
            each(fields, |it| json!({"key": "metadata.name", "operator": it.operator, "values": it.values}));
        term
    };
    json!({"nodeSelectorTerms": each(terms, term)})
}

fn expressions(requirements: &[Requirement]) -> Value {
    let list = each(requirements, |it| json!({"key": it.key, "operator": it.operator, "values": it.values}));
    json!({"matchExpressions": list})
}

fn quantities(resources: &Resources) -> Value {
    resources.iter().map(|(name, amount)| (name.as_str(), Resources::quantity_text(name, amount))).collect()
}

fn metadata(name: &ObjectName) -> Value {
    json!({"namespace": name.namespace, "name": name.name})
}

fn each<T>(items: impl IntoIterator<Item = T>, write: impl Fn(T) -> Value) -> Value {
    items.into_iter().map(write).collect()
}
