//! The provider's CRDs, and objects that use them, complete enough for Cluster API's webhooks.

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};
use tenon_lab::Lab;

use crate::cluster_api::{
    crds::{Version, small},
    fixtures::{Builder, KUBERNETES_VERSION},
};

pub const CLUSTER: &str = "lab";

pub fn builder() -> Builder {
    Builder::new(CLUSTER, Version::V1Beta2)
}

/// A cluster and its hosted control plane are the lab itself, so their status is a default of the schema.
pub async fn install_crds(lab: &Lab) -> Result<()> {
    let initialized = json!({"controlPlaneInitialized": true});
    let statuses = [
        ("LabCluster", json!({"initialization": {"provisioned": true}})),
        (
            "LabControlPlane",
            json!({"initialization": initialized, "externalManagedControlPlane": true, "version": KUBERNETES_VERSION}),
        ),
        ("LabMachine", json!({})),
        ("LabMachinePool", json!({})),
    ];
    let crds =
        statuses.into_iter().flat_map(|(kind, status)| [crd(kind, status), crd(&format!("{kind}Template"), json!({}))]);
    try_join_all(crds.map(async |crd| lab.apply(&crd).await)).await.map(drop)
}

/// Without the subresource, so that one write sets the spec and the status.
fn crd(kind: &str, status: Value) -> Value {
    let mut crd = small(kind, Version::V1Beta2);
    let served = &mut crd["spec"]["versions"][0];
    served["subresources"] = json!({});
    served["schema"]["openAPIV3Schema"]["properties"] =
        json!({"status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "default": status}});
    crd
}

/// Of every machine.
pub fn capacity() -> Value {
    json!({"cpu": "4", "memory": "16Gi", "pods": "110"})
}

/// Of one of the provider's kinds.
pub fn template(kind: &str, name: &str) -> Value {
    let mut template = builder().object(kind, name, json!({"template": {"spec": {"image": "first"}}}));
    if kind == "LabMachineTemplate" {
        template["status"] = json!({"capacity": capacity()});
    }
    template
}

/// What the MachineDeployment of this name refers to.
pub fn machine_templates(name: &str) -> [Value; 2] {
    [template("LabMachineTemplate", name), builder().kubeadm_config_template(name)]
}

/// From `key=value:Effect:Propagation` or `key:Effect:Propagation`.
fn machine_taints(taints: &[&str]) -> Value {
    let parse = |taint: &&str| {
        let [pair, effect, propagation] = taint.split(':').collect::<Vec<_>>()[..] else { panic!("bad taint {taint}") };
        match pair.split_once('=') {
            Some((key, value)) => json!({"key": key, "value": value, "effect": effect, "propagation": propagation}),
            None => json!({"key": pair, "effect": effect, "propagation": propagation}),
        }
    };
    taints.iter().map(parse).collect()
}

/// Where a list of taints is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Field,
    Annotation,
}

impl Form {
    /// `holder` is an entry of a class or a topology, or a template. An empty list is left out, as the field demands.
    pub fn write(self, holder: &mut Value, taints: &[&str]) {
        let list = machine_taints(taints);
        match self {
            _ if taints.is_empty() => {}
            Self::Annotation => holder["metadata"]["annotations"]["tenon.sh/taints"] = list.to_string().into(),
            Self::Field if holder["spec"].is_object() => holder["spec"]["taints"] = list,
            Self::Field => holder["taints"] = list,
        }
    }
}
