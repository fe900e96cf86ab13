//! How many Nodes may be losing pods to a `NoExecute` taint, and which ones are.

use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use tenon_api::NodeTaint;
use tenon_model::{Effect, Toleration};

use crate::{
    keys,
    level::{items, text},
    node::Node,
};

/// Longer than most grace periods, yet a pod that is stuck cannot stop a rollout for good.
const EVICTION_TIME: SignedDuration = SignedDuration::from_mins(10);

/// How many of a group's Nodes may be evicting at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    Nodes(usize),
    Percent(usize),
}

impl Budget {
    pub(crate) fn of(self, nodes: usize) -> usize {
        match self {
            Self::Nodes(count) => count,
            Self::Percent(percent) => (nodes * percent).div_ceil(100),
        }
    }
}

impl FromStr for Budget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let budget = match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|percent| *percent <= 100).map(Self::Percent),
            None => text.parse().ok().map(Self::Nodes),
        };
        budget.ok_or("write a whole number of nodes, or a whole percentage from 0% to 100%")
    }
}

/// The `NoExecute` taints that Tenon has lately set on this Node.
pub fn recent_evictors(node: &Node, now: Timestamp) -> Vec<NodeTaint> {
    let is_recent = |added| now.duration_since(added).abs() < EVICTION_TIME;
    let recent =
        node.taints.iter().filter(|taint| taint.effect == Effect::NoExecute && taint.time_added.is_some_and(is_recent));
    recent.filter(|taint| node.tracked(keys::TRACKED).contains(&taint.to_model())).cloned().collect()
}

/// Whether these taints have yet to remove this pod. A toleration with a time limit only delays that.
pub fn must_leave(pod: &Value, evictors: &[NodeTaint]) -> bool {
    let has_ended = matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
    let is_static = pod["metadata"]["annotations"]["kubernetes.io/config.mirror"].is_string();
    let lasting = items(&pod["spec"]["tolerations"]).filter(|entry| entry["tolerationSeconds"].is_null());
    let tolerations: Vec<_> = lasting
        .map(|entry| Toleration {
            key: text(&entry["key"]),
            operator: Deserialize::deserialize(&entry["operator"]).unwrap_or_default(),
            value: text(&entry["value"]),
            effect: Effect::deserialize(&entry["effect"]).ok(),
        })
        .collect();
    let is_tolerated = |taint: &NodeTaint| tolerations.iter().any(|entry| entry.tolerates(&taint.to_model()));
    !has_ended && !is_static && !evictors.iter().all(is_tolerated)
}
