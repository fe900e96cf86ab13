//! Reads one list of taints, by the rules of Cluster API's schema and webhooks.

use serde::Deserialize;
use serde_json::Value;
use tenon_api::is_label_key;
use tenon_model::{
    Effect, Taint,
    propagation::{Propagation, Wanted},
};

use crate::keys;

const MAX_TAINTS: usize = 64;
const MAX_NAME: usize = 63;
const MAX_PREFIX: usize = 253;
const CONTROL_PLANE_KEY: &str = "node-role.kubernetes.io/control-plane";
const RESERVED_KEYS: [&str; 4] = [
    keys::REGISTRATION_TAINT,
    keys::UPSTREAM_REGISTRATION_TAINT,
    "node.cluster.x-k8s.io/outdated-revision",
    "node-role.kubernetes.io/master",
];
const RESERVED_PREFIXES: [&str; 2] = ["node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"];
const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";
const FORM: &str = r#"write a JSON list such as [{"key":"gpu","effect":"NoSchedule","propagation":"Always"}]"#;

/// Whose Nodes a list is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    ControlPlane,
    Worker,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    key: String,
    value: Option<String>,
    effect: Effect,
    propagation: Propagation,
}

pub fn is_same(one: &Taint, other: &Taint) -> bool {
    one.key == other.key && one.effect == other.effect
}

/// A taint's identity, as the tracking annotations write it.
pub fn identity(taint: &Taint) -> String {
    format!("{}:{:?}", taint.key, taint.effect)
}

pub fn from_annotation(text: &str, role: Role) -> Result<Vec<Wanted>, String> {
    from_field(&serde_json::from_str(text).map_err(|error| format!("is not JSON ({error}); {FORM}"))?, role)
}

pub fn from_field(list: &Value, role: Role) -> Result<Vec<Wanted>, String> {
    let entries = list.as_array().ok_or_else(|| format!("is not a list; {FORM}"))?;
    match entries.len() {
        0 => return Err("is empty; add a taint, or remove the list".into()),
        count if count > MAX_TAINTS => return Err(format!("has {count} taints; keep it to {MAX_TAINTS}")),
        _ => {}
    }
    let mut taints: Vec<Wanted> = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let wanted = read_entry(entry, role).map_err(|problem| format!("entry {index}: {problem}"))?;
        if taints.iter().any(|earlier| is_same(&earlier.taint, &wanted.taint)) {
            return Err(format!("entry {index}: {} is a duplicate; keep one of them", identity(&wanted.taint)));
        }
        taints.push(wanted);
    }
    Ok(taints)
}

fn read_entry(entry: &Value, role: Role) -> Result<Wanted, String> {
    // Serde would also take a list of the four values.
    if !entry.is_object() {
        return Err(format!("is not an object; {FORM}"));
    }
    let Entry { key, value, effect, propagation } =
        Entry::deserialize(entry).map_err(|error| format!("{error}; {FORM}"))?;
    check_key(&key, role)?;
    if let Some(value) = value.as_ref().filter(|value| value.contains('/') || !is_name(value)) {
        return Err(format!(
            "leave the value out, or write 1 to {MAX_NAME} letters and digits with -, _ or . between them, not {value:?}"
        ));
    }
    Ok(Wanted { taint: Taint { key: key.into(), value: value.unwrap_or_default().into(), effect }, propagation })
}

fn is_name(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').unwrap_or(("", text));
    prefix.len() <= MAX_PREFIX && name.len() <= MAX_NAME && is_label_key(text)
}

fn check_key(key: &str, role: Role) -> Result<(), String> {
    let has_reserved_prefix = key != OUT_OF_SERVICE && RESERVED_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
    if !is_name(key) {
        Err(format!(
            "write the key as 1 to {MAX_NAME} letters and digits with -, _ or . between them, \
             after an optional prefix such as example.com/, not {key:?}"
        ))
    } else if has_reserved_prefix || RESERVED_KEYS.contains(&key) {
        Err(format!("the key {key} is reserved; use one of your own"))
    } else if key == CONTROL_PLANE_KEY && role == Role::Worker {
        Err(format!("the key {key} is only for control planes; use one of your own"))
    } else {
        Ok(())
    }
}
