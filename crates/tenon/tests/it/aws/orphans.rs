//! Instances whose NodeClaims are gone, as after a partial restore. The mock can make them old enough to collect.

use std::sync::Arc;

use anyhow::{Result, ensure};
use kube::api::{DeleteParams, Patch, PatchParams};
use serde_json::{Value, json};
use tenon_aws_mock::Owner;
use tenon_lab::{Lab, Options};

use super::{Aws, HOUR};
use crate::{
    cloud::{Cloud, Site, label, own_crds},
    run::{is_ready, name, workload},
};

/// An instance with a Node, and a Deployment whose pod runs only there. Returns its provider ID.
async fn plant(lab: &Lab, aws: &mut Aws, app: &str, annotations: Value) -> Result<String> {
    let instance = aws.mock.account().plant(Owner::Launched { pool: "gone", class: "gone" }, HOUR).clone();
    let node = json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": instance.private_dns_name(), "labels": {"for": app}},
        "spec": {"providerID": instance.provider_id()}, "status": {"capacity": {"cpu": "2", "pods": "10"}},
    });
    let mut deployment = workload("Deployment", app, "1");
    deployment["spec"]["template"]["metadata"]["annotations"] = annotations;
    deployment["spec"]["template"]["spec"]["nodeSelector"] = json!({"for": app});
    lab.apply(&deployment).await?;
    aws.inherited.push(node);
    Ok(instance.provider_id())
}

#[tokio::test]
async fn a_ready_node_without_a_claim_is_drained_within_its_pods_protection() -> Result<()> {
    const PROTECT: &str = "karpenter.sh/do-not-disrupt";
    let lab = Lab::start(Options::default()).await?;
    lab.apply_all(own_crds::<Aws>()?).await?;
    let mut aws = Aws::start()?;
    let guarded = plant(&lab, &mut aws, "guarded", json!({PROTECT: "true"})).await?;
    let free = plant(&lab, &mut aws, "free", json!({})).await?;
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}});
    let metadata = json!({"name": "guarded"});
    lab.apply(&json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}))
        .await?;
    let site = Site::start(&lab, Arc::new(aws))?;
    let running = async || {
        let mut pods = lab.list("v1", "Pod").await?;
        pods.retain(|pod| is_ready(pod) && pod["metadata"]["deletionTimestamp"].is_null());
        anyhow::Ok(pods)
    };
    site.tenon.wait_until("both pods to run", async || Ok(running().await?.len() == 2)).await?;

    site.tenon.wait_until("the free node to go", async || Ok(!site.cloud.instances().contains(&free))).await?;
    assert!(site.cloud.instances().contains(&guarded), "it was terminated under a protected pod");
    let pod = running().await?.into_iter().find(|pod| label(pod, "app") == "guarded").unwrap();

    let unprotected = Patch::Merge(json!({"metadata": {"annotations": {PROTECT: null}}}));
    lab.api("v1", "Pod").await?.patch(name(&pod), &PatchParams::default(), &unprotected).await?;
    let refused = async || {
        let is_refusal = |event: &Value| event["message"].as_str().is_some_and(|it| it.starts_with("Cannot evict"));
        ensure!(lab.list("v1", "Event").await?.iter().any(is_refusal));
        Ok(())
    };
    site.eventually("the budget to refuse an eviction", refused).await?;
    assert!(site.cloud.instances().contains(&guarded));

    lab.api("policy/v1", "PodDisruptionBudget").await?.delete("guarded", &DeleteParams::default()).await?;
    site.garbage_collection(&site.cloud.foreign).await
}
