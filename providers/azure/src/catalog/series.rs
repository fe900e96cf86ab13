//! The common series.
//!
//! Prices are pay-as-you-go, for Linux in eastus, in US dollars per hour, as of 2026-06-18.

use std::sync::LazyLock;

use super::{Price, Size, Survey};

/// Every size is in every zone and can do whatever a class may ask. It has no spot prices.
pub static BUILT_IN: LazyLock<Survey> = LazyLock::new(|| {
    let general = GENERAL.iter().flat_map(|&(family, features, version, gib_per_cpu, price_per_cpu, cpus)| {
        cpus.iter().map(move |&cpus| {
            let max_data_disks = Some(max_data_disks(family, features, version, cpus));
            let version = if version == 1 { String::new() } else { format!("_v{version}") };
            let size = size(family, cpus, features, &version, gib_per_cpu * cpus as f64);
            // Azure quotes at most four decimals.
            (Size { max_data_disks, ..size }, (price_per_cpu * cpus as f64 * 1e4).round() / 1e4)
        })
    });
    let with_gpus = GPU.iter().map(|&(cpus, features, gpu, version, memory_gib, gpus, disks, price)| {
        (
            Size {
                gpus,
                max_data_disks: Some(disks),
                ..size("NC", cpus, features, &format!("_{gpu}_v{version}"), memory_gib as f64)
            },
            price,
        )
    });
    let priced = |(size, price): (Size, f64)| ((size.name.clone(), Price { on_demand: Some(price), spot: None }), size);
    let (prices, sizes) = general.chain(with_gpus).map(priced).unzip();
    Survey { location: "eastus".into(), sizes, prices }
});

fn size(family: &str, cpus: i64, features: &str, suffix: &str, memory_gib: f64) -> Size {
    let is_arm = features.contains('p');
    Size {
        name: format!("Standard_{family}{cpus}{features}{suffix}"),
        cpus,
        memory_gib,
        architecture: if is_arm { "arm64" } else { "amd64" }.into(),
        generations: if is_arm { vec![2] } else { vec![1, 2] },
        zones: ["1", "2", "3"].map(Into::into).into(),
        premium_storage: features.contains('s') || family == "DS",
        encryption_at_host: true,
        trusted_launch: true,
        spot: true,
        ..Size::default()
    }
}

fn max_data_disks(family: &str, features: &str, version: u8, cpus: i64) -> u32 {
    match (family, version, cpus) {
        // AMD's sixth generation keeps the older limits.
        (_, 6, _) if !features.starts_with('a') => match cpus {
            ..=2 => 8,
            3..=16 => 3 * cpus as u32,
            17..=20 => 48,
            _ => 64,
        },
        ("D" | "DS", 2, _) => 4 * cpus as u32,
        ("B", _, 12) => 16,
        _ => (2 * cpus as u32).min(32),
    }
}

/// Family, feature letters, version, GiB per vCPU, price per vCPU, and the vCPUs of each size.
type Series = (&'static str, &'static str, u8, f64, f64, &'static [i64]);

// A series stops before a top size that has less memory per vCPU than the rest.
const TO_32: &[i64] = &[2, 4, 8, 16, 32];
const TO_48: &[i64] = &[2, 4, 8, 16, 32, 48];
const TO_64: &[i64] = &[2, 4, 8, 16, 32, 48, 64];
const TO_96: &[i64] = &[2, 4, 8, 16, 32, 48, 64, 96];
const TO_128: &[i64] = &[2, 4, 8, 16, 32, 48, 64, 96, 128];
const E_TO_48: &[i64] = &[2, 4, 8, 16, 20, 32, 48];
const E_TO_64: &[i64] = &[2, 4, 8, 16, 20, 32, 48, 64];

const GENERAL: &[Series] = &[
    ("B", "s", 1, 2.0, 0.0208, &[2]),
    ("B", "ms", 1, 4.0, 0.0416, &[2, 4, 8, 12, 16, 20]),
    ("B", "s", 2, 4.0, 0.0416, TO_32),
    ("B", "as", 2, 4.0, 0.0376, TO_32),
    ("B", "ps", 2, 4.0, 0.0336, &[2, 4, 8, 16]),
    ("D", "", 2, 3.5, 0.073, &[2]),
    ("DS", "", 2, 3.5, 0.073, &[2]),
    ("D", "", 3, 4.0, 0.048, TO_64),
    ("D", "s", 3, 4.0, 0.048, TO_64),
    ("D", "s", 4, 4.0, 0.048, TO_64),
    ("D", "as", 4, 4.0, 0.048, TO_96),
    ("D", "ds", 4, 4.0, 0.0565, TO_64),
    ("D", "", 5, 4.0, 0.048, TO_96),
    ("D", "s", 5, 4.0, 0.048, TO_96),
    ("D", "d", 5, 4.0, 0.0565, TO_96),
    ("D", "ds", 5, 4.0, 0.0565, TO_96),
    ("D", "ls", 5, 2.0, 0.0425, TO_96),
    ("D", "lds", 5, 2.0, 0.048, TO_96),
    ("D", "as", 5, 4.0, 0.043, TO_96),
    ("D", "ads", 5, 4.0, 0.0515, TO_96),
    ("D", "ps", 5, 4.0, 0.0385, TO_48),
    ("D", "pds", 5, 4.0, 0.0452, TO_48),
    ("D", "pls", 5, 2.0, 0.034, TO_64),
    ("D", "plds", 5, 2.0, 0.0384, TO_64),
    ("D", "s", 6, 4.0, 0.0504, TO_128),
    ("D", "ds", 6, 4.0, 0.06229, TO_128),
    ("D", "ls", 6, 2.0, 0.04463, TO_128),
    ("D", "lds", 6, 2.0, 0.05516, TO_128),
    ("D", "as", 6, 4.0, 0.0454, TO_96),
    ("D", "ads", 6, 4.0, 0.057, TO_96),
    ("D", "als", 6, 2.0, 0.0402, TO_96),
    ("D", "alds", 6, 2.0, 0.0476, TO_96),
    ("D", "ps", 6, 4.0, 0.0351, TO_96),
    ("D", "pds", 6, 4.0, 0.0459, TO_96),
    ("D", "pls", 6, 2.0, 0.031, TO_96),
    ("D", "plds", 6, 2.0, 0.039, TO_96),
    ("E", "s", 3, 8.0, 0.063, E_TO_48),
    ("E", "s", 4, 8.0, 0.063, E_TO_48),
    ("E", "ds", 4, 8.0, 0.072, E_TO_48),
    ("E", "s", 5, 8.0, 0.063, E_TO_64),
    ("E", "d", 5, 8.0, 0.072, E_TO_64),
    ("E", "ds", 5, 8.0, 0.072, E_TO_64),
    ("E", "as", 5, 8.0, 0.0565, E_TO_64),
    ("E", "ads", 5, 8.0, 0.0655, E_TO_64),
    ("E", "ps", 5, 8.0, 0.0504, &[2, 4, 8, 16, 20]),
    ("E", "s", 6, 8.0, 0.06615, E_TO_64),
    ("E", "ds", 6, 8.0, 0.08176, E_TO_64),
    ("E", "as", 6, 8.0, 0.0596, E_TO_64),
    ("E", "ads", 6, 8.0, 0.0726, E_TO_64),
    ("E", "ps", 6, 8.0, 0.0461, TO_64),
    ("E", "pds", 6, 8.0, 0.0585, TO_64),
    ("F", "s", 2, 2.0, 0.04229, &[2, 4, 8, 16, 32, 48, 64, 72]),
    ("F", "als", 6, 2.0, 0.0605, TO_64),
    ("F", "as", 6, 4.0, 0.0683, TO_64),
    ("F", "ams", 6, 8.0, 0.0895, TO_64),
];

/// vCPUs, feature letters, GPU, version, GiB, GPUs, data disks and price.
type GpuSize = (i64, &'static str, &'static str, u8, i64, i64, u32, f64);

/// The NC family.
const GPU: &[GpuSize] = &[
    (4, "as", "T4", 3, 28, 1, 8, 0.526),
    (8, "as", "T4", 3, 56, 1, 16, 0.752),
    (16, "as", "T4", 3, 110, 1, 32, 1.204),
    (64, "as", "T4", 3, 440, 4, 32, 4.352),
    (24, "ads", "A100", 4, 220, 1, 8, 3.673),
    (48, "ads", "A100", 4, 440, 2, 16, 7.346),
    (96, "ads", "A100", 4, 880, 4, 32, 14.692),
    (40, "ads", "H100", 5, 320, 1, 8, 6.98),
    (80, "adis", "H100", 5, 640, 2, 16, 13.96),
];
