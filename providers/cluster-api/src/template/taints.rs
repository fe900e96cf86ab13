//! The taints of a template's Nodes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tenon_api::is_valid_label;
use tenon_model::{Effect, Taint, Text, propagation::Propagation};
use tenon_propagate::{Role, from_annotation, from_field};

use super::{Problem, entries, hint, read};
use crate::{keys, object::Object};

/// The lasting taints, and the startup taints. The field wins over `tenon.sh/taints`, and the scale-from-zero
/// annotation, which knows no modes, over the value in either.
pub fn by_mode(deployment: &Value) -> Result<(Vec<Taint>, Vec<Taint>), Problem> {
    let template = &deployment["spec"]["template"];
    let (annotation, field) = (template.annotation(keys::TAINTS), template.pointer("/spec/taints"));
    let annotation = annotation.map(|text| from_annotation(text, Role::Worker)).transpose();
    let annotation = annotation.map_err(|it| format!("spec.template.metadata.annotations[{}]: {it}", keys::TAINTS))?;
    let field = field.map(|list| from_field(list, Role::Worker)).transpose();
    let field = field.map_err(|problem| format!("spec.template.spec.taints: {problem}"))?;
    let stated = annotation.into_iter().chain(field).flatten();
    let mut merged: BTreeMap<_, _> =
        stated.map(|it| ((it.taint.key, it.taint.effect), (it.taint.value, it.propagation))).collect();
    let hinted: Option<Vec<_>> = read(deployment, &hint("taints"), |list| entries(list).map(hinted).collect())?;
    for Taint { key, value, effect } in hinted.into_iter().flatten() {
        merged.entry((key, effect)).or_insert((Text::default(), Propagation::Always)).0 = value;
    }
    let (mut lasting, mut startup) = (Vec::new(), Vec::new());
    for ((key, effect), (value, mode)) in merged {
        if mode == Propagation::Always { &mut lasting } else { &mut startup }.push(Taint { key, value, effect });
    }
    Ok((lasting, startup))
}

fn hinted(entry: &str) -> Result<Taint, String> {
    let parsed = entry.rsplit_once(':').and_then(|(label, effect)| {
        let (key, value) = label.split_once('=').unwrap_or((label, ""));
        let effect = Effect::deserialize(Value::from(effect)).ok()?;
        is_valid_label(key, value).then(|| Taint { key: key.into(), value: value.into(), effect })
    });
    parsed.ok_or_else(|| format!("write taints as KEY=VALUE:EFFECT, such as gpu=true:NoSchedule, not {entry:?}"))
}
