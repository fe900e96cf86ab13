//! Resources that were there before the provider came.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Azure, CLUSTER, IMAGE_VERSION, compute, machines, provider_id, subnet_id};

/// A machine, a VM or a NIC to plant.
#[derive(Clone, Debug)]
pub struct Plant {
    pub name: String,
    pub size: String,
    /// `1`, `2` or `3`, or empty for none.
    pub zone: String,
    pub spot: bool,
    pub tags: BTreeMap<String, String>,
    /// With `None` it records no creation time.
    pub age: Option<Duration>,
    /// An Ubuntu image definition.
    pub image: String,
    pub image_version: String,
    pub kubernetes_version: String,
}

impl Plant {
    /// Somebody else's: an hour old, without tags.
    pub fn foreign(name: &str) -> Self {
        Self {
            name: name.into(),
            size: "Standard_D2s_v3".into(),
            zone: "1".into(),
            spot: false,
            tags: BTreeMap::new(),
            age: Some(Duration::from_secs(3600)),
            image: "2404gen2containerd".into(),
            image_version: IMAGE_VERSION.into(),
            kubernetes_version: "1.34.1".into(),
        }
    }

    /// The VM or NIC `aks-CLAIM`, with the tags that Karpenter's default mode gives it.
    pub fn karpenter_vm(pool: &str, claim: &str) -> Self {
        Self::foreign(&format!("aks-{claim}"))
            .tag("karpenter.azure.com_cluster", CLUSTER)
            .tag("karpenter.sh_nodepool", pool)
            .tag("compute.aks.billing", "linux")
    }

    /// The machine `CLAIM`, with the tags that Karpenter gives it.
    pub fn karpenter_machine(pool: &str, claim: &str) -> Self {
        Self { name: claim.into(), ..Self::karpenter_vm(pool, claim) }
            .tag("karpenter.azure.com_aksmachine_nodeclaim", claim)
    }

    pub fn tag(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.into(), value.into());
        self
    }

    /// The image as a plain VM refers to it, in the community gallery.
    pub fn community_image_id(&self) -> String {
        let gallery = "AKSUbuntu-38d80f77-467a-481f-a8d4-09b6d4220bd2";
        format!("/CommunityGalleries/{gallery}/images/{}/versions/{}", self.image, self.image_version)
    }

    fn created(&self) -> Option<Timestamp> {
        self.age.map(|age| Timestamp::now() - age)
    }

    fn as_machine(&self) -> Value {
        let zones: Vec<_> = [&self.zone].into_iter().filter(|zone| !zone.is_empty()).collect();
        json!({"zones": zones, "properties": {
            "hardware": {"vmSize": self.size},
            "network": {"vnetSubnetID": subnet_id("nodes")},
            "operatingSystem": {"osType": "Linux", "osSKU": "Ubuntu", "osDiskSizeGB": 128},
            "kubernetes": {"orchestratorVersion": self.kubernetes_version, "maxPods": 250},
            "nodeImageVersion": format!("AKSUbuntu-{}-{}", self.image, self.image_version),
            "priority": if self.spot { "Spot" } else { "Regular" },
            "mode": "User",
            "tags": self.tags,
        }})
    }
}

impl Azure {
    /// Adds a running machine with its VM and NIC, and returns its provider ID.
    pub fn plant_machine(&self, plant: &Plant) -> String {
        let mut state = self.state();
        state.machines.insert(plant.name.clone(), machines::stored(&plant.name, plant.as_machine(), plant.created()));
        state.boot_machine(&plant.name);
        provider_id(&machines::vm_name(&plant.name))
    }

    /// Adds a running VM with its NIC, and returns its provider ID. Unlike a machine's, this NIC outlives its VM, so
    /// a caller has to delete both.
    pub fn plant_vm(&self, plant: &Plant) -> String {
        let image = json!({"communityGalleryImageId": plant.community_image_id()});
        let machine = plant.as_machine();
        self.state().add_vm(
            &plant.name,
            compute::vm(&plant.name, &machine, image, plant.created(), "Detach"),
            &machine,
        );
        provider_id(&plant.name)
    }

    /// Adds a NIC without a VM. Azure refuses to delete it while it is `reserved` for a VM that failed.
    pub fn plant_nic(&self, plant: &Plant, reserved: Duration) {
        let mut state = self.state();
        state.nics.insert(plant.name.clone(), compute::nic(&plant.name, &json!(plant.tags), None));
        state.reserved_nics.insert(plant.name.clone(), Instant::now() + reserved);
    }
}
