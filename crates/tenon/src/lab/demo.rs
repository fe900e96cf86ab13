//! `tenon lab --demo`: deploys the bundled example and reports the nodes that it gets.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::Value;
use tenon_lab::{Lab, Process};
use tenon_model::keys;

use super::line;
use crate::figures::{columns, price};

/// `example` links to the repository's `examples/demo`, which brings those files into the published package.
pub const EXAMPLE: &str =
    concat!(include_str!("example/nodepool.yaml"), "---\n", include_str!("example/workloads.yaml"));

const PRICE_LABEL: &str = "eks-node-viewer/instance-price";

pub async fn run(lab: &Lab, controller: &Process) -> Result<()> {
    let objects: Vec<Value> = serde_saphyr::from_multiple(EXAMPLE)?;
    let replicas: Vec<_> = objects.iter().filter_map(|object| object["spec"]["replicas"].as_u64()).collect();
    let wanted = usize::try_from(replicas.iter().sum::<u64>())?;
    line(format_args!("Deploying a NodePool, a DaemonSet and {} Deployments with {wanted} pods\n", replicas.len()))?;
    lab.apply_all(&objects).await?;

    let mut announced = BTreeSet::new();
    let settled = async || {
        let (nodes, pods) = (lab.list("v1", "Node").await?, lab.list("v1", "Pod").await?);
        for node in nodes.iter().filter(|node| is_ready(node)) {
            if announced.insert(name(node).to_owned()) {
                let (instance_type, zone) = (label(node, keys::INSTANCE_TYPE), label(node, keys::ZONE));
                line(format_args!("  {} is ready: {instance_type} in {zone}", name(node)))?;
            }
        }
        // The DaemonSet adds one pod to each node.
        let running = pods.iter().filter(|pod| is_ready(pod)).count();
        Ok((running == wanted + nodes.len()).then_some((nodes, pods)))
    };
    let (nodes, pods) = controller.wait_for("the example's pods to run", settled).await?;
    report(&nodes, &pods)
}

fn report(nodes: &[Value], pods: &[Value]) -> Result<()> {
    let (mut rows, mut total) = (Vec::new(), 0.0);
    for node in nodes {
        let hourly = label(node, PRICE_LABEL).parse::<f64>();
        let hourly = hourly.with_context(|| format!("Node {} has no price in {PRICE_LABEL}", name(node)))?;
        total += hourly;
        let hosted = pods.iter().filter(|pod| pod["spec"]["nodeName"] == name(node)).count();
        let names = [name(node), label(node, keys::INSTANCE_TYPE), label(node, keys::ZONE)].map(str::to_owned);
        rows.push([&names[..], &[hosted.to_string(), format!("{hourly:.4}")]].concat());
    }
    line(format_args!("\n{}\n", columns(&["NODE", "TYPE", "ZONE", "PODS", "$/HOUR"], 0..3, rows)))?;
    let (pods, nodes) = (pods.len(), nodes.len());
    line(format_args!("{pods} pods run on {nodes} simulated nodes for {}.", price(total)))?;
    line("One pod on each node is the DaemonSet's.")?;
    Ok(line("`tenon lab` keeps a cluster like this one running, for you to try with kubectl.")?)
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn label<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"]["labels"][key].as_str().unwrap_or_default()
}

fn is_ready(object: &Value) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}
