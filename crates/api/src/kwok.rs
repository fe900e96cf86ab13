//! KWOKNodeClass.

use jiff::Timestamp;
use kube::{CustomResource, Resource, core::ObjectMeta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, ConditionStatus, Conditions, Duration, schema, syntax};

/// Settings for simulated nodes. Unlike a derived resource, it can be read without a `spec`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Resource)]
#[resource(inherit = Definition)]
#[serde(default, into = "Definition")]
pub struct KWOKNodeClass {
    pub metadata: ObjectMeta,
    #[serde(deserialize_with = "schema::null_as_default")]
    pub spec: KWOKNodeClassSpec,
    #[serde(deserialize_with = "schema::null_as_default")]
    pub status: KWOKNodeClassStatus,
}

impl From<KWOKNodeClass> for Definition {
    fn from(KWOKNodeClass { metadata, spec, status }: KWOKNodeClass) -> Self {
        Self { metadata, spec, status: Some(status) }
    }
}

/// How the simulated nodes behave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "karpenter.kwok.sh", version = "v1alpha1", kind = "KWOKNodeClass", status = "KWOKNodeClassStatus")]
#[kube(plural = "kwoknodeclasses", shortname = "kwoknc", shortname = "kwokncs", category = "karpenter")]
#[kube(schema = "disabled", root = "Definition")]
#[serde(rename_all = "camelCase")]
pub struct KWOKNodeClassSpec {
    /// How long after its launch a Node appears. Without it, at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(syntax::DURATION.pattern))]
    pub node_registration_delay: Option<Duration>,
}

/// Ready from the start, as there is nothing to look up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("default" = KWOKNodeClassStatus::default()))]
pub struct KWOKNodeClassStatus {
    /// Pools launch from the class only while Ready is True.
    #[serde(default, deserialize_with = "schema::null_as_default", skip_serializing_if = "Conditions::is_empty")]
    #[schemars(with = "Vec<Condition>")]
    pub conditions: Conditions,
}

impl Default for KWOKNodeClassStatus {
    fn default() -> Self {
        // 2024-01-01T01:01:01Z, as in Karpenter's definition.
        let since = Timestamp::constant(1_704_070_861, 0);
        Self { conditions: Conditions(vec![Condition::new(Condition::READY, ConditionStatus::True, None, since)]) }
    }
}
