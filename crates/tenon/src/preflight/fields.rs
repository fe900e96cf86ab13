//! Fields that a cluster's CRDs have and Tenon's lack. Reading skips them, so they would lose their effect in silence.

use anyhow::{Context, Result};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams},
};
use serde_json::{Value, json};
use tenon_provider::Plugin;

use super::report::{Check, Report};

pub async fn check(client: &Client, plugin: &dyn Plugin, has_overlays: bool, report: &mut Report) -> Result<()> {
    let core =
        tenon_api::core_crds().into_iter().filter(|it| matches!(&*it.spec.names.kind, "NodePool" | "NodeOverlay"));
    for definition in core.map(|it| json!(it)).chain([plugin.node_class_definition()]) {
        let text = |pointer| definition.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let (kind, plural) = (text("/spec/names/kind"), text("/spec/names/plural"));
        let mut versions = definition["spec"]["versions"].as_array().into_iter().flatten();
        let Some(version) = versions.find(|version| version["storage"] == true) else { continue };
        let served = GroupVersionKind::gvk(text("/spec/group"), version["name"].as_str().unwrap_or_default(), kind);
        let api = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::from_gvk_with_plural(&served, plural));
        let objects = match api.list(&ListParams::default()).await {
            // Overlays are optional, and the other two have been listed already.
            Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => continue,
            list => list.with_context(|| format!("cannot list {plural}"))?,
        };
        let schema = &version["schema"]["openAPIV3Schema"]["properties"]["spec"];
        for object in objects {
            let subject = || Some(format!("{kind} {}", object.name_any()));
            if kind == "NodeOverlay" && !has_overlays {
                let message = "not applied; set FEATURE_GATES=NodeOverlay=true, if Karpenter has that";
                report.warn(Check::Objects, subject(), message);
                continue;
            }
            for field in unknown(&object.data["spec"], schema, "spec") {
                let message = format!("Tenon does not know {field}; remove it, or wait for a version that does");
                report.stop(Check::Objects, subject(), message);
            }
        }
    }
    Ok(())
}

fn unknown(value: &Value, schema: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Array(items) => {
            let within = |(index, item)| unknown(item, &schema["items"], &format!("{path}[{index}]"));
            items.iter().enumerate().flat_map(within).collect()
        }
        Value::Object(fields) if schema["properties"].is_object() => {
            let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true;
            let within = |(name, field): (&String, _)| match schema["properties"].get(name) {
                Some(inner) => unknown(field, inner, &format!("{path}.{name}")),
                None if is_open => Vec::new(),
                None => vec![format!("{path}.{name}")],
            };
            fields.iter().flat_map(within).collect()
        }
        _ => Vec::new(),
    }
}
