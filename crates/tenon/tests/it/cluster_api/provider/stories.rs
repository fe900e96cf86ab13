//! What the provider must do, with or without Cluster API's controllers.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use tokio::time::sleep;

use super::{
    legacy,
    site::{STORY, Site, machine_name},
};
use crate::{
    cluster_api::infrastructure::{
        Core,
        objects::{items, taints},
        register,
        templates::{CLUSTER, template},
    },
    run::{condition, name},
};

pub async fn tell_all(site: &mut Site<'_>) -> Result<()> {
    let (.., [bound, other], node) = tokio::try_join!(
        scaling_from_zero_respects_taints(site),
        a_changed_template_drifts(site),
        a_marked_machine_is_replaced(site),
        legacy::scale_up(site),
        a_taint_is_removed_in_place(site),
    )?;
    kill_during_launches(site).await?;
    register_again(site, &node).await?;
    legacy::bind(site, &bound).await?;
    site.start_tenon_again()?;
    site.gets_taints(&node, &["kept:NoSchedule"]).await?;
    assert_eq!(machine_name(&site.settled("edit", 1, None).await?[0]), node);
    legacy::only_the_bound_machine_goes(site, &other).await?;
    deletion_waits_out_a_pause_and_takes_one_machine(site).await
}

async fn scaling_from_zero_respects_taints(site: &Site<'_>) -> Result<()> {
    site.offer("zero", "cheap", "1", &["gpu=yes:NoSchedule:Always", "boot:NoSchedule:OnInitialization"]).await?;
    site.offer("zero", "dear", "2", &[]).await?;
    site.add_pool("zero").await?;
    site.deploy("zero", "plain", 1, &[]).await?;
    let plain = site.node_of("plain").await?;
    assert_eq!(plain["metadata"]["labels"]["node.kubernetes.io/instance-type"], "dear");
    site.gets_taints(name(&plain), &[]).await?;

    site.deploy("zero", "tolerant", 1, &["gpu"]).await?;
    let booting = async || {
        let nodes = site.of_story("Node", "zero").await?;
        // It may be cordoned too, since steering holds it until it is initialized.
        let both = ["boot:NoSchedule", "gpu=yes:NoSchedule"].map(String::from);
        let node = nodes.iter().find(|node| both.iter().all(|taint| taints(node).contains(taint)));
        let node = name(node.with_context(|| format!("the Nodes are {}", json!(nodes)))?);
        site.objects.untaint(node, "boot").await.map(|()| node.to_owned())
    };
    let node = site.eventually("a Node with both taints", booting).await?;
    assert_eq!(name(&site.node_of("tolerant").await?), node);
    site.settled("zero", 2, None).await?;
    site.gets_taints(&node, &["gpu=yes:NoSchedule"]).await?;

    let config = site.objects.get("KubeadmConfig", &node).await?;
    let registered = items(&config["spec"]["joinConfiguration"]["nodeRegistration"]["taints"]);
    assert_eq!(registered.map(|taint| &taint["key"]).collect::<Vec<_>>(), ["boot", "karpenter.sh/unregistered"]);
    let machine = site.objects.get("Machine", &node).await?;
    assert_eq!(
        items(&machine["metadata"]["ownerReferences"]).map(|owner| &owner["kind"]).collect::<Vec<_>>(),
        ["Cluster"]
    );
    assert_eq!(site.objects.get("MachineDeployment", "cheap").await?["spec"]["replicas"], 0);
    Ok(())
}

async fn a_changed_template_drifts(site: &Site<'_>) -> Result<()> {
    site.begin("drift", 1).await?;
    let old = site.settled("drift", 1, None).await?.remove(0);
    site.node_of("drift").await?;
    let mut second = template("LabMachineTemplate", "second");
    second["spec"]["template"]["spec"]["image"] = "second".into();
    site.lab.apply(&second).await?;
    let patch = json!({"spec": {"template": {"spec": {"infrastructureRef": {"name": "second"}}}}});
    site.objects.patch("MachineDeployment", "drift", patch).await?;

    let new = machine_name(&site.settled("drift", 1, Some(&old)).await?[0]);
    assert_eq!(site.objects.get("LabMachine", &new).await?["spec"]["image"], "second");
    assert_eq!(name(&site.node_of("drift").await?), new);
    Ok(())
}

async fn a_marked_machine_is_replaced(site: &Site<'_>) -> Result<()> {
    site.begin("sick", 2).await?;
    let claims = site.settled("sick", 2, None).await?;
    let sick = machine_name(&claims[0]);
    if site.core == Core::Real {
        let spec = json!({"clusterName": CLUSTER, "selector": {"matchLabels": {STORY: "sick"}}});
        let check = json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineHealthCheck", "metadata": {"name": "sick"}, "spec": spec});
        site.lab.apply(&check).await?;
        let patch = json!({"metadata": {"annotations": {"cluster.x-k8s.io/remediate-machine": ""}}});
        site.objects.patch("Machine", &sick, patch).await?;
    } else {
        let conditions = ["HealthCheckSucceeded", "OwnerRemediated"].map(|type_| {
            json!({"type": type_, "status": "False", "reason": "Unhealthy", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"})
        });
        site.objects.patch_status("Machine", &sick, json!({"conditions": conditions})).await?;
    }
    let after = site.settled("sick", 2, Some(&claims[0])).await?;
    assert!(after.iter().any(|claim| name(claim) == name(&claims[1])), "the healthy Machine went too");
    Ok(())
}

/// Returns the Node.
async fn a_taint_is_removed_in_place(site: &Site<'_>) -> Result<String> {
    site.offer("edit", "edit", "1", &["dropped:NoSchedule:Always"]).await?;
    site.add_pool("edit").await?;
    site.deploy("edit", "edit", 1, &["dropped", "kept"]).await?;
    let node = machine_name(&site.settled("edit", 1, None).await?[0]);
    site.gets_taints(&node, &["dropped:NoSchedule"]).await?;
    site.offer("edit", "edit", "1", &["kept:NoSchedule:Always"]).await?;
    site.gets_taints(&node, &["kept:NoSchedule"]).await?;
    Ok(node)
}

/// While Tenon is down, since it takes the deletion of a Node as an order to remove the Machine.
async fn register_again(site: &Site<'_>, node: &str) -> Result<()> {
    site.objects.patch("Node", node, json!({"metadata": {"finalizers": null}})).await?;
    site.objects.delete("Node", node).await?;
    register(&site.objects, node, &site.objects.get("Machine", node).await?["spec"]).await?;
    let found = taints(&site.objects.get("Node", node).await?);
    assert!(found.contains(&"karpenter.sh/unregistered:NoExecute".into()), "{found:?}");
    assert!(!found.contains(&"dropped:NoSchedule".into()), "{found:?}");
    Ok(())
}

/// Kills Tenon as soon as it has made a Machine, which is before the claim can have recorded it.
async fn kill_during_launches(site: &Site<'_>) -> Result<()> {
    site.begin("kill", 3).await?;
    site.tenon.wait_until("a Machine", async || Ok(!site.of_story("Machine", "kill").await?.is_empty())).await?;
    site.tenon.kill()
}

async fn deletion_waits_out_a_pause_and_takes_one_machine(site: &Site<'_>) -> Result<()> {
    let claims = site.settled("kill", 3, None).await?;
    let machines = async || -> Result<Vec<String>> {
        let live =
            site.objects.list("Machine").await?.into_iter().filter(|it| it["metadata"]["deletionTimestamp"].is_null());
        Ok(live.map(|machine| name(&machine).to_owned()).collect())
    };
    let mut before = machines().await?;
    site.objects.patch("Cluster", CLUSTER, json!({"spec": {"paused": true}})).await?;
    site.objects.delete("NodeClaim", name(&claims[0])).await?;
    let drained =
        async || Ok(condition(&site.objects.get("NodeClaim", name(&claims[0])).await?, "Drained")["status"] == "True");
    site.tenon.wait_until("the drain", drained).await?;
    sleep(Duration::from_secs(3)).await;
    assert_eq!(machines().await?, before);
    site.objects.get("Node", &machine_name(&claims[0])).await?;

    site.objects.patch("Cluster", CLUSTER, json!({"spec": {"paused": false}})).await?;
    site.settled("kill", 3, Some(&claims[0])).await?;
    let after = machines().await?;
    before.retain(|machine| !after.contains(machine));
    assert_eq!(before, [machine_name(&claims[0])]);
    Ok(())
}
