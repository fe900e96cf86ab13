//! Checks a spec against the definition's schema. A file never met an API server, and a newer definition than ours
//! lets through fields that Tenon would otherwise ignore.

use std::{fmt::Display, sync::LazyLock};

use regex::bytes::{Regex, RegexBuilder};
use serde_json::{Map, Value};

use super::{local_dns, spec, sysctls};
use crate::settings::SubnetId;

/// Each pattern in the schema, and what to write instead.
static PATTERNS: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
    let compile = |pattern| RegexBuilder::new(pattern).unicode(false).build().expect("the pattern is a constant");
    [
        (compile(spec::SUBNET_PATTERN), SubnetId::FORM),
        (compile(spec::SIZE_PATTERN), "a whole number and a unit, such as 50Mi or 2Gi"),
        (compile(local_dns::DURATION_PATTERN), "whole hours, minutes or seconds, such as 1h30m"),
        (compile(local_dns::ZONE_PATTERN), "a domain name, or a dot for the root"),
        (compile(sysctls::PORTS_PATTERN), "the first and the last port, such as \"32768 60999\""),
    ]
});

pub fn faults(spec: &Value, schema: &Value) -> Vec<String> {
    let mut faults = Faults(Vec::new());
    faults.check("spec", spec, schema);
    faults.0
}

struct Faults(Vec<String>);

impl Faults {
    fn add(&mut self, path: &str, message: impl Display) {
        self.0.push(format!("{path}: {message}"));
    }

    fn check(&mut self, path: &str, value: &Value, schema: &Value) {
        match (schema["type"].as_str().unwrap_or_default(), value) {
            ("object", Value::Object(fields)) => self.object(path, fields, schema),
            ("array", Value::Array(items)) => match schema["maxItems"].as_u64() {
                Some(most) if items.len() as u64 > most => self.add(path, format!("keep at most {most} entries")),
                _ => (0..).zip(items).for_each(|(at, it)| self.check(&format!("{path}[{at}]"), it, &schema["items"])),
            },
            ("string", Value::String(text)) => self.text(path, text, schema),
            ("integer", Value::Number(number)) if number.is_i64() => {
                let (number, bound) = (value.as_f64().unwrap_or_default(), |name| schema[name].as_f64());
                match (bound("minimum"), bound("maximum")) {
                    (Some(min), Some(max)) if !(min..=max).contains(&number) => {
                        self.add(path, format!("{value} is out of range; write a number from {min} to {max}"));
                    }
                    (Some(min), None) if number < min => self.add(path, format!("write {min} or more")),
                    _ => {}
                }
            }
            ("boolean", Value::Bool(_)) => {}
            ("object", _) => self.add(path, "write a map of fields"),
            ("array", _) => self.add(path, "write a list"),
            ("string", _) => self.add(path, "write text, in quotes"),
            ("integer", _) => self.add(path, "write a whole number, without quotes"),
            _ => self.add(path, "write true or false, without quotes"),
        }
    }

    fn object(&mut self, path: &str, fields: &Map<String, Value>, schema: &Value) {
        for (name, value) in fields {
            let path = format!("{path}.{name}");
            match schema["properties"].get(name).or(schema.get("additionalProperties")) {
                Some(schema) => self.check(&path, value, schema),
                None if is_windows(name) => self.add(&path, "Windows is not supported; remove it"),
                None => {
                    let mut known = schema["properties"].as_object().into_iter().flat_map(Map::keys);
                    let fix = known.find(|known| known.eq_ignore_ascii_case(name)).map(|it| format!("write {it}"));
                    self.add(&path, format!("Tenon has no such field; {}", fix.as_deref().unwrap_or("remove it")));
                }
            }
        }
        for name in texts(&schema["required"]).into_iter().filter(|name| !fields.contains_key(*name)) {
            self.add(&format!("{path}.{name}"), "missing; add it");
        }
    }

    fn text(&mut self, path: &str, text: &str, schema: &Value) {
        let choices = texts(&schema["enum"]);
        let pattern = PATTERNS.iter().find(|(pattern, _)| schema["pattern"] == pattern.as_str());
        if !choices.is_empty() && !choices.contains(&text) {
            let fault =
                if is_windows(text) { "Windows is not supported".into() } else { format!("{text:?} is unknown") };
            self.add(path, format!("{fault}; write one of {}", choices.join(", ")));
        } else if let Some(most) = schema["maxLength"].as_u64().filter(|most| text.chars().count() as u64 > *most) {
            self.add(path, format!("keep it to {most} characters"));
        } else if let Some((_, advice)) = pattern.filter(|(pattern, _)| !pattern.is_match(text.as_bytes())) {
            self.add(path, format!("{text:?} is not valid; write {advice}"));
        }
    }
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

fn is_windows(text: &str) -> bool {
    text.to_ascii_lowercase().contains("windows")
}
