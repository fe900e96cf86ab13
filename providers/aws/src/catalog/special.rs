//! The burstable and accelerated families, which are priced size by size.
//!
//! Prices are on-demand, for Linux in us-east-1, in US dollars per hour, as of 2026-07-20.

use super::built_in::{
    Device::{self, Neuron, Nvidia},
    Maker::{self, Amd, Aws, Intel},
    Shape,
};

/// vCPUs, GiB, devices, pods, baseline network Mbit/s, peak EBS Mbit/s, GB of NVMe, and price.
type Size = (u32, u32, u32, u32, u32, u32, u32, f64);

pub fn shapes() -> impl Iterator<Item = Shape> {
    burstable().chain(accelerated())
}

fn burstable() -> impl Iterator<Item = Shape> {
    BURSTABLE.iter().flat_map(|&(family, maker, price_per_gib)| {
        BURSTABLE_SIZES.iter().map(move |&(size, cpus, memory_mib, pods, network_mbps, ebs_mbps)| Shape {
            family,
            size: size.to_owned(),
            maker,
            cpus,
            memory_mib,
            // It has one network interface fewer than its peers.
            pods: if (family, size) == ("t3a", "small") { 8 } else { pods },
            network_mbps,
            ebs_mbps,
            nvme_gb: 0,
            devices: None,
            price: price_per_gib * f64::from(memory_mib) / 1024.0,
        })
    })
}

fn accelerated() -> impl Iterator<Item = Shape> {
    ACCELERATED.iter().flat_map(|&(family, maker, device, sizes)| {
        sizes.iter().map(move |&(cpus, gib, count, pods, network_mbps, ebs_mbps, nvme_gb, price)| Shape {
            family,
            size: Shape::size_with(cpus),
            maker,
            cpus,
            memory_mib: gib * 1024,
            pods,
            network_mbps,
            ebs_mbps,
            nvme_gb,
            devices: Some((device, count)),
            price,
        })
    })
}

/// Name, CPU maker and price per GiB.
const BURSTABLE: &[(&str, Maker, f64)] = &[("t3", Intel, 0.0104), ("t3a", Amd, 0.0094), ("t4g", Aws, 0.0084)];

/// Name, vCPUs, MiB, pods, baseline network Mbit/s and peak EBS Mbit/s.
const BURSTABLE_SIZES: &[(&str, u32, u32, u32, u32, u32)] = &[
    ("nano", 2, 512, 4, 32, 2085),
    ("micro", 2, 1024, 4, 64, 2085),
    ("small", 2, 2048, 11, 128, 2085),
    ("medium", 2, 4096, 17, 256, 2085),
    ("large", 2, 8192, 35, 512, 2780),
    ("xlarge", 4, 16384, 58, 1024, 2780),
    ("2xlarge", 8, 32768, 58, 2048, 2780),
];

#[rustfmt::skip]
const ACCELERATED: &[(&str, Maker, Device, &[Size])] = &[
    ("g4dn", Intel, Nvidia { name: "t4", memory_mib: 16384 }, &[
        (4, 16, 1, 29, 5000, 3500, 125, 0.526), (8, 32, 1, 29, 10000, 3500, 225, 0.752),
        (16, 64, 1, 29, 20000, 4750, 225, 1.204), (32, 128, 1, 58, 50000, 9500, 900, 2.176),
        (48, 192, 4, 234, 50000, 9500, 900, 3.912), (64, 256, 1, 58, 50000, 9500, 900, 4.352),
    ]),
    ("g5", Amd, Nvidia { name: "a10g", memory_mib: 22888 }, &[
        (4, 16, 1, 58, 2500, 3500, 250, 1.006), (8, 32, 1, 58, 5000, 3500, 450, 1.212),
        (16, 64, 1, 234, 10000, 4750, 600, 1.624), (32, 128, 1, 234, 25000, 16000, 900, 2.448),
        (48, 192, 4, 737, 40000, 16000, 3800, 5.672), (64, 256, 1, 234, 25000, 16000, 1900, 4.096),
        (96, 384, 4, 737, 50000, 19000, 3800, 8.144), (192, 768, 8, 345, 100000, 19000, 7600, 16.288),
    ]),
    ("g5g", Aws, Nvidia { name: "t4g", memory_mib: 16384 }, &[
        (4, 8, 1, 58, 1250, 4750, 0, 0.42), (8, 16, 1, 58, 2500, 4750, 0, 0.556),
        (16, 32, 1, 234, 5000, 4750, 0, 0.828), (32, 64, 1, 234, 12000, 9500, 0, 1.372),
        (64, 128, 2, 737, 25000, 19000, 0, 2.744),
    ]),
    ("g6", Amd, Nvidia { name: "l4", memory_mib: 22888 }, &[
        (4, 16, 1, 58, 2500, 5000, 250, 0.8048), (8, 32, 1, 58, 5000, 5000, 450, 0.9776),
        (16, 64, 1, 234, 10000, 8000, 600, 1.3232), (32, 128, 1, 234, 25000, 16000, 900, 2.0144),
        (48, 192, 4, 234, 40000, 20000, 3760, 4.6016), (64, 256, 1, 737, 25000, 20000, 1880, 3.3968),
        (96, 384, 4, 737, 50000, 30000, 3760, 6.6752), (192, 768, 8, 737, 100000, 60000, 7520, 13.3504),
    ]),
    ("g6e", Amd, Nvidia { name: "l40s", memory_mib: 45776 }, &[
        (4, 32, 1, 58, 2500, 5000, 250, 1.861), (8, 64, 1, 58, 5000, 5000, 450, 2.24208),
        (16, 128, 1, 234, 20000, 8000, 600, 3.00424), (32, 256, 1, 234, 25000, 16000, 900, 4.52856),
        (48, 384, 4, 292, 100000, 20000, 3800, 10.49264), (64, 512, 1, 737, 35000, 20000, 1900, 7.57719),
        (96, 768, 4, 492, 200000, 30000, 3800, 15.06559), (192, 1536, 8, 492, 400000, 60000, 7600, 30.13118),
    ]),
    ("p4d", Intel, Nvidia { name: "a100", memory_mib: 40960 }, &[
        (96, 1152, 8, 737, 400000, 19000, 8000, 21.957642),
    ]),
    ("p5", Amd, Nvidia { name: "h100", memory_mib: 81920 }, &[
        (16, 256, 1, 118, 100000, 10000, 3800, 6.88), (192, 2048, 8, 100, 3200000, 80000, 30400, 55.04),
    ]),
    ("p5en", Intel, Nvidia { name: "h200", memory_mib: 144384 }, &[
        (192, 2048, 8, 198, 3200000, 100000, 30400, 63.296),
    ]),
    ("inf1", Intel, Neuron { name: "inferentia", cores: 4 }, &[
        (4, 8, 1, 38, 5000, 4750, 0, 0.228), (8, 16, 1, 38, 5000, 4750, 0, 0.362),
        (24, 48, 4, 234, 25000, 4750, 0, 1.18), (96, 192, 16, 321, 100000, 19000, 0, 4.721),
    ]),
    ("inf2", Amd, Neuron { name: "inferentia2", cores: 2 }, &[
        (4, 16, 1, 58, 2083, 10000, 0, 0.7582), (32, 128, 1, 234, 16667, 10000, 0, 1.96786),
        (96, 384, 6, 737, 50000, 30000, 0, 6.49063), (192, 768, 12, 737, 100000, 60000, 0, 12.98127),
    ]),
    ("trn1", Intel, Neuron { name: "trainium", cores: 2 }, &[
        (8, 32, 1, 58, 3125, 20000, 474, 1.34375), (128, 512, 16, 247, 800000, 80000, 7600, 21.5),
    ]),
];
