//! The writes that bring a NodeClass into line with its resolution.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tenon_api::{Condition, ConditionStatus, Conditions};
use tenon_model::Text;
use tenon_provider::{NodeClassKind, Resolution};

use crate::step::as_reason;

fn finalizer(kind: NodeClassKind) -> Value {
    format!("{}/termination", kind.group).into()
}

fn finalizers(class: &Value) -> &[Value] {
    class["metadata"]["finalizers"].as_array().map_or(&[], Vec::as_slice)
}

/// `None` if the class lacks ours.
pub fn other_finalizers(class: &Value, kind: NodeClassKind) -> Option<Vec<&Value>> {
    let (all, ours) = (finalizers(class), finalizer(kind));
    all.contains(&ours).then(|| all.iter().filter(|other| **other != ours).collect())
}

/// Whether a JSON merge patch would change the value.
fn changes(patch: &Value, value: &Value) -> bool {
    match patch {
        Value::Object(fields) => fields.iter().any(|(name, field)| changes(field, &value[name])),
        _ => patch != value,
    }
}

pub fn metadata(class: &Value, answer: &Resolution, kind: NodeClassKind) -> Option<Value> {
    let mut annotations = answer.annotations.clone();
    annotations.extend(answer.hash.iter().flat_map(|hash| hash.annotations(kind)));
    let mut patch = json!({"metadata": {"annotations": annotations}});
    if !finalizers(class).contains(&finalizer(kind)) {
        patch["metadata"]["finalizers"] = [finalizers(class), &[finalizer(kind)]].concat().into();
    }
    changes(&patch, class).then_some(patch)
}

pub fn status(class: &Value, answer: &Resolution, now: Timestamp) -> Option<Value> {
    let condition = |type_: &str, failure: Option<&(Text, String)>| {
        let new = |status| Condition::new(type_, status, class["metadata"]["generation"].as_i64(), now);
        failure.map_or_else(
            || new(ConditionStatus::True),
            |(reason, message)| new(ConditionStatus::False).because(&as_reason(reason.clone(), "NotReady"), message),
        )
    };
    let parts = || answer.conditions.iter().filter(|part| part.name != Condition::READY);
    let old = Conditions::deserialize(&class["status"]["conditions"]).unwrap_or_default();
    let mut conditions = old.clone();
    conditions.0.retain(|known| known.type_ == Condition::READY || parts().any(|part| part.name == known.type_));
    for part in parts() {
        conditions.set(condition(&part.name, part.failure.as_ref()));
    }
    conditions.set(condition(Condition::READY, answer.conditions.iter().find_map(|part| part.failure.as_ref())));

    let mut status = if answer.status.is_object() { answer.status.clone() } else { json!({}) };
    let is_news = conditions != old || changes(&status, &class["status"]);
    status["conditions"] = json!(conditions);
    is_news.then(|| json!({"status": status}))
}
