//! What holds back the removal of a node.

use anyhow::Result;
use kube::api::{DeleteParams, Patch, PatchParams};
use serde_json::{Value, json};

use super::{Cluster, KARPENTER, condition, is_ready, name, pod, pool};

/// A cluster with one pod on one node, and that node's claim.
async fn one_node() -> Result<(Cluster, Value)> {
    let cluster = Cluster::start(&[]).await?;
    cluster.lab.apply_all([pool("default"), pod("web", "1")]).await?;
    cluster.running(1).await?;
    let claim = cluster.all(KARPENTER, "NodeClaim", is_ready).await?.remove(0);
    Ok((cluster, claim))
}

#[tokio::test]
async fn deleting_the_claims_crd_drains_nothing() -> Result<()> {
    let (cluster, claim) = one_node().await?;
    let lab = &cluster.lab;
    let definitions = lab.api("apiextensions.k8s.io/v1", "CustomResourceDefinition").await?;
    definitions.delete("nodeclaims.karpenter.sh", &DeleteParams::default()).await?;

    cluster.all(KARPENTER, "NodeClaim", |claim| claim["metadata"]["deletionTimestamp"].is_string()).await?;
    let is_warning = |event: &Value| event["reason"] == "TerminationBlocked";
    cluster
        .controller
        .wait_until("a warning", async || Ok(lab.list("v1", "Event").await?.iter().any(is_warning)))
        .await?;
    let node = lab.list("v1", "Node").await?.remove(0);
    assert!(node["metadata"]["deletionTimestamp"].is_null() && node["spec"]["taints"].is_null(), "{node}");
    cluster.running(1).await?;

    let another =
        json!({"apiVersion": KARPENTER, "kind": "NodeClaim", "metadata": {"name": "new"}, "spec": claim["spec"]});
    let claims = lab.api(KARPENTER, "NodeClaim").await?;
    let refusal = claims.create(&Default::default(), &serde_json::from_value(another)?).await.unwrap_err().to_string();
    assert!(refusal.contains("terminating"), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn a_drained_node_waits_for_its_volume_to_detach() -> Result<()> {
    let (cluster, claim) = one_node().await?;
    let (lab, node) = (&cluster.lab, &claim["status"]["nodeName"]);
    let settled = |claim: &Value| {
        claim["status"]["lastPodEventTime"].is_string() && condition(claim, "ConsistentStateFound")["status"] == "True"
    };
    cluster.all(KARPENTER, "NodeClaim", settled).await?;
    let attachment = json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "VolumeAttachment",
        "metadata": {"name": "data", "finalizers": ["example.com/attacher"]},
        "spec": {"attacher": "example.com", "nodeName": node, "source": {"persistentVolumeName": "data"}},
    });
    lab.apply(&attachment).await?;
    lab.api(KARPENTER, "NodeClaim").await?.delete(name(&claim), &DeleteParams::default()).await?;
    let waits = |claim: &Value| condition(claim, "VolumesDetached")["reason"] == "AwaitingVolumeDetachment";
    cluster.all(KARPENTER, "NodeClaim", waits).await?;

    let attachments = lab.api("storage.k8s.io/v1", "VolumeAttachment").await?;
    attachments.delete("data", &DeleteParams::default()).await?;
    attachments
        .patch("data", &PatchParams::default(), &Patch::Merge(json!({"metadata": {"finalizers": null}})))
        .await?;
    let is_gone = async || Ok(lab.list(KARPENTER, "NodeClaim").await?.is_empty());
    cluster.controller.wait_until("the claim to go", is_gone).await?;
    assert!(lab.list("v1", "Node").await?.is_empty());
    Ok(())
}
