//! Treats a spec as an API server would, by the CRD itself, so that files and clusters cannot disagree.
//!
//! No message quotes a value, since one may be user data.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use serde_json::{Map, Value};

use super::{crd, rules};

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    crd::definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].take()
});

static PATTERNS: LazyLock<BTreeMap<&str, Regex>> = LazyLock::new(|| {
    let (mut patterns, mut schemas) = (BTreeMap::new(), vec![&*SCHEMA]);
    while let Some(schema) = schemas.pop() {
        patterns.extend(schema["pattern"].as_str().map(|it| (it, Regex::new(it).expect("the pattern is a constant"))));
        schemas.extend(schema["properties"].as_object().into_iter().flat_map(Map::values).chain(schema.get("items")));
    }
    patterns
});

/// The spec without its nulls, or what is first wrong with it.
pub fn admit(spec: &Value) -> Result<Value, String> {
    let mut spec = if spec.is_null() { Map::new().into() } else { spec.clone() };
    check(&mut spec, &SCHEMA, "spec")?;
    Ok(spec)
}

fn check(value: &mut Value, schema: &Value, path: &str) -> Result<(), String> {
    let fail = |fix: &str| Err(format!("{path}: {fix}"));
    match (schema["type"].as_str(), &mut *value) {
        (None, _) | (Some("boolean"), Value::Bool(_)) | (Some("string"), Value::String(_)) => {}
        (Some("integer"), Value::Number(number)) if number.is_i64() => {}
        (Some("object"), Value::Object(fields)) => check_fields(fields, schema, path)?,
        (Some("array"), Value::Array(items)) => {
            for (index, item) in items.iter_mut().enumerate() {
                check(item, &schema["items"], &format!("{path}[{index}]"))?;
            }
        }
        (Some("boolean"), _) => return fail("write true or false"),
        (Some("string"), _) => return fail("write text, in quotes if it looks like anything else"),
        (Some("integer"), _) => return fail("write a whole number"),
        (Some("array"), _) => return fail("write a list"),
        (Some(_), _) => return fail("write a map"),
    }
    if let Some(fix) = beyond_bounds(value, schema) {
        return fail(&fix);
    }
    if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.contains(value)) {
        return fail(&format!("write one of {}", Value::from(choices.as_slice())));
    }
    if let Some((pattern, text)) = schema["pattern"].as_str().zip(value.as_str())
        && !PATTERNS[pattern].is_match(text)
    {
        let description = schema["description"].as_str().unwrap_or_default();
        return fail(&format!("it is malformed. {description} It must match {pattern}"));
    }
    let validations = schema["x-kubernetes-validations"].as_array().into_iter().flatten();
    validations
        .filter_map(|it| rules::find(it["rule"].as_str()?))
        .find(|rule| !(rule.holds)(value))
        .map_or(Ok(()), |rule| fail(rule.fix))
}

fn check_fields(fields: &mut Map<String, Value>, schema: &Value, path: &str) -> Result<(), String> {
    fields.retain(|_, value| !value.is_null());
    for (name, value) in fields.iter_mut() {
        let path = format!("{path}.{}", name.escape_debug());
        let Some(own) = schema["properties"].get(name).or(schema.get("additionalProperties")) else {
            let known: Vec<_> = schema["properties"].as_object().into_iter().flat_map(Map::keys).cloned().collect();
            return Err(format!("{path}: unknown field; remove it, or write one of {}", known.join(", ")));
        };
        check(value, own, &path)?;
    }
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    required
        .find(|name| !fields.contains_key(*name))
        .map_or(Ok(()), |name| Err(format!("{path}.{name}: missing; add it")))
}

fn beyond_bounds(value: &Value, schema: &Value) -> Option<String> {
    let (size, least, most, unit) = match value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum", ""),
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength", " characters"),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " items"),
        Value::Object(fields) => (fields.len() as f64, "minProperties", "maxProperties", " entries"),
        _ => return None,
    };
    let below =
        schema[least].as_f64().filter(|least| size < *least).map(|least| format!("write {least} or more{unit}"));
    below
        .or_else(|| schema[most].as_f64().filter(|most| size > *most).map(|most| format!("write at most {most}{unit}")))
}
