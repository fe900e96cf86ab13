//! The survey that needs no account: the common families in us-east-1.

use std::{collections::BTreeSet, sync::LazyLock};

use tenon_provider::keys;

use super::{Hardware, NetworkCard, Survey, attachments, general, special};

/// Three, as most clusters have subnets in three zones.
const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];

#[derive(Clone, Copy, PartialEq)]
pub enum Maker {
    Intel,
    Amd,
    Aws,
}

#[derive(Clone, Copy)]
pub enum Device {
    Nvidia { name: &'static str, memory_mib: u32 },
    Neuron { name: &'static str, cores: u32 },
}

/// One row of the tables.
pub struct Shape {
    pub family: &'static str,
    pub size: String,
    pub maker: Maker,
    pub cpus: u32,
    pub memory_mib: u32,
    /// What its network interfaces have addresses for.
    pub pods: u32,
    pub network_mbps: u32,
    pub ebs_mbps: u32,
    pub nvme_gb: u32,
    pub devices: Option<(Device, u32)>,
    pub price: f64,
}

pub fn survey() -> &'static Survey {
    static SURVEY: LazyLock<Survey> = LazyLock::new(|| {
        let mut survey = Survey { region: "us-east-1".into(), ..Survey::default() };
        for shape in general::shapes().chain(special::shapes()) {
            let hardware = shape.hardware();
            survey.offerings.insert(hardware.name.clone(), BTreeSet::from(ZONES.map(String::from)));
            survey.on_demand_prices.insert(hardware.name.clone(), shape.price);
            survey.types.push(hardware);
        }
        survey
    });
    &SURVEY
}

impl Shape {
    /// The name of a size in every family but the burstable ones.
    pub fn size_with(cpus: u32) -> String {
        match cpus {
            1 => "medium".to_owned(),
            2 => "large".to_owned(),
            4 => "xlarge".to_owned(),
            _ => format!("{}xlarge", cpus / 4),
        }
    }

    fn hardware(&self) -> Hardware {
        let (architecture, maker) = match self.maker {
            Maker::Intel => ("x86_64", "Intel"),
            Maker::Amd => ("x86_64", "AMD"),
            Maker::Aws => ("arm64", "AWS"),
        };
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| self.family.starts_with(prefix));
        let is_old =
            ["c5", "c5d"].contains(&self.family) || starts(&["c6g", "m5", "m6g", "r5", "r6g", "t3", "t4g", "g5g"]);
        let nests = starts(&["c7i", "m7i", "r7i", "c8i", "m8i", "r8i"]);
        let addresses = self.ipv4_per_interface();
        let baseline_gbps = Some(f64::from(self.network_mbps) / 1000.0);
        let mut hardware = Hardware {
            name: format!("{}.{}", self.family, self.size),
            architectures: vec![architecture.into()],
            vcpus: self.cpus,
            memory_mib: self.memory_mib,
            usage_classes: vec![keys::ON_DEMAND.into(), keys::SPOT.into()],
            hypervisor: "nitro".into(),
            cpu_manufacturer: maker.into(),
            cpu_features: nests.then(|| "nested-virtualization".into()).into_iter().collect(),
            ebs_mbps: Some(self.ebs_mbps),
            ebs_attachments: Some(attachments::built_in(self.family, self.cpus)),
            local_storage_gb: Some(self.nvme_gb).filter(|size| *size > 0),
            local_nvme: self.nvme_gb > 0,
            network_cards: vec![NetworkCard { interfaces: (self.pods - 2) / (addresses - 1), baseline_gbps }],
            ipv4_per_interface: addresses,
            ena: true,
            encryption_in_transit: !is_old,
            ..Hardware::default()
        };
        let some = |name: &str, count| super::Device { name: name.into(), count, ..super::Device::default() };
        match self.devices {
            None => {}
            Some((Device::Nvidia { name, memory_mib }, count)) => {
                hardware.gpus.push(super::Device { manufacturer: "NVIDIA".into(), memory_mib, ..some(name, count) });
            }
            Some((Device::Neuron { name, cores }, count)) => {
                hardware.neuron_devices.push(super::Device { cores, ..some(name, count) });
            }
        }
        hardware
    }

    /// In these families, the number of pods tells it.
    fn ipv4_per_interface(&self) -> u32 {
        match self.pods {
            4 => 2,
            8 | 11 => 4,
            17 => 6,
            29 | 38 => 10,
            35 => 12,
            58 => 15,
            59 | 78 => 20,
            118 | 234 | 292 | 321 => 30,
            158 | 314 | 392 => 40,
            758 | 1010 | 1514 => 64,
            _ => 50,
        }
    }
}
