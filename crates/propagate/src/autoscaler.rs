//! Keeps Cluster Autoscaler's scale-from-zero annotation in step with a group's `Always` taints.

use serde_json::{Value, json};
use tenon_model::{
    ObjectName,
    propagation::{Propagation, Tracked},
};

use crate::{
    hierarchy::Hierarchy,
    keys,
    level::is_written_by_upstream,
    list::identity,
    object::{Kind, Object},
    resolve::resolve,
};

/// The annotation as it stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Hint {
    entries: String,
    tracked: String,
    /// The topology controller would undo any edit.
    is_upstreams: bool,
}

impl Hint {
    pub fn read(object: &Value) -> Self {
        let annotation = |key| object["metadata"]["annotations"][key].as_str().unwrap_or_default().to_owned();
        let path = ["metadata", "annotations", keys::AUTOSCALER_TAINTS];
        Self {
            entries: annotation(keys::AUTOSCALER_TAINTS),
            tracked: annotation(keys::AUTOSCALER_TRACKED),
            is_upstreams: is_written_by_upstream(object, path.into_iter()),
        }
    }
}

/// The patches that are due, each with the kind and name of its object.
pub fn patches(hierarchy: &Hierarchy, name: &ObjectName) -> Vec<(Kind, ObjectName, Value)> {
    let Some(cluster) = hierarchy.cluster(name).ok().filter(|cluster| !cluster.is_paused) else { return Vec::new() };
    let groups =
        [Kind::MachineDeployment, Kind::MachinePool].into_iter().flat_map(|kind| hierarchy.members(&kind, name));
    groups
        .filter_map(|group| Some((group.kind.clone(), group.name.clone(), patch(hierarchy, cluster, group)?)))
        .collect()
}

/// Entries that others wrote stay, since they may describe taints from the kubeadm config.
fn patch(hierarchy: &Hierarchy, cluster: &Object, group: &Object) -> Option<Value> {
    let hint = Some(&group.hint).filter(|hint| !hint.is_upstreams)?;
    let resolved = resolve(&hierarchy.chain(cluster, group).ok()?, "").ok()?;
    let wanted = resolved.taints.iter().map(|entry| entry.wanted);
    let always: Vec<_> =
        wanted.filter(|entry| entry.propagation == Propagation::Always).map(|entry| &entry.taint).collect();
    if always.is_empty() && hint.tracked.is_empty() {
        return None;
    }
    let ours: Vec<_> =
        hint.tracked.split(',').map(str::to_owned).chain(always.iter().map(|taint| identity(taint))).collect();
    let others = hint.entries.split(',').filter(|entry| !entry.is_empty() && !ours.contains(&without_value(entry)));
    let entries: Vec<_> = others.map(str::to_owned).chain(always.iter().map(ToString::to_string)).collect();
    let tracked: Tracked = always.iter().map(|taint| (taint.key.clone(), taint.effect)).collect();
    let (entries, tracked) = (entries.join(","), tracked.to_string());
    let unless_empty = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let annotations =
        json!({keys::AUTOSCALER_TAINTS: unless_empty(&entries), keys::AUTOSCALER_TRACKED: unless_empty(&tracked)});
    (entries != hint.entries || tracked != hint.tracked)
        .then(|| json!({"metadata": {"resourceVersion": group.version, "annotations": annotations}}))
}

fn without_value(entry: &str) -> String {
    let (rest, effect) = entry.trim().rsplit_once(':').unwrap_or((entry, ""));
    format!("{}:{effect}", rest.split_once('=').map_or(rest, |(key, _)| key))
}
