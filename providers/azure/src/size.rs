//! From a VM size's hardware to its labels and to what pods can use of it.

use tenon_model::{InstanceType, Labels, Offering, Resources, keys};

const MIB: i64 = 1 << 20;
/// The OS disk of a default AKSNodeClass.
const DISK: i64 = 128_000_000_000;
/// AKS's default on an overlay network.
const PODS: i64 = 250;

/// What AKS reserves of each band of an amount: where the band ends, and the percentage.
type Bands = [(i64, i64)];
const RESERVED_CORES: &Bands = &[(1, 6), (2, 4), (4, 2), (i64::MAX, 1)];
const RESERVED_GIB: &Bands = &[(4, 25), (8, 20), (16, 10), (128, 6), (i64::MAX, 2)];
const EVICTION_THRESHOLD: i64 = 750 * MIB;

/// The parts of a name such as `Standard_NC24ads_A100_v4`, and what the name does not tell.
pub struct Size {
    pub family: &'static str,
    pub cpus: i64,
    pub features: &'static str,
    pub gpus: Option<(&'static str, i64)>,
    pub version: u8,
    pub memory_gib: i64,
    pub price: f64,
}

impl Size {
    pub fn instance_type(&self, offerings: Vec<Offering>) -> InstanceType {
        let gpu = self.gpus.map(|(name, _)| format!("_{name}")).unwrap_or_default();
        let name = format!("Standard_{}{}{}{gpu}{}", self.family, self.cpus, self.features, self.version_suffix());
        let capacity = self.capacity();
        let mut allocatable = capacity.clone();
        allocatable.subtract(&Resources::from_iter([
            (keys::CPU, reserved(RESERVED_CORES, self.cpus, 1000)),
            (keys::MEMORY, reserved(RESERVED_GIB, self.memory_gib, 1024) * MIB + EVICTION_THRESHOLD),
        ]));
        let labels = self.labels(&name);
        InstanceType { name: name.into(), labels, capacity, allocatable, offerings, ..InstanceType::default() }
    }

    fn version_suffix(&self) -> String {
        if self.version == 1 { String::new() } else { format!("_v{}", self.version) }
    }

    fn labels(&self, name: &str) -> Labels {
        let (cpus, memory) = (self.cpus.to_string(), (self.memory_gib * 1024).to_string());
        let standard = [
            (keys::INSTANCE_TYPE, name),
            (keys::ARCH, if self.features.contains('p') { "arm64" } else { "amd64" }),
            (keys::OS, "linux"),
            (keys::REGION, crate::REGION),
            ("kubernetes.azure.com/os-sku", "Ubuntu"),
            ("kubernetes.azure.com/sku-cpu", &cpus),
            ("kubernetes.azure.com/sku-memory", &memory),
        ];
        let mut own = vec![
            ("name", name.to_owned()),
            ("family", self.family[..1].to_owned()),
            ("series", format!("{}{}{}", self.family, self.features, self.version_suffix())),
            ("version", self.version.to_string()),
            ("cpu", cpus.clone()),
            ("memory", memory.clone()),
            ("gpu-count", self.gpus.map_or(0, |(_, count)| count).to_string()),
            ("storage-premium-capable", (self.features.contains('s') || self.family == "DS").to_string()),
        ];
        if let Some((gpu, _)) = self.gpus {
            own.extend([("gpu-name", gpu.to_owned()), ("gpu-manufacturer", "nvidia".to_owned())]);
        }
        let own = own.into_iter().map(|(key, value)| (format!("karpenter.azure.com/sku-{key}").into(), value.into()));
        standard.into_iter().map(|(key, value)| (key.into(), value.into())).chain(own).collect()
    }

    fn capacity(&self) -> Resources {
        // Hypervisor and kernel take an estimated 7.5%.
        let memory = self.memory_gib * 1024 * MIB * 925 / 1000;
        let gpus = self.gpus.map(|(_, count)| ("nvidia.com/gpu", count));
        [(keys::CPU, self.cpus * 1000), (keys::MEMORY, memory), (keys::PODS, PODS), (keys::EPHEMERAL_STORAGE, DISK)]
            .into_iter()
            .chain(gpus)
            .collect()
    }
}

/// In steps of which `steps_per_unit` make one unit of the amount.
fn reserved(bands: &Bands, amount: i64, steps_per_unit: i64) -> i64 {
    let starts = [0].into_iter().chain(bands.iter().map(|(end, _)| *end));
    let shares = bands.iter().zip(starts).map(|((end, percent), start)| (amount.min(*end) - start).max(0) * percent);
    shares.sum::<i64>() * steps_per_unit / 100
}
