//! What Karpenter's default mode leaves behind.

use std::time::Duration;

use serde_json::json;
use tenon_azure_mock::{IMAGE_VERSION, Plant};
use tenon_provider::{Claim, Error, Node};

use super::{
    MACHINE_ID, World, claim, claim_path, class,
    classes::{NEWER, image_version},
    listed, recorded, resolve, until,
};

#[tokio::test]
async fn no_node_drifts_until_the_next_image_is_published() {
    let mut world = World::new();
    world.variables.insert("KUBELET_IDENTITY_CLIENT_ID", "kubelet".into());
    let plant = Plant::karpenter_vm("pool", "old");
    let id = world.azure.plant_vm(&plant);
    world.azure.publish_images(NEWER);
    let (provider, mut class) = (world.connect().await, class(json!({})));
    class.status =
        json!({"kubernetesVersion": "1.34.1", "images": [{"id": plant.community_image_id(), "requirements": []}]});
    let old = recorded("old", provider.get(&id).await.unwrap());
    assert_eq!(old.image_id.as_deref(), Some(plant.community_image_id().as_str()));
    for _ in 0..2 {
        resolve(&*provider, &mut class).await;
        assert_eq!((image_version(&class), provider.drift(&old, &class).await), (IMAGE_VERSION, Ok(None)));
    }
    assert_eq!(class.status["images"][0]["id"], plant.community_image_id());
    let new = world.launch(&*provider, "new", &class).await;
    assert_eq!(new.image_id.as_deref(), Some(&*format!("AKSUbuntu-2404gen2containerd-{IMAGE_VERSION}")));
    assert_eq!(provider.drift(&new, &class).await, Ok(None));
    for (identity, expected) in [("kubelet", None), ("", None), ("other", Some("KubeletIdentityDrift"))] {
        let labels = [("kubernetes.azure.com/kubelet-identity-client-id".into(), identity.into())].into();
        let claim = Claim { node: Some(Node { labels, ..Node::default() }), ..old.clone() };
        assert_eq!(provider.drift(&claim, &class).await.unwrap().as_deref(), expected);
    }
    world.azure.publish_images("202701.01.0");
    resolve(&*world.connect().await, &mut class).await;
    assert_eq!(provider.drift(&old, &class).await.unwrap().unwrap(), "ImageDrift");
}

#[tokio::test]
async fn a_launch_that_karpenter_began_is_not_bought_again() {
    let world = World::new();
    let (provider, class) = world.ready().await;
    let vm = world.azure.plant_vm(&Plant::karpenter_vm("pool", "vm"));
    let machine = world.azure.plant_machine(&Plant::karpenter_machine("pool", "machine"));
    for (name, id) in [("vm", vm), ("machine", machine)] {
        let instance = provider.create(&claim(name), &class).await.unwrap();
        assert_eq!((instance.provider_id.as_str(), instance.allocatable.is_empty()), (id.as_str(), false));
        assert_eq!(instance.annotations.contains_key(MACHINE_ID), name == "machine");
        world.delete(&*provider, &claim(name)).await;
    }
    assert!(world.azure.launches().is_empty() && world.azure.vms().is_empty() && world.azure.nics().is_empty());
}

#[tokio::test]
async fn a_plain_vm_goes_with_its_nic_and_a_foreign_one_stays() {
    let world = World::new();
    let provider = world.connect().await;
    let own = world.azure.plant_vm(&Plant { age: None, ..Plant::karpenter_vm("pool", "old") });
    let foreign = world.azure.plant_vm(&Plant::karpenter_vm("pool", "far").tag("karpenter.azure.com_cluster", "far"));
    assert_eq!(listed(&*provider).await, [own.as_str()]);
    assert_eq!(provider.list().await.unwrap()[0].created, None);
    assert_eq!(
        provider.delete(&Claim { provider_id: Some(foreign.into()), ..claim("far") }).await,
        Err(Error::NotFound)
    );
    let elsewhere = own.replace("mc_lab", "mc_other");
    assert!(matches!(provider.get(&elsewhere).await, Err(Error::Other(message)) if message.contains("resource group")));
    world.delete(&*provider, &Claim { provider_id: Some(own.into()), ..Claim::default() }).await;
    assert_eq!(world.azure.count("DELETE", "forceDeletion=true"), 1);
    for left in [world.azure.vms(), world.azure.nics()] {
        assert_eq!(Vec::from_iter(left.into_keys()), ["aks-far"]);
    }
}

#[tokio::test]
async fn only_nics_that_are_surely_leaked_are_collected() {
    let world = World::new();
    let provider = world.connect().await;
    let nic = |name| Plant::karpenter_vm("pool", name);
    world.azure.plant_vm(&nic("attached"));
    world.azure.plant_nic(&nic("held"), Duration::from_hours(1));
    let theirs = nic("theirs").tag("karpenter.azure.com_cluster", "another");
    for plant in [nic("claimed"), nic("doubtful"), nic("leaked"), theirs, Plant::foreign("aks-untagged"), nic("zlast")]
    {
        world.azure.plant_nic(&plant, Duration::ZERO);
    }
    world.store_claim(&claim("claimed"));
    world.store(&claim_path("doubtful"), Err(Error::Other("the API server is down".into())));
    tokio::select! {
        answer = provider.maintain() => panic!("{answer:?}"),
        () = until(|| world.azure.count("DELETE", "aks-zlast") == 1) => world.azure.finish_operations(),
    }
    let kept = ["attached", "claimed", "doubtful", "held", "theirs", "untagged"].map(|name| format!("aks-{name}"));
    assert_eq!(Vec::from_iter(world.azure.nics().into_keys()), kept);
}
