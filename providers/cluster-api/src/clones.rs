//! A Machine's own infrastructure and bootstrap objects, made from their templates.

use serde_json::{Value, json};
use tenon_model::{Effect, Taint};

use crate::{
    in_place::Metadata,
    keys,
    object::{Object, group_of, items, text_map},
};

/// The kubelet's flag. If the config sets it, kubeadm's own list is ignored.
const FLAG: &str = "register-with-taints";

pub fn kind(template: &Value) -> &str {
    template.text("/kind").strip_suffix("Template").unwrap_or(template.text("/kind"))
}

pub fn is_kubeadm(template: &Value) -> bool {
    kind(template) == "KubeadmConfig"
}

/// Owned by the Machine from the start: so it is collected with it after any crash, and `clusterctl move` finds it.
pub fn manifest(template: &Value, deployment: &Value, machine: &Value, startup_taints: &[Taint]) -> Value {
    let content = &template["spec"]["template"];
    let (mut labels, mut annotations) =
        (text_map(&content["metadata"]["labels"]), text_map(&content["metadata"]["annotations"]));
    let inherited = Metadata::of(deployment);
    labels.extend(inherited.labels);
    labels.insert(keys::CLUSTER_NAME.into(), machine.text("/spec/clusterName").into());
    annotations.extend(inherited.annotations);
    annotations.insert("cluster.x-k8s.io/cloned-from-name".into(), template.name().into());
    let group_kind = format!("{}.{}", template.text("/kind"), group_of(template));
    annotations.insert("cluster.x-k8s.io/cloned-from-groupkind".into(), group_kind.into());
    let mut owner = machine.as_owner();
    owner["controller"] = true.into();
    let mut spec = if content["spec"].is_object() { content["spec"].clone() } else { json!({}) };
    if is_kubeadm(template) {
        register_with(child(child(&mut spec, "joinConfiguration"), "nodeRegistration"), startup_taints);
    }
    json!({
        "apiVersion": template["apiVersion"],
        "kind": kind(template),
        "metadata": {"name": machine.name(), "labels": labels, "annotations": annotations, "ownerReferences": [owner]},
        "spec": spec,
    })
}

fn child<'a>(parent: &'a mut Value, field: &str) -> &'a mut Value {
    if !parent[field].is_object() {
        parent[field] = json!({});
    }
    &mut parent[field]
}

/// Whatever is here comes back each time that the Node registers, so taints that can change in place stay out.
fn register_with(registration: &mut Value, startup_taints: &[Taint]) {
    let unregistered =
        Taint { key: tenon_api::keys::UNREGISTERED_TAINT.into(), value: "".into(), effect: Effect::NoExecute };
    let added = || startup_taints.iter().chain([&unregistered]);
    let mut listed = items(&registration["taints"]).to_vec();
    for Taint { key, value, effect } in added() {
        let mut taint = json!({"key": key, "effect": effect});
        listed.retain(|known| known["key"] != taint["key"] || known["effect"] != taint["effect"]);
        if !value.is_empty() {
            taint["value"] = value.as_str().into();
        }
        listed.push(taint);
    }
    registration["taints"] = listed.into();
    let flag = match registration.get_mut("kubeletExtraArgs") {
        Some(Value::Array(flags)) => {
            flags.iter_mut().rfind(|flag| flag["name"] == FLAG).and_then(|it| it.get_mut("value"))
        }
        Some(flags) => flags.get_mut(FLAG),
        None => None,
    };
    if let Some(Value::String(flag)) = flag {
        let identity = |entry: &str| {
            (entry.split(['=', ':']).next().map(str::to_owned), entry.rsplit(':').next().map(str::to_owned))
        };
        let mut entries: Vec<_> = flag.split(',').filter(|entry| !entry.is_empty()).map(str::to_owned).collect();
        for taint in added().map(Taint::to_string) {
            entries.retain(|entry| identity(entry) != identity(&taint));
            entries.push(taint);
        }
        *flag = entries.join(",");
    }
}
