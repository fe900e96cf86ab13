//! Rules on node names and on DaemonSets' pods, with the real scheduler and DaemonSet controller.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Cluster, is_ready, pool, workload};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

#[tokio::test]
async fn pods_that_exclude_a_host_or_need_a_daemon_get_a_node_and_follow_drift() -> Result<()> {
    let cluster = Cluster::start(&["--batch-max-duration=5s"]).await?;
    let deployment = |name, affinity: Value| {
        let mut deployment = workload("Deployment", name, "200m");
        deployment["spec"]["template"]["spec"]["affinity"] = affinity;
        deployment
    };
    let elsewhere = |list: &str, key| {
        let term = json!({list: [{"key": key, "operator": "NotIn", "values": ["retired"]}]});
        json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}})
    };
    let beside = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "agent"}}});
    let edition = |edition: &str| {
        let mut pool = pool("default");
        pool["spec"]["template"]["metadata"] = json!({"labels": {"edition": edition}});
        pool
    };
    let all_run_on = async |edition: &str| {
        let probe = async || {
            let (nodes, pods) = (cluster.lab.list("v1", "Node").await?, cluster.lab.list("v1", "Pod").await?);
            let is_current = |node: &Value| node["metadata"]["labels"]["edition"] == edition;
            let running = pods.iter().filter(|pod| is_ready(pod) && pod["metadata"]["labels"]["app"] != "agent");
            Ok((nodes.iter().all(is_current) && running.count() == 3).then_some(()))
        };
        cluster.controller.wait_for(&format!("the pods to run on nodes of edition {edition}"), probe).await
    };

    let workloads = [
        workload("DaemonSet", "agent", "100m"),
        deployment("by-label", elsewhere("matchExpressions", "kubernetes.io/hostname")),
        deployment("by-field", elsewhere("matchFields", "metadata.name")),
        deployment("relay", json!({"podAffinity": {REQUIRED: [beside]}})),
    ];
    cluster.lab.apply_all(workloads.into_iter().chain([edition("1")])).await?;
    all_run_on("1").await?;
    cluster.lab.apply_all([edition("2")]).await?;
    all_run_on("2").await
}
