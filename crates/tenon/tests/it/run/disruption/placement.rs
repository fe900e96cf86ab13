//! Replicas stay apart, and pods that must share a node stay together, wherever kube-scheduler has the last word.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Value, json};

use super::{Cluster, FLAGS, Story, are_up, is_up, label, name};
use crate::run::condition;

const ZONE: &str = "topology.kubernetes.io/zone";

#[tokio::test]
async fn replicas_stay_apart_and_groups_stay_together() -> Result<()> {
    let cluster = Cluster::start(FLAGS).await?;
    tokio::try_join!(
        no_deployment_ends_on_one_node(Story::new(&cluster, "many")),
        consolidation_and_drift_keep_two_nodes(Story::new(&cluster, "pair")),
        groups_run_and_drift_together(Story::new(&cluster, "groups")),
    )
    .map(drop)
}

/// By app, the nodes of its pods.
fn nodes_by_app(pods: &[Value]) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut nodes = BTreeMap::<_, BTreeSet<_>>::new();
    for pod in pods {
        nodes.entry(label(pod, "app")).or_default().extend(pod["spec"]["nodeName"].as_str());
    }
    nodes
}

fn are_refused(count: usize) -> impl Fn(&[Value]) -> bool {
    move |pods| {
        pods.len() == count && pods.iter().all(|pod| condition(pod, "PodScheduled")["reason"] == "Unschedulable")
    }
}

async fn drift(story: Story<'_>) -> Result<()> {
    let nodes = story.watch("Node").await?;
    story.edit_pool(json!({"template": {"metadata": {"labels": {"edition": "2"}}}})).await?;
    let is_new = |node: &Value| is_up(node) && label(node, "edition") == "2";
    nodes.until("every node to be replaced", |nodes| !nodes.is_empty() && nodes.iter().all(is_new)).await.map(drop)
}

async fn no_deployment_ends_on_one_node(story: Story<'_>) -> Result<()> {
    let (pods, nodes) = (story.watch("Pod").await?, story.watch("Node").await?);
    story.apply((0..12).map(|at| story.deployment(&format!("shop-{at}"), 3, &format!("{}m", 300 + 70 * at)))).await?;
    pods.skip_to("the pods to be refused", are_refused(36)).await?;
    story.apply([story.pool(&["4", "8"], "Never")]).await?;

    let running = pods.skip_to("the pods to run", are_up(36)).await?;
    let by_app = nodes_by_app(&running);
    assert!(by_app.values().all(|nodes| nodes.len() > 1), "{by_app:?}");
    let has_all = |nodes: &[Value]| by_app.values().flatten().all(|used| nodes.iter().any(|node| name(node) == *used));
    let nodes = nodes.until("their nodes", has_all).await?;
    for (app, used) in &by_app {
        let own = nodes.iter().filter(|node| used.contains(name(node)));
        assert!(own.map(|node| label(node, ZONE)).collect::<BTreeSet<_>>().len() > 1, "{app} is in one zone");
    }
    Ok(())
}

async fn consolidation_and_drift_keep_two_nodes(story: Story<'_>) -> Result<()> {
    let (pods, nodes) = (story.watch("Pod").await?, story.watch("Node").await?);
    story.apply([story.deployment("pair", 2, "300m")]).await?;
    pods.skip_to("the pods to be refused", are_refused(2)).await?;
    story.apply([story.pool(&["8"], "Never")]).await?;
    let running = pods.skip_to("the pods to run", are_up(2)).await?;
    assert_eq!(nodes_by_app(&running)["pair"].len(), 2);

    story.apply([story.pool(&["2", "8"], "0s")]).await?;
    let is_small = |node: &Value| label(node, "karpenter.kwok.sh/instance-cpu") == "2";
    nodes.until("two small nodes", |nodes| are_up(2)(nodes) && nodes.iter().all(is_small)).await?;
    drift(story).await?;
    pods.until("the pods to run again", are_up(2)).await?;
    for moment in pods.moments().iter().filter(|pods| are_up(2)(pods)) {
        assert_eq!(nodes_by_app(moment)["pair"].len(), 2);
    }
    Ok(())
}

async fn groups_run_and_drift_together(story: Story<'_>) -> Result<()> {
    let pods = story.watch("Pod").await?;
    for group in ["a", "b"] {
        let (cache, mut web) = (format!("cache-{group}"), story.deployment(&format!("web-{group}"), 3, "900m"));
        let beside = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": cache}}});
        web["spec"]["template"]["spec"]["affinity"] =
            json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [beside]}});
        story.apply([story.deployment(&cache, 1, "100m"), web]).await?;
    }
    pods.skip_to("the pods to be refused", are_refused(8)).await?;
    story.apply([story.pool(&["4"], "Never")]).await?;
    pods.skip_to("the pods to run", are_up(8)).await?;

    drift(story).await?;
    let running = pods.until("the pods to run again", are_up(8)).await?;
    let nodes = nodes_by_app(&running);
    assert!(nodes["cache-a"] == nodes["web-a"] && nodes["cache-b"] == nodes["web-b"], "{nodes:?}");
    Ok(())
}
