//! What a size holds, and what pods can use of it.

use tenon_provider::{Resources, keys};

use super::{Size, gpu::Gpu};
use crate::{class::Spec, settings::NodeDefaults};

const MIB: i64 = 1 << 20;

/// What AKS reserves of each band of an amount: where the band ends, and the percentage.
type Bands = [(i64, i64)];
const RESERVED_MILLICORES: &Bands = &[(1000, 6), (2000, 4), (4000, 2), (i64::MAX, 1)];
const RESERVED_MIB: &Bands = &[(4 << 10, 25), (8 << 10, 20), (16 << 10, 10), (128 << 10, 6), (i64::MAX, 2)];
const EVICTION_THRESHOLD: i64 = 750 * MIB;

impl Size {
    pub(super) fn memory_mib(&self) -> i64 {
        (self.memory_gib * 1024.0) as i64
    }

    pub(super) fn capacity(&self, spec: &Spec, defaults: &NodeDefaults) -> Resources {
        // Karpenter drops the fraction of a GiB.
        let memory = (self.memory_gib as i64) << 30;
        let own = [
            (keys::CPU, self.cpus * 1000),
            (keys::MEMORY, memory - (memory as f64 * defaults.memory_overhead).ceil() as i64),
            (keys::PODS, spec.max_pods.unwrap_or(defaults.max_pods).into()),
            (keys::EPHEMERAL_STORAGE, i64::from(spec.os_disk_size_gb) * 1_000_000_000),
        ];
        let mut capacity = Resources::from_iter(own);
        if let Some(gpu) = Gpu::of(&self.name).filter(|_| self.gpus > 0) {
            capacity.set(format!("{}.com/gpu", gpu.maker), self.gpus);
        }
        capacity
    }

    pub(super) fn allocatable(&self, capacity: &Resources) -> Resources {
        let mut allocatable = capacity.clone();
        let memory = reserved(RESERVED_MIB, self.memory_mib()) * MIB + EVICTION_THRESHOLD;
        for (name, amount) in [(keys::CPU, reserved(RESERVED_MILLICORES, self.cpus * 1000)), (keys::MEMORY, memory)] {
            allocatable.set(name, (capacity.get(name) - amount).max(0));
        }
        allocatable
    }
}

fn reserved(bands: &Bands, amount: i64) -> i64 {
    let starts = [0].into_iter().chain(bands.iter().map(|(end, _)| *end));
    let shares = bands.iter().zip(starts).map(|((end, percent), start)| (amount.min(*end) - start).max(0) * percent);
    shares.sum::<i64>() / 100
}
