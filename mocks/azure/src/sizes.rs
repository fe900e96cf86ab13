//! The VM sizes of the region.

pub(crate) struct Size {
    pub name: &'static str,
    pub family: &'static str,
    pub cpus: u32,
    pub memory_gib: u32,
    /// Per hour on demand. Spot costs a fifth.
    pub price: f64,
    /// The local disk, which can hold an ephemeral OS disk.
    pub cache_gib: u64,
    pub gpus: u32,
    pub arm: bool,
    /// The subscription may not use it in these zones.
    pub barred_zones: &'static [&'static str],
    /// Nor anywhere in the region.
    pub barred: bool,
}

const fn size(name: &'static str, family: &'static str, cpus: u32, memory_gib: u32, price: f64) -> Size {
    Size { name, family, cpus, memory_gib, price, cache_gib: 0, gpus: 0, arm: false, barred_zones: &[], barred: false }
}

pub(crate) const SIZES: &[Size] = &[
    size("Standard_B1ms", "standardBSFamily", 1, 2, 0.0207),
    Size { cache_gib: 50, ..size("Standard_D2s_v3", "standardDSv3Family", 2, 8, 0.096) },
    Size { cache_gib: 100, ..size("Standard_D4s_v3", "standardDSv3Family", 4, 16, 0.192) },
    Size { cache_gib: 200, ..size("Standard_D8s_v3", "standardDSv3Family", 8, 32, 0.384) },
    size("Standard_D2s_v4", "standardDSv4Family", 2, 8, 0.097),
    size("Standard_D2as_v5", "standardDASv5Family", 2, 8, 0.086),
    size("Standard_D4as_v5", "standardDASv5Family", 4, 16, 0.172),
    Size { arm: true, ..size("Standard_D2ps_v5", "standardDPSv5Family", 2, 8, 0.077) },
    Size { barred: true, ..size("Standard_D2s_v5", "standardDSv5Family", 2, 8, 0.05) },
    Size { barred_zones: &["3"], ..size("Standard_E4s_v5", "standardESv5Family", 4, 32, 0.252) },
    size("Standard_F16s_v2", "standardFSv2Family", 16, 32, 0.677),
    Size { gpus: 1, ..size("Standard_NC4as_T4_v3", "Standard NCASv3_T4 Family", 4, 28, 0.526) },
];

pub(crate) fn find(name: &str) -> Option<&'static Size> {
    SIZES.iter().find(|size| size.name.eq_ignore_ascii_case(name))
}
