//! Which Cluster this is, and what its state allows.

use std::{collections::BTreeSet, fmt, str::FromStr};

use serde_json::Value;

use crate::{
    failure::Failure,
    keys,
    object::{Object, items},
};

/// A Cluster object in the management cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterName {
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl FromStr for ClusterName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
        };
        let parts = text.split_once('/').filter(|(namespace, name)| is_plain(namespace) && is_plain(name));
        let (namespace, name) = parts.ok_or("write NAMESPACE/NAME, such as default/production")?;
        Ok(Self { namespace: namespace.into(), name: name.into() })
    }
}

impl fmt::Display for ClusterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The one Cluster that these MachineDeployments and Machines belong to.
pub fn identify<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Result<ClusterName, Failure> {
    let owner = |object: &Value| ClusterName {
        namespace: object.text("/metadata/namespace").into(),
        name: object.text("/spec/clusterName").into(),
    };
    let clusters: BTreeSet<_> = objects.into_iter().map(owner).collect();
    match (clusters.first(), clusters.len()) {
        (Some(only), 1) => Ok(only.clone()),
        (None, _) => {
            let message = format!("no MachineDeployment has the label {}; add it to those to use", keys::MEMBER);
            Err(Failure::certain("NoMachineDeployments", message))
        }
        (_, count) => {
            let some = clusters.iter().take(5).map(ToString::to_string).collect::<Vec<_>>().join(", ");
            let message = format!(
                "this could be any of {count} Clusters, such as {some}; pass --cluster-api-cluster NAMESPACE/NAME"
            );
            Err(Failure::certain("AmbiguousCluster", message))
        }
    }
}

/// While a Cluster is missing or paused it may be on the move, so the absence of a Machine proves nothing.
pub fn require_active(name: &ClusterName, cluster: Option<Value>) -> Result<Value, Failure> {
    let advice = "check --cluster-api-cluster, and that Tenon is pointed at its management cluster";
    let missing = || Failure::certain("ClusterNotFound", format!("Cluster {name} does not exist; {advice}"));
    let cluster = cluster.ok_or_else(missing)?;
    if cluster["spec"]["paused"] == true || cluster.is_marked_paused() {
        return Err(Failure::certain("ClusterPaused", format!("Cluster {name} is paused")));
    }
    Ok(cluster)
}

/// Why no Machine may be added now.
pub fn hold(cluster: &Value, control_plane: Option<&Value>) -> Option<Failure> {
    if cluster.is_deleting() {
        return Some(Failure::certain("ClusterDeleting", format!("Cluster {} is being deleted", cluster.name())));
    }
    let control_plane = control_plane?;
    let wanted = control_plane.text("/spec/version");
    let listed = items(&control_plane["status"]["versions"]).iter().map(|running| running.text("/version"));
    let is_rolling = listed.chain([control_plane.text("/status/version")]).any(|running| is_newer(wanted, running));
    // A topology may reach its version in steps, and brings its workers along between them.
    let step = cluster.annotation("topology.internal.cluster.x-k8s.io/upgrade-step").filter(|step| !step.is_empty());
    let next = step.unwrap_or(cluster.text("/spec/topology/version"));
    let goal = if is_newer(next, wanted) { next } else { is_rolling.then_some(wanted)? };
    let message = format!("the control plane of Cluster {} is upgrading to {goal}", cluster.name());
    Some(Failure::certain("ControlPlaneUpgrading", message))
}

/// A managed control plane may be asked for `v1.33` and report `v1.33.2`. Distributions count builds after a `+`.
fn is_newer(wanted: &str, running: &str) -> bool {
    let numbers = |version: &str| -> Vec<u64> {
        let release = version.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
        release.split('.').map_while(|number| number.parse().ok()).collect()
    };
    let (new, old) = (numbers(wanted), numbers(running));
    let is_rebuilt = || wanted.split_once('+').is_some_and(|(_, build)| !running.ends_with(build));
    !old.is_empty() && (new > old || (new == old && is_rebuilt()))
}
