//! The writes that bring a NodeClass into line with its resolution.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_api::{Condition, ConditionStatus};
use tenon_inventory::NodeClassRecord;
use tenon_model::Text;
use tenon_provider::{NodeClassKind, Resolution};

use crate::objects::valid_reason;

fn finalizer(kind: NodeClassKind) -> Text {
    format!("{}/termination", kind.group).into()
}

/// `None` if the class lacks ours.
pub fn other_finalizers(class: &NodeClassRecord, kind: NodeClassKind) -> Option<Vec<&Text>> {
    let ours = finalizer(kind);
    let all = &class.metadata.finalizers;
    all.contains(&ours).then(|| all.iter().filter(|other| **other != ours).collect())
}

pub fn metadata(class: &NodeClassRecord, answer: &Resolution, kind: NodeClassKind) -> Option<Value> {
    let mut annotations = answer.annotations.clone();
    annotations.extend(answer.hash.iter().flat_map(|hash| hash.annotations(kind)));
    let has_annotations = annotations.iter().all(|(key, value)| class.metadata.annotations.get(key) == Some(value));
    let mut patch = json!({"metadata": {"annotations": annotations}});
    if !class.metadata.finalizers.contains(&finalizer(kind)) {
        patch["metadata"]["finalizers"] = json!([&class.metadata.finalizers[..], &[finalizer(kind)]].concat());
    } else if has_annotations {
        return None;
    }
    Some(patch)
}

pub fn status(class: &NodeClassRecord, answer: &Resolution, now: Timestamp) -> Option<Value> {
    let condition = |type_: &str, failure: Option<&(Text, String)>| {
        let new = |status| Condition::new(type_, status, class.metadata.generation, now);
        match failure {
            None => new(ConditionStatus::True),
            Some((reason, message)) => {
                new(ConditionStatus::False).because(&valid_reason(reason.clone(), "NotReady"), message)
            }
        }
    };
    let parts = || answer.conditions.iter().filter(|part| part.name != Condition::READY);
    let mut conditions = class.conditions.clone();
    conditions.0.retain(|known| known.type_ == Condition::READY || parts().any(|part| part.name == known.type_));
    for part in parts() {
        conditions.set(condition(&part.name, part.failure.as_ref()));
    }
    conditions.set(condition(Condition::READY, answer.conditions.iter().find_map(|part| part.failure.as_ref())));
    let mut status = if answer.status.is_object() { answer.status.clone() } else { json!({}) };
    if conditions == class.conditions && !changes(&status, &class.status) {
        return None;
    }
    status["conditions"] = json!(conditions);
    Some(json!({"status": status}))
}

/// Whether a JSON merge patch would change the value.
fn changes(patch: &Value, value: &Value) -> bool {
    match patch {
        Value::Object(fields) => fields.iter().any(|(name, field)| changes(field, &value[name])),
        _ => patch != value,
    }
}
