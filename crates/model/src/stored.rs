//! Storing model values as JSON without changing them: floats stay exact, and what `Arc`s share stays shared.
//!
//! Within [`write`] and [`read`], an `Arc` is stored as an index into a table that holds each allocation once. serde
//! passes no state to a field, so that table is in a thread-local variable. Elsewhere, an `Arc` is stored in place.

use std::{any::Any, cell::RefCell, collections::BTreeMap, sync::Arc};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeOwned},
    ser,
};
use serde_json::value::{RawValue, to_raw_value};

pub type Json = Box<RawValue>;

#[derive(Default)]
struct Table {
    values: Vec<Json>,
    /// While writing.
    index_by_address: BTreeMap<usize, usize>,
    /// While reading.
    parsed_by_index: BTreeMap<usize, Arc<dyn Any + Send + Sync>>,
}

thread_local! {
    static TABLE: RefCell<Option<Table>> = const { RefCell::new(None) };
}

/// `None` outside [`write`] and [`read`].
fn with_table<R>(work: impl FnOnce(&mut Table) -> R) -> Option<R> {
    TABLE.with_borrow_mut(|table| table.as_mut().map(work))
}

/// The JSON of a value, and the table of shared values that it refers to.
pub fn write(value: &impl Serialize) -> serde_json::Result<(Json, Vec<Json>)> {
    TABLE.set(Some(Table::default()));
    let json = to_raw_value(value);
    let table = TABLE.take().unwrap_or_default();
    Ok((json?, table.values))
}

/// The reverse of [`write`].
pub fn read<T: DeserializeOwned>(json: &RawValue, shared: Vec<Json>) -> serde_json::Result<T> {
    TABLE.set(Some(Table { values: shared, ..Table::default() }));
    let value = serde_json::from_str(json.get());
    TABLE.set(None);
    value
}

struct Shared<T>(Arc<T>);

impl<T: Serialize> Serialize for Shared<T> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let address = Arc::as_ptr(&self.0).addr();
        match with_table(|table| table.index_by_address.get(&address).copied()) {
            None => T::serialize(&self.0, output),
            Some(Some(index)) => index.serialize(output),
            Some(None) => {
                // The value may hold shared values of its own, so the table cannot be borrowed meanwhile.
                let json = to_raw_value(&*self.0).map_err(ser::Error::custom)?;
                let index = with_table(|table| {
                    table.index_by_address.insert(address, table.values.len());
                    table.values.push(json);
                    table.values.len() - 1
                });
                index.serialize(output)
            }
        }
    }
}

impl<'de, T: DeserializeOwned + Send + Sync + 'static> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        if TABLE.with_borrow(Option::is_none) {
            return T::deserialize(input).map(|value| Self(Arc::new(value)));
        }
        let index = usize::deserialize(input)?;
        let fault = |problem: &dyn std::fmt::Display| de::Error::custom(format!("shared[{index}]: {problem}"));
        if let Some(parsed) = with_table(|table| table.parsed_by_index.get(&index).cloned()).flatten() {
            return parsed.downcast().map(Self).map_err(|_| fault(&"is used as two different types"));
        }
        let json =
            with_table(|table| table.values.get(index).cloned()).flatten().ok_or_else(|| fault(&"is missing"))?;
        let value = Arc::<T>::new(serde_json::from_str(json.get()).map_err(|error| fault(&error))?);
        with_table(|table| table.parsed_by_index.insert(index, value.clone()));
        Ok(Self(value))
    }
}

/// For an `Arc<T>`.
pub(crate) mod shared {
    use super::*;

    pub fn serialize<T: Serialize, S: Serializer>(value: &Arc<T>, output: S) -> Result<S::Ok, S::Error> {
        Shared(value.clone()).serialize(output)
    }

    pub fn deserialize<'de, T, D>(input: D) -> Result<Arc<T>, D::Error>
    where
        T: DeserializeOwned + Send + Sync + 'static,
        D: Deserializer<'de>,
    {
        Ok(Shared::deserialize(input)?.0)
    }
}

/// For an `Option<Arc<T>>`.
pub(crate) mod optional {
    use super::*;

    pub fn serialize<T: Serialize, S: Serializer>(value: &Option<Arc<T>>, output: S) -> Result<S::Ok, S::Error> {
        value.clone().map(Shared).serialize(output)
    }

    pub fn deserialize<'de, T, D>(input: D) -> Result<Option<Arc<T>>, D::Error>
    where
        T: DeserializeOwned + Send + Sync + 'static,
        D: Deserializer<'de>,
    {
        Ok(Option::<Shared<T>>::deserialize(input)?.map(|value| value.0))
    }
}

/// For a `Vec<Arc<T>>`.
pub(crate) mod list {
    use super::*;

    pub fn serialize<T: Serialize, S: Serializer>(values: &[Arc<T>], output: S) -> Result<S::Ok, S::Error> {
        output.collect_seq(values.iter().cloned().map(Shared))
    }

    pub fn deserialize<'de, T, D>(input: D) -> Result<Vec<Arc<T>>, D::Error>
    where
        T: DeserializeOwned + Send + Sync + 'static,
        D: Deserializer<'de>,
    {
        Ok(Vec::<Shared<T>>::deserialize(input)?.into_iter().map(|value| value.0).collect())
    }
}

/// For an `f64`. serde_json's own parser can be off in the last digit, which is enough to break a tie the other way.
pub(crate) mod float {
    use super::*;

    pub fn serialize<S: Serializer>(value: &f64, output: S) -> Result<S::Ok, S::Error> {
        // JSON has no number for infinity.
        if value.is_finite() { output.serialize_f64(*value) } else { output.collect_str(value) }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
        Json::deserialize(input)?.get().trim_matches('"').parse().map_err(de::Error::custom)
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
