//! A NodeClass of any provider. Only its `spec` and the provider's part of its `status` stay JSON.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tenon_api::{Condition, ConditionStatus, Conditions};
use tenon_model::{Labels, Text};

use crate::object::wire::wire;

wire! {
    struct NodeClassMetadata {
        name: Text,
        uid: Text,
        resource_version: Text,
        generation: Option<i64>,
        deletion_timestamp: Option<Timestamp>,
        annotations: Labels,
        finalizers: Vec<Text>,
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeClassRecord {
    pub metadata: NodeClassMetadata,
    /// Without any that cannot be read.
    pub conditions: Conditions,
    pub spec: Value,
    pub status: Value,
}

impl NodeClassRecord {
    pub fn parse(class: &Value) -> Result<Self, serde_json::Error> {
        let metadata = Option::deserialize(&class["metadata"])?.unwrap_or_default();
        let conditions = class["status"]["conditions"].as_array().into_iter().flatten().filter_map(parse_condition);
        let conditions = Conditions(conditions.collect());
        Ok(Self { metadata, conditions, spec: class["spec"].clone(), status: class["status"].clone() })
    }

    pub fn name(&self) -> &Text {
        &self.metadata.name
    }

    pub fn is_deleting(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// The status is about an earlier spec. A deletion raises the generation too, but changes nothing.
    pub fn is_stale(&self) -> bool {
        let observed = self.conditions.get(Condition::READY).and_then(|ready| ready.observed_generation);
        let edits = self.metadata.generation.map(|generation| generation - i64::from(self.is_deleting()));
        observed.is_some() && observed < edits
    }

    pub fn is_ready(&self) -> bool {
        !self.is_stale() && self.conditions.get(Condition::READY).is_some_and(|it| it.status == ConditionStatus::True)
    }
}

/// A provider's CRD need not require the transition time.
fn parse_condition(condition: &Value) -> Option<Condition> {
    let mut fields = condition.as_object()?.clone();
    fields.entry("lastTransitionTime").or_insert(json!(Timestamp::UNIX_EPOCH));
    Condition::deserialize(fields).ok()
}
