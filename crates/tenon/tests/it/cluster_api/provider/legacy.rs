//! A Node that Karpenter's provider for Cluster API left behind.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::site::{CLASS_GROUP, MEMBER, Site};
use crate::{
    cluster_api::{
        fixtures::provider_id,
        infrastructure::{Core, objects::text, templates::builder},
    },
    run::{KARPENTER, annotation, is_ready, name},
};

/// Upstream's provider raises a MachineDeployment's replicas, and binds the claim to one of its Machines.
/// Returns two Machines.
pub async fn scale_up(site: &Site<'_>) -> Result<[String; 2]> {
    site.offer("old", "old", "1", &[]).await?;
    site.add_pool("old").await?;
    site.objects.patch("MachineDeployment", "old", json!({"spec": {"replicas": 2}})).await?;
    if site.core == Core::StandIn {
        make_replicas(site).await?;
    }
    let joined = async || {
        let machines = site.of_story("Machine", "old").await?;
        ensure!(
            machines.len() == 2 && machines.iter().all(|it| it["status"]["nodeRef"].is_object()),
            "{}",
            json!(machines)
        );
        Ok([0, 1].map(|index| name(&machines[index]).to_owned()))
    };
    site.eventually("two replicas", joined).await
}

pub async fn only_the_bound_machine_goes(site: &Site<'_>, other: &str) -> Result<()> {
    let claim = async || {
        let claim = site.objects.get("NodeClaim", "old").await?;
        ensure!(is_ready(&claim), "{claim}");
        Ok(())
    };
    site.eventually("upstream's claim to be ready", claim).await?;

    site.objects.delete("NodeClaim", "old").await?;
    let removed = async || {
        let machines = site.of_story("Machine", "old").await?;
        ensure!(machines.iter().map(name).eq([other]), "{}", json!(machines));
        ensure!(site.of_story("NodeClaim", "old").await?.is_empty() && site.of_story("Node", "old").await?.is_empty());
        Ok(machines)
    };
    let left = site.eventually("the bound Machine, its Node and its claim to go", removed).await?;
    assert!(annotation(&left[0], "cluster.x-k8s.io/delete-machine").is_null());
    assert_eq!(site.objects.get("MachineDeployment", "old").await?["spec"]["replicas"], 1);
    Ok(())
}

async fn make_replicas(site: &Site<'_>) -> Result<()> {
    let (builder, deployment) = (builder(), site.objects.get("MachineDeployment", "old").await?);
    let set = site.lab.apply(&builder.machine_set("old", &deployment)).await?;
    for name in ["old-0", "old-1"] {
        let mut machine = builder.machine(name, Some(&set));
        machine["spec"].as_object_mut().context("no spec")?.remove("providerID");
        site.lab
            .apply_all([builder.kubeadm_config(name), builder.object("LabMachine", name, json!({})), machine])
            .await?;
    }
    Ok(())
}

/// Call it while Tenon is down, as it would be before a switch.
pub async fn bind(site: &Site<'_>, machine: &str) -> Result<()> {
    site.objects.patch("Machine", machine, json!({"metadata": {"labels": {MEMBER: ""}}})).await?;
    let class = json!({"group": CLASS_GROUP, "kind": "ClusterAPINodeClass", "name": "old"});
    let metadata = json!({
        "name": "old", "finalizers": ["karpenter.sh/termination"],
        "labels": {"karpenter.sh/nodepool": "old", "node.kubernetes.io/instance-type": "old"},
        "annotations": {"cluster.x-k8s.io/machine": format!("default/{machine}"), "karpenter.sh/do-not-disrupt": "true"},
    });
    let claim = json!({"apiVersion": KARPENTER, "kind": "NodeClaim", "metadata": metadata, "spec": {"nodeClassRef": class, "requirements": []}});
    let stored = site.lab.apply(&claim).await?;
    let since = text(&stored["metadata"]["creationTimestamp"])?;
    let launched = json!({
        "type": "Launched", "status": "True", "reason": "Launched", "message": "",
        "observedGeneration": 1, "lastTransitionTime": since,
    });
    site.objects
        .patch_status("NodeClaim", "old", json!({"providerID": provider_id(machine), "conditions": [launched]}))
        .await
}
