use anyhow::Result;
use serde_json::{Value, json};
use tenon_lab::UNHEALTHY_LABEL;

use super::{KARPENTER, Story, are_up, is_deleted, is_disrupted, is_up, label, name};
use crate::run::condition;

pub async fn each_pod_moves_once_within_the_budget(story: Story<'_>) -> Result<()> {
    let (pods, nodes) = (story.watch("Pod").await?, story.watch("Node").await?);
    story.apply([story.deployment("shop", 12, "1100m"), story.pool(&["4"], "Never")]).await?;
    pods.skip_to("the pods to run", are_up(12)).await?;
    nodes.until("four nodes", are_up(4)).await?;
    // The room that this leaves must not draw a pod onto a node that is yet to go.
    story.apply([story.deployment("shop", 10, "1100m")]).await?;
    pods.skip_to("some room", are_up(10)).await?;

    let template = json!({"metadata": {"labels": {"edition": "2"}}});
    story.edit_pool(json!({"template": template, "disruption": {"budgets": [{"nodes": "2"}]}})).await?;
    let is_new = |node: &Value| is_up(node) && label(node, "edition") == "2";
    nodes.until("every node to be replaced", |nodes| nodes.iter().all(is_new)).await?;
    pods.until("the pods to run again", are_up(10)).await?;

    assert_eq!(pods.count(), 2 * 10);
    pods.assert_none_was_unschedulable();
    let leaving = |nodes: &Vec<Value>| nodes.iter().filter(|node| is_disrupted(node) || is_deleted(node)).count();
    assert!(matches!(nodes.moments().iter().map(leaving).max(), Some(1 | 2)));
    Ok(())
}

pub async fn a_failed_replacement_evicts_nothing(story: Story<'_>) -> Result<()> {
    let (pods, claims, nodes) =
        (story.watch("Pod").await?, story.watch("NodeClaim").await?, story.watch("Node").await?);
    story.apply([story.deployment("ledger", 1, "1"), story.pool(&["4"], "Never")]).await?;
    pods.skip_to("the pod to run", are_up(1)).await?;
    let old = claims.until("one claim", are_up(1)).await?.remove(0);

    story.edit_pool(json!({"template": {"metadata": {"labels": {UNHEALTHY_LABEL.0: UNHEALTHY_LABEL.1}}}})).await?;
    nodes.until("a replacement that never boots", |nodes| nodes.len() == 2 && nodes.iter().any(is_disrupted)).await?;
    let both = claims.until("its claim", |claims| claims.len() == 2).await?;
    let replacement = both.iter().find(|claim| name(claim) != name(&old)).unwrap();
    story.edit_pool(json!({"disruption": {"budgets": [{"nodes": "0"}]}})).await?;
    story.cluster.lab.api(KARPENTER, "NodeClaim").await?.delete(name(replacement), &Default::default()).await?;

    nodes.until("the taint to go", |nodes| are_up(1)(nodes) && !is_disrupted(&nodes[0])).await?;
    let is_unmarked = |claims: &[Value]| are_up(1)(claims) && condition(&claims[0], "DisruptionReason").is_null();
    assert_eq!(name(&claims.until("the condition to go", is_unmarked).await?[0]), name(&old));
    assert_eq!(claims.count(), 2);
    assert!(pods.moments().iter().all(|pods| are_up(1)(pods)));
    Ok(())
}
