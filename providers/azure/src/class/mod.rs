//! AKSNodeClass.

mod crd;
mod hash;
mod image;
mod local_dns;
mod rules;
mod schema;
mod spec;
mod status;
mod sysctls;
#[cfg(test)]
pub mod tests;

use serde_json::{Value, json};
use tenon_provider::{Error, NodeClass, NodeClassKind};

pub use self::{
    crd::{LABEL_KEYS, definition},
    image::{ImageVersion, ListedImage, keep_versions},
    local_dns::{LocalDns, ZoneOverride},
    spec::{ImageFamily, Kubelet, LinuxOsConfig, Spec, mebibytes},
    status::{LocalDnsState, NodeImage, Status},
};

pub const KIND: NodeClassKind =
    NodeClassKind { group: "karpenter.azure.com", version: "v1beta1", kind: "AKSNodeClass", plural: "aksnodeclasses" };

/// More would make a condition's message unreadable.
const MAX_FAULTS: usize = 10;

/// A valid AKSNodeClass, with its definition's defaults.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Class {
    pub spec: Spec,
    pub status: Status,
}

impl Class {
    pub fn parse(class: &NodeClass) -> Result<Self, Error> {
        let refuse = |faults: &[String]| {
            let shown = faults[..faults.len().min(MAX_FAULTS)].join(". ");
            Error::Invalid(format!("{} {}: {shown}", KIND.kind, class.name))
        };
        let mut spec = if class.spec.is_null() { json!({}) } else { class.spec.clone() };
        drop_nulls(&mut spec);
        let faults = schema::faults(&spec, crd::spec_schema());
        if !faults.is_empty() {
            return Err(refuse(&faults));
        }
        let spec: Spec = serde_path_to_error::deserialize(spec).map_err(|error| refuse(&[format!("spec.{error}")]))?;
        match rules::faults(&spec).as_slice() {
            [] => Ok(Self { spec, status: Status::read(class) }),
            faults => Err(refuse(faults)),
        }
    }
}

/// An API server reads a field that is `null` as absent.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
