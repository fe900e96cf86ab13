use std::time::Duration;

use anyhow::Result;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tenon_inventory::{SURGE, SURGE_FAILED};
use tenon_lab::UNHEALTHY_LABEL;

use super::{Story, are_up, budget, is_deleted, is_disrupted, is_up, label, name};
use crate::run::annotation;

/// One replica is slow to start and has a budget that allows nothing. The other cannot surge.
pub async fn a_lone_replica_is_always_ready(story: Story<'_>) -> Result<()> {
    let (pods, nodes) = (story.watch("Pod").await?, story.watch("Node").await?);
    let [mut slow, mut recreated] = ["slow", "recreated"].map(|app| story.deployment(app, 1, "3"));
    slow["spec"]["template"]["metadata"]["labels"][UNHEALTHY_LABEL.0] = UNHEALTHY_LABEL.1.into();
    recreated["spec"]["strategy"] = json!({"type": "Recreate"});
    let mut pool = story.pool(&["4"], "Never");
    pool["metadata"]["annotations"] = json!({SURGE: "true"});
    story.apply([slow, recreated, budget("slow"), pool]).await?;

    let is_starting = |pod: &Value| label(pod, "app") == "slow" && pod["status"]["phase"] == "Running" && !is_up(pod);
    let start = async |delay| {
        let present = pods.until("a slow pod to start", |pods| pods.iter().any(is_starting)).await?;
        let pod = present.into_iter().find(is_starting).unwrap();
        tokio::time::sleep(delay).await;
        let ready = Patch::Strategic(json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}));
        story.cluster.lab.api("v1", "Pod").await?.patch_status(name(&pod), &PatchParams::default(), &ready).await?;
        anyhow::Ok(pod)
    };
    let old = start(Duration::ZERO).await?;
    let before = pods.skip_to("the pods to run", are_up(2)).await?;
    let stays = before.iter().find(|pod| label(pod, "app") == "recreated").unwrap();

    story.edit_pool(json!({"template": {"metadata": {"labels": {"edition": "2"}}}})).await?;
    let new = start(Duration::from_secs(5)).await?;
    let has_settled = |nodes: &[Value]| {
        let is_old = |node: &Value| old["spec"]["nodeName"] == name(node);
        are_up(2)(nodes) && !nodes.iter().any(|node| is_old(node) || is_disrupted(node))
    };
    let after = nodes.until("one node to be replaced", has_settled).await?;
    assert!(after.iter().any(|node| new["spec"]["nodeName"] == name(node) && label(node, "edition") == "2"));
    let message = story.wait_for_event("SurgeFailed", stays).await?["message"].to_string();
    assert!(message.contains("Deployment recreated") && message.contains("RollingUpdate"), "{message}");
    pods.until("the failure to be noted", |pods| pods.iter().any(|pod| annotation(pod, SURGE_FAILED).is_string()))
        .await?;

    for moment in pods.moments() {
        assert!(moment.iter().any(|pod| label(pod, "app") == "slow" && is_up(pod)), "{moment:?}");
    }
    assert_eq!(Vec::from_iter(pods.ever(is_deleted)), [name(&old)]);
    assert_eq!(pods.count(), 3);
    Ok(())
}
