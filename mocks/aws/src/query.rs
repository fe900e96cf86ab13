//! Checks a request against its shape, and folds a form into a tree.
//!
//! A shape is written `{Name! List[{Key Value}] Flag:b Count:i Page:5..100 Price:f Mode=a|b}`, where `!` means required.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::{
    Tags,
    reply::{Refusal, Reply},
};

enum Shape<'a> {
    /// The suffix that gives its type.
    Scalar(&'a str),
    List(Box<Shape<'a>>),
    Structure(Vec<(&'a str, bool, Shape<'a>)>),
}

fn take_until<'a>(rest: &mut &'a str, ends: impl Fn(char) -> bool) -> &'a str {
    let (taken, left) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
    *rest = left;
    taken
}

fn skip(rest: &mut &str, mark: char) -> bool {
    rest.strip_prefix(mark).map(|left| *rest = left).is_some()
}

impl<'a> Shape<'a> {
    fn parse(rest: &mut &'a str) -> Self {
        if skip(rest, '[') {
            let element = Self::parse(rest);
            assert!(skip(rest, ']'), "a list is not closed at {rest}");
            return Self::List(element.into());
        }
        if !skip(rest, '{') {
            return Self::Scalar(take_until(rest, |mark| mark.is_whitespace() || "]}".contains(mark)));
        }
        let mut members = Vec::new();
        loop {
            *rest = rest.trim_start();
            if skip(rest, '}') {
                return Self::Structure(members);
            }
            let name = take_until(rest, |mark| !mark.is_alphanumeric());
            assert!(!name.is_empty(), "a name is missing at {rest}");
            members.push((name, skip(rest, '!'), Self::parse(rest)));
        }
    }

    /// Removes from `form` what this shape describes. Null if there is none of it.
    fn take(&self, path: &str, form: &mut BTreeMap<String, String>) -> Reply {
        let prefix = if path.is_empty() { String::new() } else { format!("{path}.") };
        let has_members = form.range(prefix.clone()..).next().is_some_and(|(key, _)| key.starts_with(&prefix));
        match self {
            Self::Scalar(kind) => form.remove(path).map_or(Ok(Value::Null), |text| scalar(kind, path, text)),
            _ if !has_members && !path.is_empty() => Ok(Value::Null),
            Self::List(element) => (1..)
                .map(|index| element.take(&format!("{prefix}{index}"), form))
                .take_while(|taken| !matches!(taken, Ok(Value::Null)))
                .collect(),
            Self::Structure(members) => {
                let mut fields = Map::new();
                for (name, required, shape) in members {
                    match shape.take(&format!("{prefix}{name}"), form)? {
                        Value::Null if *required => {
                            return Err(Refusal::malformed("MissingParameter", format!("{prefix}{name} is required")));
                        }
                        Value::Null => {}
                        value => drop(fields.insert((*name).into(), value)),
                    }
                }
                Ok(fields.into())
            }
        }
    }
}

fn scalar(kind: &str, path: &str, text: String) -> Reply {
    let range =
        kind.trim_start_matches(':').split_once("..").and_then(|(low, high)| low.parse().ok().zip(high.parse().ok()));
    let value = match (kind, range) {
        ("", _) => Some(text.as_str().into()),
        (":b", _) => text.parse::<bool>().ok().map(Value::from),
        (":i", _) => text.parse::<i32>().ok().map(Value::from),
        (":f", _) => text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from),
        (_, Some((low, high))) => {
            text.parse::<i32>().ok().filter(|number| (low..=high).contains(number)).map(Value::from)
        }
        (choices, None) => choices[1..].split('|').find(|choice| *choice == text).map(Value::from),
    };
    value.ok_or_else(|| Refusal::malformed("InvalidParameterValue", format!("{path} is {text:?}, and must be {kind}")))
}

pub fn fold(mut shape: &str, mut form: BTreeMap<String, String>) -> Reply {
    let tree = Shape::parse(&mut shape).take("", &mut form)?;
    match form.keys().next() {
        Some(key) => Err(Refusal::malformed("UnknownParameter", format!("the parameter {key} is not recognized"))),
        None => Ok(tree),
    }
}

/// The same check for a JSON body.
pub fn check(shape: &str, body: &Value) -> Reply {
    fn flatten(path: &str, value: &Value, form: &mut BTreeMap<String, String>) {
        let mut descend = |name: &str, value| flatten(format!("{path}.{name}").trim_start_matches('.'), value, form);
        match value {
            Value::Null => {}
            Value::Object(fields) => fields.iter().for_each(|(name, value)| descend(name, value)),
            Value::Array(all) => (1..).zip(all).for_each(|(index, value)| descend(&index.to_string(), value)),
            other => drop(form.insert(path.into(), other.as_str().map_or_else(|| other.to_string(), String::from))),
        }
    }
    let mut form = BTreeMap::new();
    flatten("", body, &mut form);
    fold(shape, form)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn texts(value: &Value) -> Vec<&str> {
    items(value).iter().map(text).collect()
}

/// Reads a list of `Key` and `Value`, within the limits that EC2 and IAM share.
pub fn tag_list(list: &Value) -> Reply<Tags> {
    let tags: Tags = items(list).iter().map(|tag| (text(&tag["Key"]).into(), text(&tag["Value"]).into())).collect();
    let is_valid = |(key, value): (&String, &String)| {
        (1..=128).contains(&key.chars().count()) && value.chars().count() <= 256 && !key.starts_with("aws:")
    };
    if tags.len() < items(list).len() {
        Err(Refusal::malformed("InvalidParameterValue", "a tag's key is repeated"))
    } else if tags.len() > 50 {
        Err(Refusal::new("TagLimitExceeded", "a resource may have 50 tags"))
    } else if !tags.iter().all(is_valid) {
        Err(Refusal::new("InvalidParameterValue", "a tag is too long, or its key is empty or reserved"))
    } else {
        Ok(tags)
    }
}
