//! Writes objects as an earlier controller left them.

use anyhow::Result;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tenon_lab::Lab;

use crate::run::name;

pub async fn store(lab: &Lab, object: Value, status: Value) -> Result<Value> {
    let stored = lab.apply(&object).await?;
    let [version, kind] = ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
    let patch = Patch::Merge(json!({"status": status}));
    lab.api(version, kind).await?.patch_status(name(&object), &PatchParams::default(), &patch).await?;
    Ok(stored)
}

pub fn met(conditions: &[&str]) -> Value {
    let since = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
    let met = |type_| {
        json!({
            "type": type_, "status": "True", "reason": type_, "message": "",
            "lastTransitionTime": since, "observedGeneration": 1,
        })
    };
    conditions.iter().map(met).collect()
}
