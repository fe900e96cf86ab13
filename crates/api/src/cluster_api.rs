//! ClusterAPINodeClass.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, Conditions};

/// Which MachineDeployments serve as templates for nodes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "karpenter.cluster.x-k8s.io", version = "v1alpha1", kind = "ClusterAPINodeClass", status = "Status")]
#[kube(plural = "clusterapinodeclasses", shortname = "capinc", shortname = "capincs", category = "karpenter")]
#[kube(schema = "disabled")]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// Narrows the choice among those with the label node.cluster.x-k8s.io/karpenter-member. Without it, all are used.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<SelectorSchema>")]
    pub scalable_resource_selector: Option<LabelSelector>,
}

// The fields of a `LabelSelector`, with descriptions of our own.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct SelectorSchema {
    /// Tests of a MachineDeployment's labels. It must pass them all.
    match_expressions: Option<Vec<ExpressionSchema>>,
    /// Labels that a MachineDeployment must have, each with exactly this value.
    match_labels: Option<BTreeMap<String, String>>,
}

/// A test of one label.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct ExpressionSchema {
    /// Which label to test.
    key: String,
    /// How to test it: In, NotIn, Exists or DoesNotExist.
    operator: String,
    /// What In and NotIn compare the label with. Give none for the other two.
    values: Option<Vec<String>>,
}

/// What Tenon found in the management cluster.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// Pools launch from the class only while Ready is True.
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    #[schemars(with = "Vec<Condition>")]
    pub conditions: Conditions,
}
