//! What an API server would refuse, and the inventory would let through.

use std::collections::BTreeMap;

use serde_json::Value;
use tenon_inventory::{Kind, Object, object::Amounts};
use tenon_model::{ObjectName, Quantity};

use crate::{
    error::Fault,
    kinds::{self, Meaning},
    spelling,
};

pub fn name(name: &ObjectName, object: &Value) -> Result<(), Fault> {
    /// Kubernetes' own limit. Each replica repeats the name, so a longer one would multiply.
    const LONGEST: usize = 253;
    match &object["metadata"]["name"] {
        Value::Number(_) | Value::Bool(_) => Err(Fault::at("metadata.name", "must be text; put it in quotes")),
        _ if name.name.is_empty() => Err(Fault::at("metadata.name", "is missing; give the object a name")),
        _ if name.name.len().max(name.namespace.len()) > LONGEST => {
            Err(Fault::at("metadata", format!("a name has at most {LONGEST} characters; shorten it")))
        }
        _ => Ok(()),
    }
}

pub fn spelling(meaning: Meaning, object: &Value) -> Result<(), Fault> {
    if meaning.workload.is_some() || matches!(meaning.kind, Some(Kind::Pod | Kind::PodTemplate | Kind::DaemonSet)) {
        return spelling::check_workload(object);
    }
    let schema = object["kind"].as_str().and_then(kinds::schema);
    schema.map_or(Ok(()), |schema| spelling::check_custom(object, schema))
}

/// The schemas of providers' NodeClasses, each made when its kind is first met.
pub struct ClassSchemas {
    make: Box<MakeSchema>,
    made: BTreeMap<String, Option<Value>>,
}

type MakeSchema = dyn Fn(&str) -> Option<Value>;

impl ClassSchemas {
    pub fn new(make: impl Fn(&str) -> Option<Value> + 'static) -> Self {
        Self { make: Box::new(make), made: BTreeMap::new() }
    }

    pub fn check(&mut self, class: &Value) -> Result<(), Fault> {
        let kind = class["kind"].as_str().unwrap_or_default();
        let schema = self.made.entry(kind.to_owned()).or_insert_with(|| (self.make)(kind));
        schema.as_ref().map_or(Ok(()), |schema| spelling::check_custom(class, schema))
    }
}

/// The amounts that an object puts into pods. A bad one would otherwise be blamed on those pods.
pub fn pod_defaults(object: &Object) -> Result<(), Fault> {
    match object {
        Object::RuntimeClass(class) => amounts("overhead.podFixed", &class.overhead.pod_fixed),
        Object::LimitRange(range) => range.spec.limits.iter().enumerate().try_for_each(|(index, item)| {
            [
                ("defaultRequest", &item.default_request),
                ("default", &item.default),
                ("max", &item.max),
                ("min", &item.min),
            ]
            .into_iter()
            .try_for_each(|(field, listed)| amounts(&format!("spec.limits[{index}].{field}"), listed))
        }),
        _ => Ok(()),
    }
}

fn amounts(field: &str, amounts: &Amounts) -> Result<(), Fault> {
    amounts.iter().try_for_each(|(name, amount)| match amount.0.parse::<Quantity>() {
        Ok(quantity) if quantity.is_negative() => Err(Fault::at(&format!("{field}[{name}]"), "must be zero or more")),
        Ok(_) => Ok(()),
        Err(error) => Err(Fault::at(&format!("{field}[{name}]"), error)),
    })
}
