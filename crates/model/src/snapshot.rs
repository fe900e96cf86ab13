//! Everything that a plan depends on.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{DaemonSet, Node, Pod, Pool, Unschedulable};

/// The order of each list has no effect on the plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Snapshot {
    pub now: Timestamp,
    pub seed: u64,
    pub settings: Settings,
    /// Pods are still arriving, so the launches whose pods cannot be steered may wait for the next plan.
    pub may_postpone: bool,
    pub pools: Vec<Pool>,
    pub nodes: Vec<Node>,
    pub daemon_sets: Vec<DaemonSet>,
    /// Pods that need a node: unschedulable ones, and those that a leaving node will give up.
    pub pending: Vec<Pod>,
    /// Pending pods that no node could help, such as one with a missing volume claim. The plan repeats them.
    pub ignored: Vec<Unschedulable>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    pub preference_policy: PreferencePolicy,
    pub min_values_policy: MinValuesPolicy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PreferencePolicy {
    /// Preferences hold unless they leave a pod without a node.
    #[default]
    Respect,
    Ignore,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum MinValuesPolicy {
    /// A pool is no option for a pod unless its `minValues` can be met.
    #[default]
    Strict,
    /// `minValues` is lowered to what can be met.
    BestEffort,
}
