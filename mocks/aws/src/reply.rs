//! Refusals, pages, and XML.

use quick_xml::escape::escape;
use serde_json::Value;

#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub code: String,
    pub message: String,
    /// No correct client sends this request, whatever the account holds.
    pub malformed: bool,
}

pub type Reply<T = Value> = Result<T, Refusal>;

impl Refusal {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { status: 400, code: code.into(), message: message.into(), malformed: false }
    }

    pub fn malformed(code: &str, message: impl Into<String>) -> Self {
        Self { malformed: true, ..Self::new(code, message) }
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }
}

/// The items from `token` on, and the token for the rest. A token has characters that need escaping, as real ones do.
pub fn page(items: Vec<Value>, token: &Value, asked: &Value, most: usize) -> Reply<(Vec<Value>, Option<String>)> {
    let start = match token.as_str() {
        None => Some(0),
        Some(token) => token.strip_prefix("a+b/").and_then(|rest| rest.strip_suffix("==")?.parse().ok()),
    };
    let start: usize = start.ok_or_else(|| Refusal::malformed("InvalidNextToken", format!("{token} is no token")))?;
    let size = asked.as_u64().map_or(most, |asked| most.min(asked as usize));
    let next = (start + size < items.len()).then(|| format!("a+b/{}==", start + size));
    Ok((items.into_iter().skip(start).take(size).collect(), next))
}

/// Leaves out nulls, and wraps each element of an array in `item`.
pub fn xml(value: &Value, item: &str) -> String {
    let element = |name: &str, value| format!("<{name}>{}</{name}>", xml(value, item));
    match value {
        Value::Null => String::new(),
        Value::String(text) => escape(text.as_str()).into(),
        Value::Array(items) => items.iter().map(|value| element(item, value)).collect(),
        Value::Object(fields) => {
            fields.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| element(name, value)).collect()
        }
        other => other.to_string(),
    }
}

/// As AWS writes a time.
pub fn time(at: jiff::Timestamp) -> String {
    format!("{at:.3}")
}
