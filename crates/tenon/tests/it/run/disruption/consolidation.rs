use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Story, are_up, budget, is_deleted, is_disrupted, is_up, label};

/// Longer than it takes Tenon to propose a move and confirm it.
const REST: Duration = Duration::from_secs(30);

pub async fn an_empty_node_goes(story: Story<'_>) -> Result<()> {
    let (pods, claims, nodes) =
        (story.watch("Pod").await?, story.watch("NodeClaim").await?, story.watch("Node").await?);
    story.apply([story.pool(&["4"], "0s"), story.deployment("batch", 2, "3")]).await?;
    pods.skip_to("two pods", are_up(2)).await?;
    claims.until("two claims", are_up(2)).await?;
    nodes.until("two nodes", are_up(2)).await?;
    story.apply([story.deployment("batch", 1, "3")]).await?;

    let pod = pods.until("one pod", are_up(1)).await?.remove(0);
    let node = nodes.until("one node", are_up(1)).await?.remove(0);
    claims.until("one claim", are_up(1)).await?;
    assert_eq!(pod["spec"]["nodeName"], node["metadata"]["name"]);
    assert_eq!((pods.count(), claims.count()), (2, 2));
    Ok(())
}

pub async fn many_nodes_give_way_to_fewer(story: Story<'_>) -> Result<()> {
    let (pods, claims) = (story.watch("Pod").await?, story.watch("NodeClaim").await?);
    let mut cache = story.deployment("cache", 2, "500m");
    let apart = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "cache"}}});
    cache["spec"]["template"]["spec"]["affinity"] =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}});
    story.apply([story.deployment("web", 6, "2100m"), cache, story.pool(&["4"], "Never")]).await?;
    pods.skip_to("the pods to run", are_up(8)).await?;
    let before = claims.until("a node for each web pod", are_up(6)).await?;

    story.apply([story.pool(&["4", "8"], "0s")]).await?;
    let after = claims.until("two nodes", are_up(2)).await?;
    pods.until("the pods to run again", are_up(8)).await?;
    // Within a family, the price follows the size.
    let size = |claim: &Value| label(claim, "karpenter.kwok.sh/instance-cpu").parse::<u32>().unwrap();
    assert_eq!([&before, &after].map(|claims| claims.iter().map(size).sum::<u32>()), [24, 16]);
    let family = |claim| label(claim, "karpenter.kwok.sh/instance-family");
    assert!(after.iter().all(|claim| family(claim) == family(&before[0])));

    let seen = (pods.count(), claims.count());
    tokio::time::sleep(REST).await;
    assert_eq!((pods.count(), claims.count()), seen);
    assert!(claims.moments().last().is_some_and(|claims| are_up(2)(claims)));
    pods.assert_none_was_unschedulable();
    Ok(())
}

pub async fn protected_pods_keep_their_nodes(story: Story<'_>) -> Result<()> {
    let (pods, nodes) = (story.watch("Pod").await?, story.watch("Node").await?);
    let [budgeted, mut pinned, free] = ["budgeted", "pinned", "free"].map(|app| story.deployment(app, 1, "1"));
    pinned["spec"]["template"]["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"});
    // One port gives each pod a node of its own.
    let alone = [budgeted, pinned, free].map(|mut deployment| {
        deployment["spec"]["template"]["spec"]["containers"][0]["ports"] =
            json!([{"containerPort": 80, "hostPort": 80}]);
        deployment
    });
    story.apply(alone.into_iter().chain([budget("budgeted"), story.pool(&["8"], "Never")])).await?;
    let before = pods.skip_to("the pods to run", are_up(3)).await?;

    // The free pod's move shows that the others were passed over.
    story.apply([story.pool(&["2", "8"], "0s")]).await?;
    let small = |count| {
        move |nodes: &[Value]| {
            let is_small = |node: &&Value| is_up(node) && label(node, "karpenter.kwok.sh/instance-cpu") == "2";
            nodes.len() == 3 && nodes.iter().filter(is_small).count() == count
        }
    };
    nodes.until("one node to shrink", small(1)).await?;
    let free = before.iter().find(|pod| label(pod, "app") == "free").unwrap();
    assert_eq!(Vec::from_iter(nodes.ever(is_disrupted)), [free["spec"]["nodeName"].as_str().unwrap()]);
    assert!(pods.ever(|pod| is_deleted(pod) && label(pod, "app") != "free").is_empty());

    story.cluster.lab.api("policy/v1", "PodDisruptionBudget").await?.delete("budgeted", &Default::default()).await?;
    nodes.until("the node without a budget to shrink", small(2)).await?;
    assert!(pods.ever(|pod| is_deleted(pod) && label(pod, "app") == "pinned").is_empty());
    Ok(())
}
