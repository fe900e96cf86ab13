//! How a node differs from what its pool would launch.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{ObjectName, Requirement, Text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drift {
    pub reason: DriftReason,
    pub detail: DriftDetail,
    pub since: Timestamp,
}

/// The reason of a claim's `Drifted` condition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DriftReason {
    NodePoolDrifted,
    RequirementsDrifted,
    InstanceTypeNotFound,
    Expiring,
    DaemonSetDoesNotFit,
    /// One of the provider's own, such as `AMIDrift`.
    Provider(Text),
}

impl DriftReason {
    /// The reasons that Tenon finds without asking the provider.
    pub const BUILT_IN: [Self; 5] = [
        Self::NodePoolDrifted,
        Self::RequirementsDrifted,
        Self::InstanceTypeNotFound,
        Self::Expiring,
        Self::DaemonSetDoesNotFit,
    ];

    pub fn as_str(&self) -> &str {
        match self {
            Self::NodePoolDrifted => "NodePoolDrifted",
            Self::RequirementsDrifted => "RequirementsDrifted",
            Self::InstanceTypeNotFound => "InstanceTypeNotFound",
            Self::Expiring => "Expiring",
            Self::DaemonSetDoesNotFit => "DaemonSetDoesNotFit",
            Self::Provider(reason) => reason,
        }
    }
}

impl fmt::Display for DriftReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// What differs. Displayed, it is the message of the claim's `Drifted` condition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum DriftDetail {
    /// The template's hash differs, and there is no claim to compare its fields with.
    Template,
    /// The template's hash differs, although the claim has everything that the template has now.
    TemplateLostEntry,
    /// A field of `spec.template.spec`.
    Field {
        name: Text,
        new: Text,
        old: Text,
    },
    Label {
        key: Text,
        new: Text,
        old: Option<Text>,
    },
    Annotation {
        key: Text,
        new: Text,
        old: Option<Text>,
    },
    /// The node's label has this `value`, which the pool's requirement at `index` does not allow.
    Requirement {
        index: usize,
        requirement: Requirement,
        value: Option<Text>,
    },
    TypeGone {
        instance_type: Text,
    },
    OfferingGone {
        instance_type: Text,
        capacity_type: Option<Text>,
        zone: Option<Text>,
    },
    NodeClass {
        kind: Text,
        name: Text,
        reason: Text,
    },
    NoRoomForDaemon {
        pod: ObjectName,
    },
    Expires {
        at: Timestamp,
    },
    /// The condition's present message, while the drift cannot be checked again.
    Recorded(Text),
}

impl fmt::Display for DriftDetail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |old: &Option<Text>| old.as_ref().map_or("unset".into(), |old| format!("{old:?}"));
        match self {
            Self::Template => write!(f, "spec.template has changed"),
            Self::TemplateLostEntry => {
                write!(f, "spec.template has changed, most likely by losing a label or an annotation")
            }
            Self::Field { name, new, old } => write!(f, "spec.template.spec.{name} is {new}, and was {old}"),
            Self::Label { key, new, old } => {
                write!(f, "spec.template.metadata.labels[{key}] is {new:?}, and was {}", quoted(old))
            }
            Self::Annotation { key, new, old } => {
                write!(f, "spec.template.metadata.annotations[{key}] is {new:?}, and was {}", quoted(old))
            }
            Self::Requirement { index, requirement, value } => {
                let has = value.as_deref().unwrap_or("no such label");
                write!(f, "spec.template.spec.requirements[{index}] needs {requirement}, and the node has {has}")
            }
            Self::TypeGone { instance_type } => write!(f, "the provider no longer lists {instance_type}"),
            Self::OfferingGone { instance_type, capacity_type, zone } => write!(
                f,
                "the provider no longer offers {instance_type} as {} in {}",
                capacity_type.as_deref().unwrap_or("anything"),
                zone.as_deref().unwrap_or("any zone")
            ),
            Self::NodeClass { kind, name, reason } => {
                write!(f, "the provider finds that it differs from {kind} {name}: {reason}")
            }
            Self::NoRoomForDaemon { pod } => write!(f, "it has no room for the DaemonSet pod {pod}"),
            Self::Expires { at } => write!(f, "it expires at {at:.0}"),
            Self::Recorded(message) => f.write_str(message),
        }
    }
}
