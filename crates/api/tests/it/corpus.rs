//! Every field of every sample, changed in every way.

use serde_json::{Value, json};

use crate::samples;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Write {
    Create,
    /// Over the stored sample.
    Update,
    Status,
}

pub struct Case {
    pub write: Write,
    pub object: Value,
    /// A JSON pointer to the changed field, and its new value unless it was removed.
    pub change: (String, Option<Value>),
}

impl Case {
    pub fn new(write: Write, sample: &Value, pointer: &str, value: Option<Value>) -> Self {
        let mut object = sample.clone();
        let (parent, field) = pointer.rsplit_once('/').unwrap();
        match (object.pointer_mut(parent).unwrap(), value.clone()) {
            (Value::Array(items), Some(value)) => items[field.parse::<usize>().unwrap()] = value,
            (Value::Array(items), None) => drop(items.remove(field.parse().unwrap())),
            (fields, Some(value)) => fields[field.replace("~1", "/")] = value,
            (fields, None) => drop(fields.as_object_mut().unwrap().remove(&field.replace("~1", "/"))),
        }
        Self { write, object, change: (pointer.to_owned(), value) }
    }

    pub fn title(&self) -> String {
        let value = self.change.1.as_ref().map_or("removed".to_owned(), Value::to_string);
        format!("{:?} {} {}: {value:.120}", self.write, self.object["metadata"]["name"], self.change.0)
    }
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for sample in samples::all() {
        let mut spec = changes("/spec", &sample["spec"]);
        for (field, value) in [("replicas", json!(2)), ("weight", json!(2)), ("price", json!("2"))] {
            spec.push((format!("/spec/{field}"), Some(value)));
        }
        for (pointer, value) in spec {
            // Removing each field, changing it and changing nothing reach every rule that compares old and new.
            if value.as_ref().is_none_or(|value| *value == "x" || *value == 2 || *value == sample["spec"]) {
                cases.push(Case::new(Write::Update, &sample, &pointer, value.clone()));
            }
            cases.push(Case::new(Write::Create, &sample, &pointer, value));
        }
        let status = changes("/status", &sample["status"]);
        cases.extend(status.into_iter().map(|(pointer, value)| Case::new(Write::Status, &sample, &pointer, value)));
    }
    cases
}

fn changes(pointer: &str, value: &Value) -> Vec<(String, Option<Value>)> {
    let mut values = json!([null, "", "x", 0, -1, 1.5, true, [], {}, value]).as_array().unwrap().clone();
    values.extend(samples::edges(pointer.rsplit('/').next().unwrap()));
    let mut found = vec![(pointer.to_owned(), None)];
    match value {
        Value::Object(fields) => {
            found.push((format!("{pointer}/unknown"), Some(json!("1"))));
            for (name, field) in fields {
                found.extend(changes(&format!("{pointer}/{}", name.replace('/', "~1")), field));
            }
        }
        Value::Array(items) if !items.is_empty() => {
            values.push(json!([items[0], items[0]]));
            found.extend(changes(&format!("{pointer}/0"), &items[0]));
        }
        _ => {}
    }
    found.extend(values.into_iter().map(|value| (pointer.to_owned(), Some(value))));
    found
}
