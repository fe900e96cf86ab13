//! AL2023: a NodeConfig for nodeadm. It comes last, so it wins over the user's.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    Joining, invalid,
    mime::{self, Part},
    pairs,
};
use crate::class::Fault;

const NODE_CONFIG: &str = "application/node.eks.aws";

pub fn render(joining: &Joining) -> Result<String, Fault> {
    let cluster = joining.cluster;
    let cidr = cluster.service_cidr.as_ref().ok_or_else(|| {
        let message = "AL2023 nodes need the cluster's service CIDR, which is unknown; allow eks:DescribeCluster";
        Fault::new("ClusterCIDRResolutionFailed", message)
    })?;
    let mut config = json!(joining.kubelet);
    config.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    let taints = joining.taints.iter().map(|it| json!({"key": it.key, "value": it.value, "effect": it.effect}));
    config["registerWithTaints"] = taints.collect::<Value>();
    let mut spec = json!({
        "cluster": {"name": cluster.name, "apiServerEndpoint": cluster.endpoint, "cidr": cidr},
        "kubelet": {"config": config, "flags": [format!("--node-labels={}", pairs(&joining.labels, '='))]},
    });
    if !cluster.ca_bundle.is_empty() {
        spec["cluster"]["certificateAuthority"] = cluster.bare_ca_bundle().into();
    }
    if joining.class.uses_raid0() {
        spec["instance"] = json!({"localStorage": {"strategy": "RAID0"}});
    }
    // JSON is YAML in which no text can pass for a number, a switch or a boundary.
    let document = json!({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec});
    mime::merge(joining.own, type_of, Part::new(NODE_CONFIG, &document.to_string()))
}

fn type_of(text: &str) -> Result<&'static str, Fault> {
    match serde_saphyr::from_multiple::<BTreeMap<String, IgnoredAny>>(text) {
        Ok(documents) if documents.iter().any(|fields| !fields.is_empty()) => Ok(NODE_CONFIG),
        Err(error) if text.lines().any(|line| line.starts_with("apiVersion:")) && !text.contains("<<") => {
            let line = error.location().map_or(1, |place| place.line());
            Err(invalid(format_args!("line {line} is not valid YAML; correct it, or start a script with #!")))
        }
        _ => Ok(mime::SHELL),
    }
}
