//! NodeClaim.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Condition, Conditions, NodeSpec, ResourceList,
    schema::{self, rule},
};

/// The node that is asked for. It cannot change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "karpenter.sh", version = "v1", kind = "NodeClaim", status = "NodeClaimStatus", category = "karpenter")]
#[kube(schema = "disabled", derive = "PartialEq", derive = "Default")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("oldSelf == self", "a NodeClaim's spec cannot change; delete the NodeClaim and create another"),
]))]
pub struct NodeClaimSpec {
    #[serde(flatten)]
    pub node: NodeSpec,
    /// The least room that the node must have.
    #[serde(default, deserialize_with = "schema::null_as_default", skip_serializing_if = "ClaimResources::is_empty")]
    pub resources: ClaimResources,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClaimResources {
    /// The summed requests of the pods planned for the node, DaemonSet pods included.
    #[serde(default, deserialize_with = "schema::null_as_default", skip_serializing_if = "ResourceList::is_empty")]
    pub requests: ResourceList,
}

impl ClaimResources {
    fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }
}

/// What became of the claim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeClaimStatus {
    /// The Node, once it has registered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_name: Option<String>,
    /// The provider's identifier of the instance. The Node has the same in spec.providerID.
    #[serde(rename = "providerID", skip_serializing_if = "Option::is_none")]
    pub provider_id: Option<String>,
    /// The image that the instance runs.
    #[serde(rename = "imageID", skip_serializing_if = "Option::is_none")]
    pub image_id: Option<String>,
    /// The expected size of the node.
    #[serde(default, skip_serializing_if = "ResourceList::is_empty")]
    pub capacity: ResourceList,
    /// The part of the capacity that pods are expected to be able to use.
    #[serde(default, skip_serializing_if = "ResourceList::is_empty")]
    pub allocatable: ResourceList,
    /// When a pod last came to the node or left it. The pool's consolidateAfter counts from then.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub last_pod_event_time: Option<Timestamp>,
    /// The steps that the node has reached. It is Ready once it is Launched, Registered and Initialized.
    #[serde(default, deserialize_with = "schema::null_as_default", skip_serializing_if = "Conditions::is_empty")]
    #[schemars(transform = explanations_are_optional)]
    pub conditions: Conditions,
}

/// Karpenter's claims may hold conditions with no reason or message.
fn explanations_are_optional(conditions: &mut Schema) {
    if let Some(required) = conditions.pointer_mut("/items/required") {
        *required = json!(["lastTransitionTime", "status", "type"]);
    }
    if let Some(Value::Object(reason)) = conditions.pointer_mut("/items/properties/reason") {
        reason.remove("minLength");
    }
}

impl NodeClaim {
    /// The conditions that Ready is derived from.
    pub const READY_PARTS: &[&str] = &[Condition::LAUNCHED, Condition::REGISTERED, Condition::INITIALIZED];
}
