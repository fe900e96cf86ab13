//! What one level of the hierarchy says: a `taints` field, an annotation, both or neither.

use serde_json::Value;
use sha2::{Digest, Sha256};
use tenon_model::{Text, propagation::Wanted};

use crate::{
    keys,
    list::{self, Role},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Level {
    pub field: Option<List>,
    pub annotation: Option<List>,
    /// The worker class that an entry of a Cluster's topology names.
    pub class: Text,
}

#[derive(Clone, Debug, PartialEq)]
pub struct List {
    /// Where it stands in its object.
    pub path: String,
    pub taints: Result<Vec<Wanted>, String>,
    /// The same for a list and its copies.
    pub fingerprint: Text,
    /// One of Cluster API's controllers wrote it.
    pub is_copy: bool,
}

/// Where a level stands in its object. Of each set of paths, the first that exists is read.
pub struct Place<'a> {
    /// The level's own path, with a final dot, or empty for the whole object.
    pub prefix: &'a str,
    pub fields: &'a [&'a str],
    pub metadata: &'a [&'a str],
    pub role: Role,
}

pub fn at<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(value, |value, name| &value[name])
}

pub fn text(value: &Value) -> Text {
    value.as_str().unwrap_or_default().into()
}

pub fn given(value: &Value) -> Option<Text> {
    Some(text(value)).filter(|text| !text.is_empty())
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Whether one of Cluster API's controllers owns the field with these names.
pub fn is_written_by_upstream<'a>(object: &Value, names: impl Iterator<Item = &'a str> + Clone) -> bool {
    items(&object["metadata"]["managedFields"])
        .filter(|entry| entry["manager"].as_str().is_some_and(|manager| manager.starts_with("capi-")))
        .any(|entry| names.clone().fold(&entry["fieldsV1"], |set, name| &set[format!("f:{name}")]).is_object())
}

impl Level {
    pub fn read(value: &Value, place: &Place) -> Self {
        let field = place.fields.iter().find_map(|path| {
            let list = Some(at(value, path)).filter(|list| !list.is_null())?;
            // Server-side apply may reorder the entries.
            let mut entries: Vec<_> = items(list).map(|entry| canonical(entry).to_string()).collect();
            entries.sort();
            Some(List {
                path: format!("{}{path}", place.prefix),
                taints: list::from_field(list, place.role),
                fingerprint: fingerprint(&entries.concat()),
                is_copy: is_written_by_upstream(value, path.split('.')),
            })
        });
        let annotation = place.metadata.iter().find_map(|path| {
            let list = at(value, path)["annotations"][keys::TAINTS].as_str()?;
            Some(List {
                path: format!("{}{path}.annotations[{}]", place.prefix, keys::TAINTS),
                taints: list::from_annotation(list, place.role),
                fingerprint: fingerprint(list),
                is_copy: is_written_by_upstream(value, path.split('.').chain(["annotations", keys::TAINTS])),
            })
        });
        Self { field, annotation, class: text(&value["class"]) }
    }

    pub fn lists(&self) -> impl Iterator<Item = &List> {
        self.field.iter().chain(&self.annotation)
    }
}

fn canonical(entry: &Value) -> Value {
    ["key", "value", "effect", "propagation"].iter().map(|name| entry[name].clone()).collect()
}

fn fingerprint(text: &str) -> Text {
    Sha256::digest(text).iter().take(6).map(|byte| format!("{byte:02x}")).collect::<String>().into()
}
