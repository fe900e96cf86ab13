//! The series and events that Karpenter's dashboards and alerts read.

use anyhow::{Result, ensure};
use kube::api::DeleteParams;
use serde_json::json;

use super::{Cluster, KARPENTER, get, is_ready, name, pod, pool, spawn, workload};

impl Cluster {
    /// The sum of this metric's series that have all these labels.
    async fn sum(&self, metric: &str, labels: &[&str]) -> Result<f64> {
        let text = get(self.metrics_port, "/metrics").await?;
        let series = text.lines().filter(|line| line.split(['{', ' ']).next() == Some(metric));
        let series = series.filter(|line| labels.iter().all(|label| line.contains(label)));
        Ok(series.map(|line| line.rsplit(' ').next().unwrap_or_default().parse::<f64>()).sum::<Result<f64, _>>()?)
    }

    async fn comes_to(&self, metric: &str, labels: &[&str], expected: f64) -> Result<()> {
        let probe = async || {
            let sum = self.sum(metric, labels).await?;
            ensure!(sum == expected, "it is {sum}");
            Ok(true)
        };
        self.controller.wait_until(&format!("{metric} {labels:?} to be {expected}"), probe).await
    }
}

#[tokio::test]
async fn series_follow_a_node_from_its_launch_until_its_pool_is_gone() -> Result<()> {
    const CPU: &str = r#"resource_type="cpu""#;
    let mut cluster = Cluster::start(&[]).await?;
    cluster.wait_for_metric("karpenter_cluster_state_synced", |synced| synced == 1.0).await?;
    let mut web = pod("web", "1");
    web["spec"]["containers"][0]["resources"]["limits"] = json!({"cpu": "1500m"});
    web["spec"]["initContainers"] =
        json!([{"name": "init", "image": "pause", "resources": {"limits": {"memory": "1Mi"}}}]);
    cluster.lab.apply_all([workload("DaemonSet", "agent", "250m"), pool("default"), web]).await?;
    let claim = cluster.all(KARPENTER, "NodeClaim", is_ready).await?.remove(0);
    let of_node = [CPU, r#"managed="true""#, r#",nodepool="default""#, r#"instance_cpu="2""#];
    let of_daemon = [r#"owner="/apis/apps/v1/namespaces/default/daemonsets/agent""#, r#"phase="Running""#];
    let ready = [r#"type="Ready",status="True""#, r#"karpenter_kwok_sh_kwoknodeclass="default""#];
    for (metric, labels, expected) in [
        ("karpenter_nodes_total_pod_requests", &of_node[..], 1.25),
        ("karpenter_nodes_total_daemon_requests", &of_node, 0.25),
        ("karpenter_nodes_total_pod_limits", &of_node, 1.5),
        ("karpenter_nodes_total_pod_limits", &[r#"resource_type="memory""#], 1_048_576.0),
        ("karpenter_nodes_total_pod_requests", &[r#"resource_type="pods""#], 2.0),
        ("karpenter_pods_state", &of_daemon, 1.0),
        ("karpenter_pods_startup_duration_seconds_count", &[], 2.0),
        ("operator_nodeclaim_status_condition_count", &ready, 1.0),
        ("operator_nodeclaim_status_condition_transitions_total", &ready, 1.0),
        ("karpenter_cloudprovider_duration_seconds_count", &[r#"method="Create",provider="kwok""#], 1.0),
        ("client_go_request_duration_seconds_count", &[r#"verb="CREATE""#, r#"kind="nodeclaims""#], 1.0),
    ] {
        cluster.comes_to(metric, labels, expected).await?;
    }

    let lab = &cluster.lab;
    lab.api(KARPENTER, "NodeClaim").await?.delete(name(&claim), &DeleteParams::default()).await?;
    for metric in
        ["karpenter_nodes_termination_duration_seconds_count", "operator_nodeclaim_termination_duration_seconds_count"]
    {
        cluster.comes_to(metric, &[r#"nodepool="default""#], 1.0).await?;
    }
    let is_told = async || {
        let events = lab.list("v1", "Event").await?;
        Ok(["Ready", "Drained", "Finalized"].iter().all(|reason| events.iter().any(|event| event["reason"] == *reason)))
    };
    cluster.controller.wait_until("the events of conditions", is_told).await?;
    lab.api(KARPENTER, "NodePool").await?.delete("default", &DeleteParams::default()).await?;
    let is_forgotten = async || Ok(!get(cluster.metrics_port, "/metrics").await?.contains(r#"nodepool="default""#));
    cluster.controller.wait_until("the pool's series to go", is_forgotten).await?;

    lab.apply(&pod("waiting", "1")).await?;
    cluster.comes_to("karpenter_pods_state", &[r#"name="waiting""#, r#"scheduled="false""#], 1.0).await?;
    (cluster.metrics_port, cluster.probe_port) = (tenon_lab::free_port()?, tenon_lab::free_port()?);
    let flags = ["--disable-cluster-state-observability"];
    cluster.controller = spawn(&cluster.lab, "quiet", &flags, cluster.metrics_port, cluster.probe_port)?;
    cluster.comes_to("operator_kwoknodeclass_status_condition_count", &[r#"type="Ready""#], 1.0).await?;
    cluster.comes_to("karpenter_cluster_state_synced", &[], 1.0).await?;
    assert_eq!(cluster.sum("karpenter_pods_state", &[]).await?, 0.0);
    Ok(())
}
