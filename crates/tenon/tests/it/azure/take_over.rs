//! A plain VM with its Node, its claim and its class, as Karpenter's default mode leaves them.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tenon_api::NodePool;
use tenon_azure_mock::{Azure, Plant};
use tenon_lab::Lab;

use super::{class, node};
use crate::{
    cloud::{Cloud, Site, deployment, met, pool, store},
    run::{KARPENTER, condition, is_ready, name},
};

/// The name of the pool and of the class.
pub const LEGACY: &str = "legacy";
const CLAIM: &str = "legacy-x7k2p";
pub const VM: &str = "aks-legacy-x7k2p";
/// What Karpenter computes for a class with an empty spec.
const CLASS_HASH: &str = "11637731675550486674";

pub async fn leave_behind(lab: &Lab, azure: &Azure) -> Result<()> {
    let kubernetes_version = lab.client().apiserver_version().await?.git_version.replace('v', "");
    let plant = Plant { kubernetes_version, ..Plant::karpenter_vm(LEGACY, CLAIM) };
    let provider_id = azure.plant_vm(&plant);
    // Karpenter was keeping this one for its next maintenance window.
    azure.publish_images("202609.03.0");

    let mut annotations = json!({
        "karpenter.azure.com/aksnodeclass-hash": CLASS_HASH, "karpenter.azure.com/aksnodeclass-hash-version": "v3",
    });
    let mut class = class(LEGACY, json!({}));
    class["metadata"]["annotations"] = annotations.clone();
    let requirements = json!([
        {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]},
        {"key": "karpenter.azure.com/sku-hyperv-generation", "operator": "In", "values": ["2"]},
    ]);
    let status = json!({
        "images": [{"id": plant.community_image_id(), "requirements": requirements}],
        "kubernetesVersion": plant.kubernetes_version,
        "conditions": met(&["ImagesReady", "KubernetesVersionReady", "SubnetsReady", "ValidationSucceeded", "Ready"]),
    });
    store(lab, class, status).await?;
    let pool = lab.apply(&pool::<Azure>(LEGACY, LEGACY, "on-demand")).await?;
    annotations["karpenter.sh/nodepool-hash"] = serde_json::from_value::<NodePool>(pool.clone())?.hash().into();
    annotations["karpenter.sh/nodepool-hash-version"] = "v3".into();

    let mut node = node(azure.joins().iter().find(|join| join.name == VM).context("the VM does not run")?);
    let mut labels = json!({"karpenter.sh/nodepool": LEGACY, "karpenter.sh/capacity-type": "on-demand"});
    for key in
        ["kubernetes.io/arch", "kubernetes.io/os", "node.kubernetes.io/instance-type", "topology.kubernetes.io/zone"]
    {
        labels[key] = node["metadata"]["labels"][key].clone();
    }
    let mut metadata = json!({"name": CLAIM, "labels": labels, "annotations": annotations, "finalizers": ["karpenter.sh/termination"]});
    let claim = json!({"apiVersion": KARPENTER, "kind": "NodeClaim", "metadata": metadata, "spec": pool["spec"]["template"]["spec"]});
    let status = json!({
        "providerID": provider_id, "nodeName": VM, "imageID": plant.community_image_id(),
        "capacity": node["status"]["capacity"], "allocatable": node["status"]["allocatable"],
        "conditions": met(&["Launched", "Registered", "Initialized", "Ready"]),
    });
    store(lab, claim, status).await?;

    metadata["name"] = VM.into();
    metadata["labels"]["karpenter.sh/registered"] = "true".into();
    metadata["labels"]["karpenter.sh/initialized"] = "true".into();
    node["metadata"] = metadata;
    lab.api("v1", "Node").await?.create(&Default::default(), &serde_json::from_value(node)?).await?;
    lab.apply(&deployment(&pool, 1)).await?;
    lab.wait_until("the pod to run", async || Ok(lab.list("v1", "Pod").await?.iter().any(is_ready))).await
}

/// Tenon asks about drift whenever it asks about tags, so new tags show that it has looked.
pub async fn keeps_the_vm_and_changes_its_tags(site: &Site<'_, Azure>) -> Result<()> {
    let classes = site.lab.api(Azure::CLASS.0, Azure::CLASS.1).await?;
    let resolved = async || {
        let images = &classes.get(LEGACY).await?.data["status"]["images"];
        ensure!(images.as_array().is_some_and(|images| images.len() > 1), "the images are {images}");
        Ok(())
    };
    site.eventually("the class to have Tenon's images", resolved).await?;
    site.patch_class(LEGACY, json!({"spec": {"tags": {"team": "blue"}}})).await?;
    let retagged =
        async || Ok([site.cloud.vms(), site.cloud.nics()].iter().all(|all| all[VM]["tags"]["team"] == "blue"));
    site.tenon.wait_until("the VM and its NIC to have the tag", retagged).await?;

    let claims = site.settled(&[]).await?;
    assert_eq!(claims.iter().map(name).collect::<Vec<_>>(), [CLAIM]);
    assert_ne!(condition(&claims[0], "Drifted")["status"], "True", "{}", claims[0]);
    assert_eq!(site.cloud.launches(), [""; 0]);
    Ok(())
}

/// The restart stands in for the ten minutes for which Tenon keeps the list of images.
pub async fn a_new_image_replaces_the_vm_with_a_machine(site: &mut Site<'_, Azure>) -> Result<()> {
    let old = site.claims(LEGACY).await?;
    site.cloud.publish_images("202610.01.0");
    site.restart()?;
    let new = site.settled(&old).await?.remove(0);
    let machine = &site.cloud.machines()[name(&new)]["properties"];
    assert_eq!(machine["nodeImageVersion"], "AKSUbuntu-2404gen2containerd-202610.01.0");
    assert_eq!(machine["tags"]["team"], "blue");
    let is_gone = async || Ok(!site.cloud.vms().contains_key(VM) && !site.cloud.nics().contains_key(VM));
    site.tenon.wait_until("the VM and its NIC to go", is_gone).await
}
