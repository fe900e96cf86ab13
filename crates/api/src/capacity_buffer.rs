//! CapacityBuffer. Its counts are read as 64 bits, because an API server stores more than their format allows.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Conditions, ResourceList,
    schema::{self, field_default, rule},
};

field_default!(strategy: String = "buffer.x-k8s.io/active-capacity".into());

/// The shape of one unit of spare room, and how many units to keep.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "autoscaling.x-k8s.io", version = "v1beta1", kind = "CapacityBuffer", status = "CapacityBufferStatus")]
#[kube(namespaced, plural = "capacitybuffers", shortname = "cb", category = "autoscaling")]
#[kube(schema = "disabled", derive = "PartialEq", derive = "Default")]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("has(self.podTemplateRef) ? !has(self.scalableRef) : true", "keep only one of podTemplateRef and scalableRef"),
    rule(
        "has(self.podTemplateRef) ? has(self.limits) || has(self.replicas) : true",
        "a PodTemplate gives no size; add replicas or limits",
    ),
]))]
pub struct CapacityBufferSpec {
    /// Copied to the status. Every value is treated alike: nodes are kept running.
    #[serde(default = "strategy::default", deserialize_with = "strategy::deserialize")]
    pub provisioning_strategy: String,
    /// A PodTemplate in this namespace, whose pod is one unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template_ref: Option<PodTemplateRef>,
    /// A workload in this namespace, whose pod is one unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scalable_ref: Option<ScalableRef>,
    /// A number of units. Beside a percentage, the larger counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0))]
    pub replicas: Option<i64>,
    /// Units for each hundred replicas of the workload, rounded up.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0))]
    pub percentage: Option<i64>,
    /// Caps on the units' summed requests. Without another size, the buffer fills them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<ResourceList>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PodTemplateRef {
    /// The PodTemplate's name.
    #[schemars(length(min = 1))]
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScalableRef {
    /// Either apps or empty, which means the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_group: Option<String>,
    /// Deployment, StatefulSet or ReplicaSet.
    #[schemars(length(min = 1))]
    pub kind: String,
    /// The workload's name.
    #[schemars(length(min = 1))]
    pub name: String,
}

/// What the controller made of the buffer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CapacityBufferStatus {
    /// How many units the spec comes to.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    pub replicas: Option<i64>,
    /// The PodTemplate in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template_ref: Option<PodTemplateRef>,
    /// That PodTemplate's generation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template_generation: Option<i64>,
    /// As in the spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provisioning_strategy: Option<String>,
    /// ReadyForProvisioning says that the units are known, and Provisioning that all of them have room.
    #[serde(default, deserialize_with = "schema::null_as_default", skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
}
