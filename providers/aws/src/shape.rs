//! From an instance type's hardware to its labels and to what pods can use of it.

use tenon_model::{InstanceType, Labels, Offering, Resources, Text, keys};

const MIB: i64 = 1 << 20;
/// The root volume of a default EC2NodeClass.
const DISK: i64 = 20 << 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Maker {
    Intel,
    Amd,
    Aws,
}

#[derive(Clone, Copy)]
pub enum Device {
    Nvidia { name: &'static str, memory_mib: u32 },
    Neuron { name: &'static str, cores: i64 },
}

pub struct Shape {
    pub family: &'static str,
    pub size: String,
    pub maker: Maker,
    pub cpus: i64,
    pub memory_mib: i64,
    /// What its network interfaces have addresses for.
    pub pods: i64,
    pub network_mbps: u32,
    pub ebs_mbps: u32,
    pub nvme_gb: u32,
    pub devices: Option<(Device, i64)>,
    pub price: f64,
}

/// EKS Auto Mode's pools use Karpenter's label names in another domain.
pub fn label_keys(name: &str) -> [Text; 2] {
    ["karpenter.k8s.aws", "eks.amazonaws.com"].map(|domain| format!("{domain}/{name}").into())
}

impl Shape {
    /// The name of a size in every family but the burstable ones.
    pub fn size_with(cpus: i64) -> String {
        match cpus {
            1 => "medium".to_owned(),
            2 => "large".to_owned(),
            4 => "xlarge".to_owned(),
            _ => format!("{}xlarge", cpus / 4),
        }
    }

    pub fn instance_type(&self, offerings: Vec<Offering>) -> InstanceType {
        let name = format!("{}.{}", self.family, self.size);
        let capacity = self.capacity();
        let mut allocatable = capacity.clone();
        allocatable.subtract(&self.overhead());
        let labels = self.labels(&name);
        InstanceType { name: name.into(), labels, capacity, allocatable, offerings, ..InstanceType::default() }
    }

    fn labels(&self, name: &str) -> Labels {
        let arch = if self.maker == Maker::Aws { "arm64" } else { "amd64" };
        let standard =
            [(keys::INSTANCE_TYPE, name), (keys::ARCH, arch), (keys::OS, "linux"), (keys::REGION, crate::REGION)];
        let own =
            self.traits().into_iter().chain(self.device_traits()).flat_map(|(name, value)| {
                label_keys(&format!("instance-{name}")).map(|key| (key, value.as_str().into()))
            });
        standard.into_iter().map(|(key, value)| (key.into(), value.into())).chain(own).collect()
    }

    fn traits(&self) -> Vec<(&'static str, String)> {
        let (category, rest) = self.family.split_at(self.family.find(char::is_numeric).unwrap_or_default());
        let maker = match self.maker {
            Maker::Intel => "intel",
            Maker::Amd => "amd",
            Maker::Aws => "aws",
        };
        let without_encryption = ["c6g", "m5", "m6g", "r5", "r6g", "t3", "t4g", "g5g"];
        let encrypts =
            !["c5", "c5d"].contains(&self.family) && !without_encryption.iter().any(|old| self.family.starts_with(old));
        let mut traits = vec![
            ("category", category.to_owned()),
            ("family", self.family.to_owned()),
            ("generation", rest.chars().take_while(char::is_ascii_digit).collect()),
            ("size", self.size.clone()),
            ("cpu", self.cpus.to_string()),
            ("cpu-manufacturer", maker.to_owned()),
            ("memory", self.memory_mib.to_string()),
            ("hypervisor", "nitro".to_owned()),
            ("network-bandwidth", self.network_mbps.to_string()),
            ("ebs-bandwidth", self.ebs_mbps.to_string()),
            ("encryption-in-transit-supported", encrypts.to_string()),
            ("capability-flex", self.family.ends_with("-flex").to_string()),
            ("tenancy", "default".to_owned()),
        ];
        traits.extend((self.nvme_gb > 0).then(|| ("local-nvme", self.nvme_gb.to_string())));
        traits
    }

    fn device_traits(&self) -> Vec<(&'static str, String)> {
        match self.devices {
            None => Vec::new(),
            Some((Device::Nvidia { name, memory_mib }, count)) => vec![
                ("gpu-name", name.to_owned()),
                ("gpu-manufacturer", "nvidia".to_owned()),
                ("gpu-count", count.to_string()),
                ("gpu-memory", memory_mib.to_string()),
            ],
            Some((Device::Neuron { name, .. }, count)) => vec![
                ("accelerator-name", name.to_owned()),
                ("accelerator-manufacturer", "aws".to_owned()),
                ("accelerator-count", count.to_string()),
            ],
        }
    }

    fn capacity(&self) -> Resources {
        // Graviton's firmware keeps 64 MiB; hypervisor and kernel take an estimated 7.5% of the rest.
        let memory_mib = (self.memory_mib - if self.maker == Maker::Aws { 64 } else { 0 }) * 925 / 1000;
        let mut capacity = Resources::from_iter([
            (keys::CPU, self.cpus * 1000),
            (keys::MEMORY, memory_mib * MIB),
            (keys::PODS, self.pods),
            (keys::EPHEMERAL_STORAGE, DISK),
        ]);
        match self.devices {
            None => {}
            Some((Device::Nvidia { .. }, count)) => capacity.set("nvidia.com/gpu", count),
            Some((Device::Neuron { cores, .. }, count)) => {
                capacity.set("aws.amazon.com/neuron", count);
                capacity.set("aws.amazon.com/neuroncore", count * cores);
            }
        }
        capacity
    }

    /// What the kubelet of an EKS image reserves, plus its eviction thresholds.
    fn overhead(&self) -> Resources {
        let first_cores: i64 = [60, 10, 5, 5].into_iter().take(self.cpus as usize).sum();
        Resources::from_iter([
            (keys::CPU, first_cores + (self.cpus - 4).max(0) * 5 / 2),
            (keys::MEMORY, (255 + 11 * self.pods + 100) * MIB),
            (keys::EPHEMERAL_STORAGE, 1024 * MIB + DISK / 10),
        ])
    }
}
