//! The labels of sizes and offerings. They equal Karpenter's, or its nodes would drift from their pools.

use tenon_provider::{Labels, Text, keys};

use super::{Size, gpu::Gpu, name::Name};
use crate::{
    class::{ImageFamily, LABEL_KEYS, Spec},
    settings::NodeDefaults,
};

/// The zone of a VM that is in no zone.
pub const REGIONAL: &str = "0";
pub const GENERATION_LABEL: &str = "karpenter.azure.com/sku-hyperv-generation";
pub const ULTRA_SSD_LABEL: &str = "karpenter.azure.com/sku-storage-ultra-ssd";
pub const MODE_LABEL: &str = "kubernetes.azure.com/mode";
/// Azure Disk's volumes name their zone by it. It is empty where there is none.
pub const DISK_ZONE_LABEL: &str = "topology.disk.csi.azure.com/zone";
const FIPS_LABEL: &str = "kubernetes.azure.com/fips_enabled";

/// Keys that a pool cannot make true by asking, even where no size has them.
pub fn provider_keys() -> impl Iterator<Item = Text> {
    LABEL_KEYS.into_iter().filter(|key| key.contains("/sku-")).chain([FIPS_LABEL]).map(Into::into)
}

pub fn zone_label(location: &str, zone: Option<&str>) -> String {
    zone.map_or(REGIONAL.into(), |zone| format!("{}-{zone}", location.to_lowercase()))
}

/// Those that follow from where and how a VM is bought.
pub fn place_labels(zone: &str, capacity_type: &str, ultra_ssd: bool) -> Labels {
    let (scope, disk_zone) = if zone == REGIONAL { ("regional", "") } else { ("zonal", zone) };
    let priority = if capacity_type == keys::SPOT { "spot" } else { "regular" };
    let labels = [
        (keys::ZONE, zone),
        (DISK_ZONE_LABEL, disk_zone),
        ("karpenter.azure.com/placement-scope", scope),
        (keys::CAPACITY_TYPE, capacity_type),
        ("kubernetes.azure.com/priority", priority),
        ("kubernetes.azure.com/scalesetpriority", priority),
        (ULTRA_SSD_LABEL, if ultra_ssd { "true" } else { "false" }),
    ];
    labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// Those that all of a class's sizes share.
pub fn of_class(spec: &Spec, defaults: &NodeDefaults, location: &str) -> Labels {
    let os = if spec.image_family == ImageFamily::AzureLinux { "AzureLinux" } else { "Ubuntu" };
    let cluster = defaults.node_resource_group.as_deref().map(cluster_label);
    let labels = [
        (keys::OS, Some("linux")),
        (keys::REGION, Some(location)),
        ("kubernetes.azure.com/os-sku", Some(os)),
        ("kubernetes.azure.com/cluster", cluster.as_deref()),
        (FIPS_LABEL, spec.is_fips().then_some("true")),
    ];
    labels.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect()
}

pub fn of_size(size: &Size, name: &Name) -> Labels {
    let (cpus, memory, gpu) = (size.cpus.to_string(), size.memory_mib().to_string(), Gpu::of(&size.name));
    let standard = [
        (keys::INSTANCE_TYPE, &size.name),
        (keys::ARCH, &size.architecture),
        ("kubernetes.azure.com/sku-cpu", &cpus),
        ("kubernetes.azure.com/sku-memory", &memory),
    ];
    let own = [
        ("name", Some(size.name.clone())),
        ("family", Some(name.family[..1].to_owned())),
        ("series", Some(name.series())),
        ("version", Some(name.version().to_owned())),
        ("cpu", Some(cpus.clone())),
        ("memory", Some(memory.clone())),
        ("gpu-count", Some(size.gpus.to_string())),
        ("gpu-manufacturer", gpu.map(|gpu| gpu.maker.to_owned())),
        ("gpu-name", gpu.and(name.accelerator).map(str::to_owned)),
        ("networking-accelerated", size.accelerated_networking.map(|it| it.to_string())),
        ("storage-premium-capable", Some(size.premium_storage.to_string())),
        ("storage-ephemeralos-maxsize", (size.ephemeral_disk_gb > 0).then(|| size.ephemeral_disk_gb.to_string())),
        ("hyperv-generation", <[u8; 1]>::try_from(&size.generations[..]).ok().map(|[only]| only.to_string())),
    ];
    let own =
        own.into_iter().filter_map(|(key, it)| Some((format!("karpenter.azure.com/sku-{key}").into(), it?.into())));
    standard.into_iter().map(|(key, value)| (key.into(), value.into())).chain(own).collect()
}

/// The node resource group, as AKS makes a label's value of it.
fn cluster_label(group: &str) -> String {
    let mut value: String = group.replace(['(', ')'], "-").chars().take(63).collect();
    if value.ends_with(['-', '_', '.']) {
        value = value.chars().take(62).chain(['z']).collect();
    }
    value
}
