//! Why an object cannot be used.

use tenon_model::ObjectName;

/// Names the object, the field and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind} {}{}{}: {field}: {problem}", name.namespace, if name.namespace.is_empty() { "" } else { "/" }, name.name)]
pub struct ObjectError {
    pub kind: String,
    pub name: ObjectName,
    /// A path such as `spec.containers[0].resources.requests.cpu`.
    pub field: String,
    /// What is wrong, and what to write instead.
    pub problem: String,
}

/// A fault whose path grows as it travels outwards, so that good objects never pay for building one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{field}: {problem}")]
pub(crate) struct FieldError {
    pub field: String,
    pub problem: String,
}

impl FieldError {
    pub fn new(field: impl Into<String>, problem: impl ToString) -> Self {
        Self { field: field.into(), problem: problem.to_string() }
    }

    pub fn not_one_of(field: &str, value: &str, choices: &str) -> Self {
        Self::new(field, format!("{value:?} is not allowed; write {choices}"))
    }

    pub fn under(mut self, parent: &str) -> Self {
        let dot = if self.field.is_empty() { "" } else { "." };
        self.field = format!("{parent}{dot}{}", self.field);
        self
    }

    pub fn of(self, kind: &str, name: &ObjectName) -> ObjectError {
        ObjectError { kind: kind.to_owned(), name: name.clone(), field: self.field, problem: self.problem }
    }
}

pub(crate) trait Within {
    /// Puts an error's path under `parent`.
    fn within(self, parent: &str) -> Self;
}

impl<T> Within for Result<T, FieldError> {
    fn within(self, parent: &str) -> Self {
        self.map_err(|error| error.under(parent))
    }
}

/// Converts each item of the list at `field`.
pub(crate) fn each<'a, T, U>(
    field: &str,
    items: &'a [T],
    mut convert: impl FnMut(&'a T) -> Result<U, FieldError>,
) -> Result<Vec<U>, FieldError> {
    let mut converted = Vec::with_capacity(items.len());
    for (index, item) in items.iter().enumerate() {
        converted.push(convert(item).map_err(|error| error.under(&format!("{field}[{index}]")))?);
    }
    Ok(converted)
}
