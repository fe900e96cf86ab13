//! Cluster API's CRDs: small ones of our own, or the real ones.

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::{Value, json};
use tenon_lab::Lab;

pub const CORE: &str = "cluster.x-k8s.io";
pub const BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io";
pub const CONTROL_PLANE: &str = "controlplane.cluster.x-k8s.io";
pub const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";

pub const KINDS: [&str; 9] = [
    "Cluster",
    "ClusterClass",
    "KubeadmControlPlane",
    "MachineDeployment",
    "MachineSet",
    "Machine",
    "MachinePool",
    "KubeadmConfig",
    "KubeadmConfigTemplate",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crds {
    /// They keep any field.
    Small,
    /// From ../shared.
    Real,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1Beta1,
    V1Beta2,
}

impl Version {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::V1Beta1 => "v1beta1",
            Self::V1Beta2 => "v1beta2",
        }
    }

    /// The `apiVersion` of a kind.
    pub fn of(self, kind: &str) -> String {
        format!("{}/{}", group(kind), self.as_str())
    }
}

/// A kind that Cluster API does not ship is a provider's.
pub fn group(kind: &str) -> &'static str {
    match kind {
        _ if kind.contains("ControlPlane") => CONTROL_PLANE,
        _ if kind.starts_with("KubeadmConfig") => BOOTSTRAP,
        _ if KINDS.contains(&kind) => CORE,
        _ => INFRASTRUCTURE,
    }
}

impl Crds {
    /// Only `version` is served, since no webhook converts between versions.
    pub async fn install(self, lab: &Lab, version: Version) -> Result<()> {
        let install = async |kind| match self {
            Self::Small => lab.apply(&small(kind, version)).await,
            Self::Real => lab.apply(&real(kind, version)?).await,
        };
        try_join_all(KINDS.map(install)).await.map(drop)
    }
}

/// Also for a provider's kinds.
pub fn small(kind: &str, version: Version) -> Value {
    let (group, plural) = (group(kind), plural(kind));
    let served = json!({
        "name": version.as_str(), "served": true, "storage": true, "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "labels": contract(version)},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [served]},
    })
}

fn real(kind: &str, version: Version) -> Result<Value> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/crds/cluster-api");
    let path = format!("{folder}/{}_{}.yaml", group(kind), plural(kind));
    let mut crd: Value = serde_saphyr::from_str(&std::fs::read_to_string(&path).context(path)?)?;
    let versions = crd["spec"]["versions"].as_array_mut().context("a CRD without versions")?;
    versions.retain(|served| served["name"] == version.as_str());
    versions[0]["storage"] = true.into();
    crd["metadata"]["labels"] = contract(version);
    Ok(crd)
}

fn contract(version: Version) -> Value {
    json!({format!("{CORE}/{}", version.as_str()): version.as_str()})
}

pub fn plural(kind: &str) -> String {
    format!("{}{}", kind.to_lowercase(), if kind.ends_with('s') { "es" } else { "s" })
}
