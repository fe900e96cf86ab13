//! The core, run on JSON objects and a virtual clock.

mod autoscaler;
mod levels;
mod lists;
mod nodes;
mod pacing;
mod yielding;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tenon_model::ObjectName;

use crate::{
    Budget,
    hierarchy::Hierarchy,
    keys,
    node::Node,
    object::{Kind, Object},
    round::{Fleet, Round},
};

const TEMPLATE_FIELD: &str = "/spec/template/spec/taints";
const TEMPLATE_ANNOTATION: &str = "/spec/template/metadata/annotations/tenon.sh~1taints";
const OWN_ANNOTATION: &str = "/metadata/annotations/tenon.sh~1taints";
const NONE: [&str; 0] = [];

/// Reads `key=value:Effect`.
fn taint(text: &str) -> Value {
    let (rest, effect) = text.split_once(':').unwrap();
    match rest.split_once('=') {
        Some((key, value)) => json!({"key": key, "value": value, "effect": effect}),
        None => json!({"key": rest, "effect": effect}),
    }
}

/// A leading `?` makes a taint `OnInitialization`.
fn field(taints: &[&str]) -> Value {
    let entry = |text: &&str| {
        let mut entry = taint(text.trim_start_matches('?'));
        entry["propagation"] = json!(if text.starts_with('?') { "OnInitialization" } else { "Always" });
        entry
    };
    taints.iter().map(entry).collect()
}

fn annotation(taints: &[&str]) -> Value {
    field(taints).to_string().into()
}

/// Sets a JSON pointer, and makes the objects on the way.
fn put(object: &mut Value, pointer: &str, value: Value) {
    let place = pointer.split('/').skip(1).fold(object, |object, name| match name.parse::<usize>() {
        Ok(index) => &mut object[index],
        Err(_) => &mut object[name.replace("~1", "/")],
    });
    *place = value;
}

fn merge(object: &mut Value, patch: &Value) {
    match patch.as_object() {
        Some(fields) => fields.iter().for_each(|(name, value)| merge(&mut object[name], value)),
        None => *object = patch.clone(),
    }
}

fn control_plane_kind() -> Kind {
    Kind::ControlPlane { group: "controlplane.cluster.x-k8s.io".into(), kind: "KubeadmControlPlane".into() }
}

/// One Cluster with a topology. The Nodes `head`, `worker` and `member` have Machines of the same names; `bare` has none.
struct World {
    objects: BTreeMap<String, (Kind, Value)>,
    nodes: BTreeMap<String, Value>,
    unlisted: Option<Kind>,
    fleet: Fleet,
    budget: Budget,
    now: Timestamp,
}

impl World {
    fn new() -> Self {
        let mut world = Self {
            objects: BTreeMap::new(),
            nodes: BTreeMap::new(),
            unlisted: None,
            fleet: Fleet::default(),
            budget: Budget::Percent(100),
            now: "2026-01-01T00:00:00Z".parse().unwrap(),
        };
        let workers = |entry: Value| json!({"machineDeployments": [entry], "machinePools": [entry]});
        world.add(Kind::ClusterClass, "class", json!({"spec": {"workers": workers(json!({"class": "small"}))}}));
        let topology =
            json!({"classRef": {"name": "class"}, "workers": workers(json!({"class": "small", "name": "a"}))});
        let reference =
            json!({"apiGroup": "controlplane.cluster.x-k8s.io", "kind": "KubeadmControlPlane", "name": "plane"});
        world.add(Kind::Cluster, "cluster", json!({"spec": {"topology": topology, "controlPlaneRef": reference}}));
        world.add(control_plane_kind(), "plane", json!({}));
        world.add(
            Kind::MachineDeployment,
            "deployment",
            json!({"metadata": {"labels": {keys::TOPOLOGY_DEPLOYMENT: "a"}}}),
        );
        world.add(Kind::MachineSet, "set", owned_by(keys::GROUP, "MachineDeployment", "deployment"));
        let spec = json!({"providerIDList": ["lab://member", "lab://bare"]});
        world.add(Kind::MachinePool, "pool", json!({"metadata": {"labels": {keys::TOPOLOGY_POOL: "a"}}, "spec": spec}));
        world.add_machine("head", owned_by("controlplane.cluster.x-k8s.io", "KubeadmControlPlane", "plane"));
        world.add_machine("member", owned_by(keys::GROUP, "MachinePool", "pool"));
        world.add_worker("worker");
        world.register("bare", &[]);
        world
    }

    fn add(&mut self, kind: Kind, name: &str, mut object: Value) {
        let metadata = json!({"namespace": "default", "name": name, "resourceVersion": "1"});
        merge(&mut object, &json!({"metadata": metadata, "spec": {"clusterName": "cluster"}}));
        self.objects.insert(name.into(), (kind, object));
    }

    fn add_machine(&mut self, name: &str, mut machine: Value) {
        machine["spec"]["providerID"] = json!(format!("lab://{name}"));
        self.add(Kind::Machine, name, machine);
        self.register(name, &[]);
    }

    fn add_worker(&mut self, name: &str) {
        self.add_machine(name, owned_by(keys::GROUP, "MachineSet", "set"));
    }

    fn register(&mut self, name: &str, taints: &[&str]) {
        let metadata = json!({"name": name, "uid": name, "resourceVersion": "1", "creationTimestamp": self.now});
        self.nodes.insert(name.into(), json!({"metadata": metadata, "spec": {"providerID": format!("lab://{name}")}}));
        self.set_taints(name, taints);
    }

    fn set(&mut self, object: &str, pointer: &str, value: Value) {
        put(&mut self.objects.get_mut(object).unwrap().1, pointer, value);
    }

    fn set_taints(&mut self, node: &str, taints: &[&str]) {
        self.nodes.get_mut(node).unwrap()["spec"]["taints"] = taints.iter().copied().map(taint).collect();
    }

    fn annotate(&mut self, node: &str, key: &str, value: &str) {
        self.nodes.get_mut(node).unwrap()["metadata"]["annotations"][key] = value.into();
    }

    fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    fn hierarchy(&self) -> Hierarchy {
        let mut hierarchy = Hierarchy::default();
        for kind in Kind::CORE.into_iter().chain([control_plane_kind()]) {
            let objects = self.objects.values().filter(|(own, _)| *own == kind);
            hierarchy.replace(&kind, objects.map(|(_, object)| Object::read(&kind, object)).collect());
        }
        self.unlisted.iter().for_each(|kind| hierarchy.distrust(kind));
        hierarchy
    }

    fn round(&mut self) -> Round {
        let hierarchy = self.hierarchy();
        self.fleet.replace(self.nodes.values().map(|node| Node::read(node).unwrap()));
        self.fleet.round(&hierarchy, &ObjectName::new("default", "cluster"), self.budget, self.now)
    }

    /// Carries out one round, and checks that it left nothing to write.
    fn settle(&mut self) -> Round {
        let round = self.round();
        for write in &round.writes {
            assert_eq!(write.patch["metadata"]["resourceVersion"], "1");
            merge(self.nodes.get_mut(write.node.as_str()).unwrap(), &write.patch);
        }
        assert_eq!(Vec::from_iter(self.round().writes.iter().map(|write| write.patch.to_string())), NONE);
        round
    }

    /// Once settled.
    fn taints(&mut self, node: &str) -> Vec<String> {
        self.settle();
        let mut taints: Vec<_> =
            self.fleet.nodes[node].taints.iter().map(|taint| taint.to_model().to_string()).collect();
        taints.sort();
        taints
    }

    fn annotation(&self, node: &str, key: &str) -> Option<&str> {
        self.nodes[node]["metadata"]["annotations"][key].as_str()
    }

    fn source(&self, node: &str, taint: &str) -> Value {
        serde_json::from_str::<Value>(self.annotation(node, keys::SOURCES).unwrap()).unwrap()[taint].take()
    }
}

fn owned_by(group: &str, kind: &str, name: &str) -> Value {
    json!({"metadata": {"ownerReferences": [{"apiVersion": format!("{group}/v1beta2"), "kind": kind, "name": name}]}})
}
