//! What the Describe actions share: lists of IDs, filters and pages.

use serde_json::{Value, json};

use super::stop_if_dry;
use crate::{
    query::{items, text, texts},
    reply::{Refusal, Reply, page},
};

pub struct Listing {
    /// The reply's field.
    pub set: &'static str,
    /// A parameter that lists IDs or names, the field that it selects by, and the error for an unknown one, if any.
    pub keys: &'static [(&'static str, &'static str, &'static str)],
    /// Each filter's name and its field. A `/` descends, through arrays too.
    pub filters: &'static [(&'static str, &'static str)],
}

impl Listing {
    pub fn reply(&self, request: &Value, all: impl Iterator<Item = Value>, page_size: usize) -> Reply {
        stop_if_dry(request)?;
        let mut found: Vec<_> = all.collect();
        for (parameter, field, not_found) in self.keys.iter().filter(|key| request[key.0].is_array()) {
            if *parameter == "InstanceId" && !request["MaxResults"].is_null() {
                return Err(Refusal::malformed("InvalidParameterCombination", "InstanceId excludes MaxResults"));
            }
            let wanted = texts(&request[parameter]);
            let exists = |key: &&str| found.iter().any(|item| item[field] == *key);
            let unknown: Vec<_> = wanted.iter().copied().filter(|key| !exists(key)).collect();
            if !unknown.is_empty() && !not_found.is_empty() {
                return Err(Refusal::new(not_found, format!("The ID '{}' does not exist", unknown.join(", "))));
            }
            found.retain(|item| wanted.contains(&text(&item[field])));
        }
        let filters = items(&request["Filter"]);
        if filters.iter().map(|filter| items(&filter["Value"]).len()).sum::<usize>() > 200 {
            return Err(Refusal::malformed("FilterLimitExceeded", "the filters may have 200 values in all"));
        }
        for filter in filters {
            self.keep_matching(&mut found, text(&filter["Name"]), &texts(&filter["Value"]))?;
        }
        let (items, next) = page(found, &request["NextToken"], &request["MaxResults"], page_size)?;
        Ok(json!({self.set: items, "nextToken": next}))
    }

    fn keep_matching(&self, found: &mut Vec<Value>, name: &str, patterns: &[&str]) -> Reply<()> {
        let passes = |value: &Value| {
            let value = value.as_str().map_or_else(|| value.to_string(), String::from);
            patterns.iter().any(|pattern| matches(pattern.as_bytes(), value.as_bytes()))
        };
        if let Some(key) = name.strip_prefix("tag:") {
            found.retain(|item| items(&item["tagSet"]).iter().any(|tag| tag["key"] == key && passes(&tag["value"])));
            return Ok(());
        }
        let known = self.filters.iter().chain(&[("tag-key", "tagSet/key")]).find(|(known, _)| *known == name);
        let (_, path) = known
            .ok_or_else(|| Refusal::malformed("InvalidParameterValue", format!("The filter '{name}' is invalid")))?;
        found.retain(|item| path.split('/').fold(vec![item], descend).into_iter().any(passes));
        Ok(())
    }
}

fn descend<'a>(values: Vec<&'a Value>, field: &str) -> Vec<&'a Value> {
    let spread = |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values.into_iter().filter_map(|value| value.get(field)).flat_map(spread).filter(|value| !value.is_null()).collect()
}

/// `*` is any text, `?` is one character or none, and `\` makes the next one literal.
fn matches(pattern: &[u8], value: &[u8]) -> bool {
    match pattern {
        [] => value.is_empty(),
        [b'*', rest @ ..] => (0..=value.len()).any(|skipped| matches(rest, &value[skipped..])),
        [b'?', rest @ ..] => (0..=value.len().min(1)).any(|skipped| matches(rest, &value[skipped..])),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => {
            value.first() == Some(literal) && matches(rest, &value[1..])
        }
    }
}
