//! Reading Kubernetes objects that are held as JSON.

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tenon_model::Labels;

use crate::keys;

pub trait Object {
    /// Empty if there is no text at this JSON pointer.
    fn text(&self, pointer: &str) -> &str;
    fn label(&self, key: &str) -> Option<&str>;
    fn annotation(&self, key: &str) -> Option<&str>;
    /// For another object's `ownerReferences`.
    fn as_owner(&self) -> Value;

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn is_deleting(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }

    fn is_marked_paused(&self) -> bool {
        self.annotation(keys::PAUSED).is_some()
    }
}

impl Object for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    fn as_owner(&self) -> Value {
        json!({"apiVersion": self["apiVersion"], "kind": self["kind"], "name": self.name(), "uid": self["metadata"]["uid"]})
    }
}

pub fn text_map(map: &Value) -> Labels {
    Labels::deserialize(map).unwrap_or_default()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The API group of a reference: v1beta2 has `apiGroup` where v1beta1 has `apiVersion`.
pub fn group_of(reference: &Value) -> &str {
    reference["apiGroup"].as_str().unwrap_or_else(|| reference.text("/apiVersion").split('/').next().unwrap_or(""))
}

/// Machines record these, so the method must never change.
pub fn digest(mut content: Value) -> String {
    content.sort_all_objects();
    Sha256::digest(content.to_string()).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
