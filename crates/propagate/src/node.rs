//! What is kept of a Node.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use tenon_api::NodeTaint;
use tenon_model::{Text, propagation::Tracked};

use crate::{
    keys,
    level::{items, text},
};

/// Covers a slow start of the network plugin, and a provider that is slow to report the provider ID.
const YOUTH: SignedDuration = SignedDuration::from_mins(10);
const ANNOTATIONS: [&str; 5] = [keys::TRACKED, keys::SOURCES, keys::COPIES, keys::POOL_TRACKED, keys::UPSTREAM_TRACKED];

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: Text,
    pub uid: Text,
    pub version: Text,
    pub provider_id: Text,
    pub taints: Vec<NodeTaint>,
    created: Option<Timestamp>,
    annotations: BTreeMap<&'static str, String>,
    /// Before its first write, it was seen not ready or with Cluster API's registration taint.
    was_closed: bool,
}

impl Node {
    /// `None` if a taint cannot be read, since a write would then lose it.
    pub fn read(node: &Value) -> Option<Self> {
        let metadata = &node["metadata"];
        let annotation = |key: &'static str| Some((key, metadata["annotations"][key].as_str()?.to_owned()));
        let is_not_ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "False";
        let mut read = Self {
            name: text(&metadata["name"]),
            uid: text(&metadata["uid"]),
            version: text(&metadata["resourceVersion"]),
            provider_id: text(&node["spec"]["providerID"]),
            taints: Option::<Vec<_>>::deserialize(&node["spec"]["taints"]).ok()?.unwrap_or_default(),
            created: text(&metadata["creationTimestamp"]).parse().ok(),
            annotations: ANNOTATIONS.into_iter().filter_map(annotation).collect(),
            was_closed: false,
        };
        let is_closed =
            read.has_taint(keys::UPSTREAM_REGISTRATION_TAINT) || items(&node["status"]["conditions"]).any(is_not_ready);
        read.was_closed = is_closed && read.annotation(keys::TRACKED).is_none();
        Some(read)
    }

    /// Carries over what only an earlier state of the Node showed.
    pub fn succeeding(mut self, earlier: Option<&Self>) -> Self {
        let was_closed = earlier.is_some_and(|earlier| earlier.uid == self.uid && earlier.was_closed);
        self.was_closed |= was_closed && self.annotation(keys::TRACKED).is_none();
        self
    }

    pub fn is_older_than(&self, other: &Self) -> bool {
        matches!((self.version.parse::<u64>(), other.version.parse::<u64>()), (Ok(own), Ok(other)) if own < other)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn tracked(&self, key: &str) -> Tracked {
        Tracked::parse(self.annotation(key).unwrap_or_default())
    }

    fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| taint.key == key)
    }

    /// Whether it has yet to go into service.
    ///
    /// Tenon's registration taint counts even after the first write: Cluster API's MachinePool controller can put an
    /// old list of taints back, which undoes that write and leaves its annotation.
    pub fn is_new(&self, now: Timestamp) -> bool {
        let is_young = self.created.is_some_and(|created| now.duration_since(created) < YOUTH);
        self.has_taint(keys::REGISTRATION_TAINT)
            || (self.was_closed && (is_young || self.has_taint(keys::UPSTREAM_REGISTRATION_TAINT)))
    }
}
