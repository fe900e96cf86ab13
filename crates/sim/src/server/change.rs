//! One write that took effect.

use std::rc::Rc;

use serde_json::Value;
use tenon_engine::{ObjectRef, Version};

use super::Record;

pub struct Change {
    pub target: ObjectRef,
    pub version: Version,
    pub before: Option<Rc<Record>>,
    pub after: Option<Rc<Record>>,
}

impl Change {
    pub fn describe(&self) -> String {
        let Self { target, version, .. } = self;
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => format!("{target} changed: {}", difference(&before.json, &after.json)),
            (_, Some(after)) => format!("{target} created: {}", after.json),
            _ => format!("{target} removed at version {version}"),
        }
    }
}

/// As a merge patch.
fn difference(before: &Value, after: &Value) -> Value {
    let (Some(old), Some(new)) = (before.as_object(), after.as_object()) else { return after.clone() };
    let changed = old.keys().chain(new.keys()).filter(|key| before[key] != after[key]);
    changed.map(|key| (key.clone(), difference(&before[key], &after[key]))).collect()
}
