//! Which object stands directly above another.

use serde_json::Value;
use tenon_model::Text;

use crate::{
    keys,
    level::{given, items, text},
    object::{Kind, Slot},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Parent {
    Object(Kind, Text),
    /// The one that the Cluster names.
    ControlPlane,
    Topology(Slot),
}

pub fn group_of(reference: &Value) -> Text {
    let from_version = || reference["apiVersion"].as_str()?.split_once('/').map(|(group, _)| group.into());
    given(&reference["apiGroup"]).or_else(from_version).unwrap_or_default()
}

/// Labels stand in for owner references, which a move or a restore sets only later.
pub fn parent(kind: &Kind, metadata: &Value) -> Option<Parent> {
    let owners = || items(&metadata["ownerReferences"]);
    let label = |key| given(&metadata["labels"][key]);
    let owner = |kind: Kind| {
        let owner = owners().find(|owner| owner["kind"] == kind.to_string() && group_of(owner) == keys::GROUP)?;
        Some(Parent::Object(kind, text(&owner["name"])))
    };
    let labelled = |kind, key| label(key).map(|name| Parent::Object(kind, name));
    let control_plane = || {
        let has_role = metadata["labels"][keys::CONTROL_PLANE].is_string();
        let is_control_plane = |owner: &Value| {
            group_of(owner).starts_with("controlplane.") || (has_role && group_of(owner) != keys::GROUP)
        };
        (owners().any(is_control_plane) || label(keys::CONTROL_PLANE_NAME).is_some()).then_some(Parent::ControlPlane)
    };
    match kind {
        Kind::ClusterClass | Kind::Cluster => None,
        Kind::ControlPlane { .. } => Some(Parent::Topology(Slot::ControlPlane)),
        Kind::MachineDeployment => label(keys::TOPOLOGY_DEPLOYMENT).map(Slot::Deployment).map(Parent::Topology),
        Kind::MachinePool => label(keys::TOPOLOGY_POOL).map(Slot::Pool).map(Parent::Topology),
        Kind::MachineSet => {
            owner(Kind::MachineDeployment).or_else(|| labelled(Kind::MachineDeployment, keys::DEPLOYMENT_NAME))
        }
        Kind::Machine => owner(Kind::MachineSet)
            .or_else(|| owner(Kind::MachinePool))
            .or_else(control_plane)
            .or_else(|| labelled(Kind::MachineSet, keys::SET_NAME))
            .or_else(|| labelled(Kind::MachinePool, keys::POOL_NAME)),
    }
}
