//! Cuts an object of either API version down to what decides taints.

use std::{collections::BTreeMap, fmt};

use serde_json::Value;
use tenon_model::{ObjectName, Text};

use crate::{
    autoscaler::Hint,
    keys,
    level::{Level, List, Place, at, given, items, text},
    list::Role,
    parent::{Parent, group_of, parent},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    ClusterClass,
    Cluster,
    ControlPlane { group: Text, kind: Text },
    MachineDeployment,
    MachineSet,
    MachinePool,
    Machine,
}

impl Kind {
    pub const CORE: [Self; 6] = [
        Self::ClusterClass,
        Self::Cluster,
        Self::MachineDeployment,
        Self::MachineSet,
        Self::MachinePool,
        Self::Machine,
    ];

    pub fn group(&self) -> &str {
        if let Self::ControlPlane { group, .. } = self { group } else { keys::GROUP }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::ControlPlane { kind, .. } = self { f.write_str(kind) } else { write!(f, "{self:?}") }
    }
}

/// Which of an object's levels is meant. A ClusterClass and a Cluster have several.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Own,
    ControlPlane,
    Deployment(Text),
    Pool(Text),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub kind: Kind,
    pub name: ObjectName,
    pub uid: Text,
    pub version: Text,
    /// Empty for a ClusterClass and a control plane, which a Cluster names instead.
    pub cluster: Text,
    pub is_paused: bool,
    pub levels: BTreeMap<Slot, Level>,
    pub parent: Option<Parent>,
    /// A Cluster's.
    pub class: Option<ObjectName>,
    /// A Cluster's.
    pub control_plane: Option<(Kind, Text)>,
    pub provider_ids: Vec<Text>,
    /// Only where no provider ID is known.
    pub node_names: Vec<Text>,
    pub hint: Hint,
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

impl Object {
    pub fn read(kind: &Kind, object: &Value) -> Self {
        let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
        let name = ObjectName::new(text(&metadata["namespace"]), text(&metadata["name"]));
        let provider_ids: Vec<_> =
            items(&spec["providerIDList"]).chain([&spec["providerID"]]).filter_map(given).collect();
        let node_refs = items(&status["nodeRefs"]).chain([&status["nodeRef"]]).filter(|_| provider_ids.is_empty());
        let is_cluster = *kind == Kind::Cluster;
        Self {
            kind: kind.clone(),
            uid: text(&metadata["uid"]),
            version: text(&metadata["resourceVersion"]),
            cluster: match kind {
                Kind::ClusterClass | Kind::ControlPlane { .. } => Text::default(),
                Kind::Cluster => name.name.clone(),
                _ => given(&spec["clusterName"]).unwrap_or_else(|| text(&metadata["labels"][keys::CLUSTER_NAME])),
            },
            // A MachineDeployment's `spec.paused` stops only its rollouts.
            is_paused: metadata["annotations"][keys::PAUSED].is_string() || (is_cluster && spec["paused"] == true),
            levels: levels(kind, object),
            parent: parent(kind, metadata),
            class: class(&spec["topology"], &name.namespace),
            control_plane: control_plane(&spec["controlPlaneRef"]),
            node_names: node_refs.filter_map(|node| given(&node["name"])).collect(),
            provider_ids,
            hint: Hint::read(object),
            name,
        }
    }

    /// What Cluster API's Machine controller goes by, be it a stale copy or not.
    pub fn machine_field(&self) -> Option<&List> {
        self.levels.get(&Slot::Own).filter(|_| self.kind == Kind::Machine)?.field.as_ref()
    }

    /// Each warning's reason and text. A copy gets none, since its original does.
    pub fn warnings(&self) -> Vec<(&'static str, String)> {
        let mut warnings = Vec::new();
        for (slot, level) in &self.levels {
            for list in level.lists().filter(|list| !list.is_copy) {
                if let Err(problem) = &list.taints {
                    warnings.push(("InvalidTaints", format!("{} {problem}. Its Nodes stay as they are", list.path)));
                }
            }
            let is_pool = matches!(slot, Slot::Pool(_)) || self.kind == Kind::MachinePool;
            if let Some(list) = level.field.as_ref().filter(|_| is_pool) {
                let harm = "Cluster API refuses this field on a MachinePool, so it cannot write the pool";
                let advice = format!("{}: {harm}; move the list to the annotation {}", list.path, keys::TAINTS);
                warnings.push(("MachinePoolTaintsField", advice));
            }
        }
        warnings
    }
}

fn class(topology: &Value, own_namespace: &Text) -> Option<ObjectName> {
    let either = |new, old| given(&topology["classRef"][new]).or_else(|| given(&topology[old]));
    let namespace = either("namespace", "classNamespace").unwrap_or_else(|| own_namespace.clone());
    Some(ObjectName::new(namespace, either("name", "class")?))
}

fn control_plane(reference: &Value) -> Option<(Kind, Text)> {
    let kind = Kind::ControlPlane { group: group_of(reference), kind: given(&reference["kind"])? };
    Some((kind, given(&reference["name"])?))
}

fn levels(kind: &Kind, object: &Value) -> BTreeMap<Slot, Level> {
    let own = |fields: &[&str], metadata, role| {
        Level::read(object, &Place { prefix: "", fields, metadata: &[metadata], role })
    };
    let level = match kind {
        Kind::ClusterClass => return topology_levels(object, "spec", "class"),
        Kind::Cluster => return topology_levels(object, "spec.topology", "name"),
        Kind::ControlPlane { .. } => {
            let fields = ["spec.machineTemplate.spec.taints", "spec.machineTemplate.taints"];
            let mut level = own(&fields, "spec.machineTemplate.metadata", Role::ControlPlane);
            // The topology controller also writes lists that come from the control plane's template.
            level.field.iter_mut().chain(&mut level.annotation).for_each(|list| list.is_copy = false);
            level
        }
        Kind::Machine if object["metadata"]["labels"][keys::CONTROL_PLANE].is_string() => {
            own(&["spec.taints"], "metadata", Role::ControlPlane)
        }
        Kind::Machine => own(&["spec.taints"], "metadata", Role::Worker),
        _ => own(&["spec.template.spec.taints"], "spec.template.metadata", Role::Worker),
    };
    [(Slot::Own, level)].into()
}

fn topology_levels(object: &Value, root: &str, name_field: &str) -> BTreeMap<Slot, Level> {
    // A worker class of v1beta1 has its metadata under `template`.
    let read = |value, prefix: String, role| {
        let metadata = &["metadata", "template.metadata"];
        Level::read(value, &Place { prefix: &prefix, fields: &["taints"], metadata, role })
    };
    let spec = at(object, root);
    let control_plane = read(&spec["controlPlane"], format!("{root}.controlPlane."), Role::ControlPlane);
    let mut levels = BTreeMap::from([(Slot::ControlPlane, control_plane)]);
    for (list, slot) in [("machineDeployments", Slot::Deployment as fn(_) -> _), ("machinePools", Slot::Pool)] {
        for (index, worker) in items(&spec["workers"][list]).enumerate() {
            let level = read(worker, format!("{root}.workers.{list}[{index}]."), Role::Worker);
            levels.insert(slot(text(&worker[name_field])), level);
        }
    }
    levels
}
