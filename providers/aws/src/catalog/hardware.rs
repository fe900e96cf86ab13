//! An instance type, as DescribeInstanceTypes describes it.

use serde::{Deserialize, Serialize};

/// Texts are as EC2 spells them. Users keep these in files, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Hardware {
    /// Such as `m5.large`.
    pub name: String,
    /// `processorInfo.supportedArchitectures`, such as `x86_64` or `arm64`.
    pub architectures: Vec<String>,
    /// `vCpuInfo.defaultVCpus`.
    pub vcpus: u32,
    pub memory_mib: u32,
    /// `supportedUsageClasses`, such as `on-demand` and `spot`.
    pub usage_classes: Vec<String>,
    /// Empty on bare metal.
    pub hypervisor: String,
    /// `processorInfo.manufacturer`.
    pub cpu_manufacturer: String,
    /// `processorInfo.sustainedClockSpeedInGhz`.
    pub clock_ghz: Option<f64>,
    /// `processorInfo.supportedFeatures`, such as `nested-virtualization`.
    pub cpu_features: Vec<String>,
    /// Whether `nitroEnclavesSupport` is `supported`.
    pub nitro_enclaves: Option<bool>,
    /// `ebsInfo.ebsOptimizedInfo.maximumBandwidthInMbps`, only if `ebsOptimizedSupport` is `default`.
    pub ebs_mbps: Option<u32>,
    pub ebs_attachments: Option<EbsAttachments>,
    /// `instanceStorageInfo.totalSizeInGB`.
    pub local_storage_gb: Option<u32>,
    /// Whether there is such storage, and its `nvmeSupport` is not `unsupported`.
    pub local_nvme: bool,
    /// `networkInfo.networkCards`, in order of `networkCardIndex`.
    pub network_cards: Vec<NetworkCard>,
    pub default_network_card: u32,
    pub ipv4_per_interface: u32,
    /// Whether `enaSupport` is not `unsupported`.
    pub ena: bool,
    /// `networkInfo.efaInfo.maximumEfaInterfaces`.
    pub efa_interfaces: u32,
    pub encryption_in_transit: bool,
    /// `placementGroupInfo.supportedStrategies`.
    pub placement_strategies: Vec<String>,
    /// `gpuInfo.gpus`.
    pub gpus: Vec<Device>,
    /// `inferenceAcceleratorInfo.accelerators`.
    pub accelerators: Vec<Device>,
    /// `neuronInfo.neuronDevices`.
    pub neuron_devices: Vec<Device>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct NetworkCard {
    /// `maximumNetworkInterfaces`.
    pub interfaces: u32,
    /// `baselineBandwidthInGbps`.
    pub baseline_gbps: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EbsAttachments {
    /// `ebsInfo.maximumEbsAttachments`, which includes the root volume.
    pub maximum: u32,
    /// Whether `ebsInfo.attachmentLimitType` is `shared`, so that network interfaces count against the maximum.
    pub shared: bool,
}

/// Alike GPUs or accelerators.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Device {
    pub name: String,
    /// EC2 gives none for Neuron devices.
    pub manufacturer: String,
    pub count: u32,
    /// `memoryInfo.sizeInMiB`, of each.
    pub memory_mib: u32,
    /// `coreInfo.count`, of each Neuron device.
    pub cores: u32,
}

impl Hardware {
    /// In Kubernetes' spelling. `None` for Macs and others that run no nodes.
    pub fn architecture(&self) -> Option<&'static str> {
        self.architectures.iter().find_map(|name| super::images::architecture(name))
    }

    pub fn family(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub fn size(&self) -> &str {
        self.name.split_once('.').map_or("", |(_, size)| size)
    }
}
