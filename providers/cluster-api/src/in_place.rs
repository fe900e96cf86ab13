//! What a running Machine takes over from its MachineDeployment.

use serde_json::{Map, Value, json};
use tenon_model::{Labels, Text};

use crate::{
    fingerprint::Fingerprint,
    keys,
    object::{Object, items, text_map},
};

/// These would let a MachineSet adopt the Machine, or make it pass for part of something else.
const OWNING_LABELS: [&str; 7] = [
    keys::DEPLOYMENT_NAME,
    keys::SET_NAME,
    keys::MEMBER,
    "cluster.x-k8s.io/pool-name",
    "cluster.x-k8s.io/control-plane",
    "cluster.x-k8s.io/control-plane-name",
    "machine-template-hash",
];
/// v1beta1 has the timeouts in the spec itself, and v1beta2 under `deletion`.
const FIELDS: [&str; 5] =
    ["nodeDrainTimeout", "nodeVolumeDetachTimeout", "nodeDeletionTimeout", "minReadySeconds", "readinessGates"];
const DELETION_FIELDS: [&str; 3] =
    ["nodeDrainTimeoutSeconds", "nodeVolumeDetachTimeoutSeconds", "nodeDeletionTimeoutSeconds"];

/// The labels and annotations of a MachineDeployment's template that a standalone Machine may have.
pub struct Metadata {
    pub labels: Labels,
    pub annotations: Labels,
}

impl Metadata {
    pub fn of(deployment: &Value) -> Self {
        let (selector, stated) = (&deployment["spec"]["selector"], &deployment["spec"]["template"]["metadata"]);
        let is_selected_on = |key: &str| {
            !selector["matchLabels"][key].is_null()
                || items(&selector["matchExpressions"]).iter().any(|it| it["key"] == key)
        };
        let is_reserved =
            |key: &str| key.starts_with("internal.tenon.sh/") || key.starts_with("topology.cluster.x-k8s.io/");
        let (mut labels, mut annotations) = (text_map(&stated["labels"]), text_map(&stated["annotations"]));
        labels.retain(|key, _| {
            !(is_selected_on(key)
                || is_reserved(key)
                || OWNING_LABELS.contains(&key.as_str())
                || key == keys::CLUSTER_NAME)
        });
        // The Node gets the hint's value, and Cluster API would keep putting the Machine's back.
        let hint = deployment.annotation("capacity.cluster-autoscaler.kubernetes.io/labels").unwrap_or_default();
        for (key, value) in hint.split(',').filter_map(|entry| entry.trim().split_once('=')) {
            labels.retain(|known, own| known.as_str() != key || own.as_str() == value);
        }
        annotations.retain(|key, _| !is_reserved(key) && key != keys::TAINTS);
        Self { labels, annotations }
    }

    /// With a record of the keys, by which a later change tells them from those that others have set.
    pub fn tracked(mut self) -> Self {
        let list = |map: &Labels| Text::from(map.keys().map(Text::as_str).collect::<Vec<_>>().join(","));
        let lists =
            [(keys::TEMPLATE_LABELS, list(&self.labels)), (keys::TEMPLATE_ANNOTATIONS, list(&self.annotations))];
        self.annotations.extend(lists.map(|(key, list)| (key.into(), list)));
        self
    }
}

/// A merge patch that brings the Machine in step, if it is not.
pub fn patch(machine: &Value, deployment: &Value, current: &Fingerprint) -> Option<Value> {
    let mut wanted = Metadata::of(deployment).tracked();
    // A template that was only renamed, or is now read in another API version, is compared as it is from here on.
    if Fingerprint::recorded(machine).is_some_and(|recorded| recorded != *current && recorded.drift(current).is_none())
    {
        wanted.annotations.insert(keys::FINGERPRINT.into(), json!(current).to_string().into());
    }
    let tracked = |key| machine.annotation(key).unwrap_or_default();
    let labels = changes(&machine["metadata"]["labels"], &wanted.labels, tracked(keys::TEMPLATE_LABELS));
    let annotations =
        changes(&machine["metadata"]["annotations"], &wanted.annotations, tracked(keys::TEMPLATE_ANNOTATIONS));
    // A deletion hook that its owner has removed must stay removed.
    let (labels, annotations) = if machine.is_deleting() { Default::default() } else { (labels, annotations) };
    let (actual, stated) = (&machine["spec"], &deployment["spec"]["template"]["spec"]);
    let mut spec = differences(actual, stated, &FIELDS);
    let deletion = differences(&actual["deletion"], &stated["deletion"], &DELETION_FIELDS);
    if !deletion.is_empty() {
        // The schema refuses an empty `deletion`.
        spec.insert("deletion".into(), if stated["deletion"].is_null() { Value::Null } else { deletion.into() });
    }
    let version = &machine["metadata"]["resourceVersion"];
    (!(labels.is_empty() && annotations.is_empty() && spec.is_empty()))
        .then(|| json!({"metadata": {"resourceVersion": version, "labels": labels, "annotations": annotations}, "spec": spec}))
}

/// The part of a Machine's patch that its clones get too.
pub fn for_clones(patch: &Value) -> Option<Value> {
    let public = |field: &str| -> Map<_, _> {
        let changes = patch["metadata"][field].as_object().cloned().unwrap_or_default();
        changes.into_iter().filter(|(key, _)| !key.starts_with("internal.tenon.sh/")).collect()
    };
    let (labels, annotations) = (public("labels"), public("annotations"));
    (!(labels.is_empty() && annotations.is_empty()))
        .then(|| json!({"metadata": {"labels": labels, "annotations": annotations}}))
}

fn changes(actual: &Value, wanted: &Labels, tracked: &str) -> Map<String, Value> {
    let dropped = tracked.split(',').filter(|key| !wanted.contains_key(*key) && !actual[*key].is_null());
    let set = wanted.iter().filter(|(key, value)| actual[key.as_str()] != value.as_str());
    let set = set.map(|(key, value)| (key.to_string(), value.as_str().into()));
    dropped.map(|key| (key.to_owned(), Value::Null)).chain(set).collect()
}

fn differences(actual: &Value, stated: &Value, fields: &[&str]) -> Map<String, Value> {
    let length = |value: &Value| match value {
        Value::String(text) => tenon_api::parse_duration(text).ok(),
        value => value.as_i64().map(jiff::SignedDuration::from_secs),
    };
    let agrees = |field: &str| match (&actual[field], &stated[field]) {
        // Cluster API's webhook would put its default straight back.
        (actual, Value::Null) if field.starts_with("nodeDeletionTimeout") && length(actual) == length(&10.into()) => {
            true
        }
        (actual, stated) => actual == stated || (length(actual).is_some() && length(actual) == length(stated)),
    };
    fields.iter().filter(|field| !agrees(field)).map(|field| (field.to_string(), stated[*field].clone())).collect()
}
