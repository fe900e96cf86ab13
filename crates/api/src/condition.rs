//! Status conditions.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{schema::MAX_KEY_LENGTH, syntax};

// Kubernetes' limits on a condition.
const MAX_REASON_LENGTH: usize = 1024;
const MAX_MESSAGE_LENGTH: usize = 32_768;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

/// One observation about the object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// What was observed, such as Ready.
    #[serde(rename = "type")]
    #[schemars(length(max = MAX_KEY_LENGTH), pattern(syntax::QUALIFIED_NAME.pattern))]
    pub type_: String,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// Why, as one word for programs.
    #[serde(default)]
    #[schemars(!default, length(min = 1, max = MAX_REASON_LENGTH), pattern("^([A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?)?$"))]
    pub reason: String,
    /// Why, in words for people. May be empty.
    #[serde(default)]
    #[schemars(!default, length(max = MAX_MESSAGE_LENGTH))]
    pub message: String,
    /// When the status last changed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub last_transition_time: Timestamp,
    /// The generation of the object that was observed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
}

impl Condition {
    pub const READY: &str = "Ready";
    pub const LAUNCHED: &str = "Launched";
    pub const REGISTERED: &str = "Registered";
    pub const INITIALIZED: &str = "Initialized";
    pub const CONSOLIDATABLE: &str = "Consolidatable";
    pub const DRIFTED: &str = "Drifted";
    pub const DISRUPTION_REASON: &str = "DisruptionReason";
    pub const DRAINED: &str = "Drained";
    pub const VOLUMES_DETACHED: &str = "VolumesDetached";
    pub const INSTANCE_TERMINATING: &str = "InstanceTerminating";
    pub const CONSISTENT_STATE_FOUND: &str = "ConsistentStateFound";
    pub const VALIDATION_SUCCEEDED: &str = "ValidationSucceeded";
    pub const NODE_CLASS_READY: &str = "NodeClassReady";
    pub const NODE_REGISTRATION_HEALTHY: &str = "NodeRegistrationHealthy";

    /// A condition whose reason is its own type, as is usual for a True one. Add another with [`Self::because`].
    pub fn new(type_: &str, status: ConditionStatus, generation: Option<i64>, now: Timestamp) -> Self {
        Self {
            type_: type_.to_owned(),
            status,
            reason: type_.to_owned(),
            message: String::new(),
            // Go's clients keep whole seconds only.
            last_transition_time: Timestamp::from_second(now.as_second()).unwrap_or(now),
            observed_generation: generation,
        }
    }

    /// Cuts the message to what an API server accepts.
    pub fn because(self, reason: &str, message: &str) -> Self {
        Self { reason: reason.to_owned(), message: message.chars().take(MAX_MESSAGE_LENGTH).collect(), ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, type_: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.type_ == type_)
    }

    pub fn is_true(&self, type_: &str) -> bool {
        self.get(type_).is_some_and(|condition| condition.status == ConditionStatus::True)
    }

    /// Keeps the transition time unless the status changes. Returns whether anything changed.
    pub fn set(&mut self, mut condition: Condition) -> bool {
        let Some(known) = self.0.iter_mut().find(|known| known.type_ == condition.type_) else {
            self.0.push(condition);
            return true;
        };
        if known.status == condition.status {
            condition.last_transition_time = known.last_transition_time;
        }
        std::mem::replace(known, condition) != *known
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, type_: &str) -> bool {
        let before = self.0.len();
        self.0.retain(|condition| condition.type_ != type_);
        self.0.len() < before
    }

    /// Sets Ready from its parts, adding those that are missing as Unknown. Returns whether anything changed.
    pub fn derive_ready(&mut self, parts: &[&str], generation: Option<i64>, now: Timestamp) -> bool {
        let mut changed = false;
        for part in parts {
            if self.get(part).is_none() {
                let unknown = Condition::new(part, ConditionStatus::Unknown, generation, now);
                changed |= self.set(unknown.because("AwaitingReconciliation", "not checked yet"));
            }
        }
        let lagging: Vec<_> = parts
            .iter()
            .filter_map(|part| self.get(part))
            .filter(|part| part.status != ConditionStatus::True || part.observed_generation != generation)
            .collect();
        let (status, reason) = match lagging.iter().any(|part| part.status == ConditionStatus::False) {
            true => (ConditionStatus::False, "UnhealthyDependents"),
            false if lagging.is_empty() => (ConditionStatus::True, Condition::READY),
            false => (ConditionStatus::Unknown, "ReconcilingDependents"),
        };
        let message: Vec<_> = lagging.iter().map(|part| format!("{}={:?}", part.type_, part.status)).collect();
        self.set(Condition::new(Condition::READY, status, generation, now).because(reason, &message.join(", ")))
            | changed
    }
}

#[cfg(test)]
mod tests {
    use super::{ConditionStatus::*, *};

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn the_time_moves_only_with_the_status() {
        let mut conditions = Conditions::default();
        assert!(conditions.set(Condition::new("A", Unknown, None, at(1))));
        assert!(!conditions.set(Condition::new("A", Unknown, None, at(2))));
        assert!(conditions.set(Condition::new("A", Unknown, None, at(3)).because("Waiting", "")));
        assert_eq!(conditions.0[0].last_transition_time, at(1));
        assert!(conditions.set(Condition::new("A", True, None, at(4))));
        assert_eq!(conditions.0[0].last_transition_time, at(4));
        assert!(conditions.remove("A") && !conditions.remove("A"));
    }

    #[test]
    fn ready_follows_its_parts() {
        let mut conditions = Conditions::default();
        let mut ready_after = |part, status, generation| {
            conditions.set(Condition::new(part, status, Some(generation), at(0)));
            conditions.derive_ready(&["A", "B"], Some(generation), at(0));
            let ready = conditions.get(Condition::READY).unwrap();
            format!("{:?} {} {}", ready.status, ready.reason, ready.message)
        };
        assert_eq!(ready_after("A", True, 1), "Unknown ReconcilingDependents B=Unknown");
        assert_eq!(ready_after("B", False, 1), "False UnhealthyDependents B=False");
        assert_eq!(ready_after("B", True, 1), "True Ready ");
        assert_eq!(ready_after("B", True, 2), "Unknown ReconcilingDependents A=True");
    }
}
