//! Karpenter and Tenon hand one cluster back and forth. `KARPENTER_KWOK` names Karpenter's KWOK build.

mod busy;
mod cluster;
mod fleet;

use anyhow::Result;
use serde_json::json;

use crate::run::{KARPENTER, condition, name, workload};
use cluster::{Cluster, Stop};
use fleet::{Scene, is_of};

/// One test, because each step needs the fleet that the last one left.
#[tokio::test]
#[ignore = "needs a Karpenter binary"]
async fn the_peer_hands_over_and_takes_back_with_no_node_replaced() -> Result<()> {
    let mut cluster = Cluster::led_by_karpenter().await?;
    let mut agent = workload("DaemonSet", "agent", "100m");
    agent["spec"]["template"]["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    cluster.lab.apply(&agent).await?;

    for round in ["first", "second"] {
        cluster.start_standby()?;
        cluster.lab.apply_all(Scene::new(round).with_replicas(5).objects()).await?;
        cluster.settle().await?;
        cluster.stop_leader(round, Stop::Terminate).await?;
        cluster.promote_standby().await?;
    }
    for (round, stop) in
        [("third", Stop::Terminate), ("fourth", Stop::Terminate), ("fifth", Stop::Kill), ("sixth", Stop::Kill)]
    {
        busy::switch(&mut cluster, round, stop).await?;
    }
    karpenter_sees_real_drift_in_tenons_claims(&cluster).await?;
    karpenter_removes_everything(&cluster).await
}

/// Shows that the absence of drift meant something.
async fn karpenter_sees_real_drift_in_tenons_claims(cluster: &Cluster) -> Result<()> {
    let template = json!({"metadata": {"labels": {"example.com/team": "changed"}}});
    let patch = json!({"spec": {"template": template, "disruption": {"budgets": [{"nodes": "0"}]}}});
    cluster.patch(KARPENTER, "NodePool", "second", patch).await?;
    let drifted = async || {
        let claims = cluster.lab.list(KARPENTER, "NodeClaim").await?;
        let has_drifted = |claim| condition(claim, "Drifted")["reason"] == "NodePoolDrifted";
        Ok(claims.iter().all(|claim| has_drifted(claim) == is_of(claim, "second")))
    };
    cluster.leader().wait_until("the edited pool's claims, and no others, to drift", drifted).await
}

async fn karpenter_removes_everything(cluster: &Cluster) -> Result<()> {
    for pool in cluster.lab.list(KARPENTER, "NodePool").await? {
        cluster.delete(KARPENTER, "NodePool", name(&pool)).await?;
    }
    let lab = &cluster.lab;
    let is_empty =
        async || Ok(lab.list(KARPENTER, "NodeClaim").await?.is_empty() && lab.list("v1", "Node").await?.is_empty());
    cluster.leader().wait_until("every claim and node to go", is_empty).await
}
