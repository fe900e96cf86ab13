//! The instance types that KWOK offers: a built-in set, or those of an instance-types file.

mod file;

use std::{collections::BTreeSet, sync::Arc};

pub use file::{CatalogError, from_file, parse, read};
use tenon_model::{Catalog, InstanceType, Labels, Offering, Resources, Text, keys};

const CPU_LABEL: &str = "karpenter.kwok.sh/instance-cpu";
const MEMORY_LABEL: &str = "karpenter.kwok.sh/instance-memory";
const FAMILY_LABEL: &str = "karpenter.kwok.sh/instance-family";
const SIZE_LABEL: &str = "karpenter.kwok.sh/instance-size";

/// What every node holds back from pods, in millicores and bytes.
const OVERHEAD: [(&str, i64); 2] = [(keys::CPU, 100), (keys::MEMORY, 10 << 20)];
/// The kubelet's default.
const DEFAULT_PODS: i64 = 110;

const CPU_COUNTS: [i64; 12] = [1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 192, 256];
const GIB_PER_CPU: [(&str, i64); 3] = [("c", 2), ("s", 4), ("m", 8)];
const PLATFORMS: [(&str, &str); 4] =
    [("amd64", "linux"), ("arm64", "linux"), ("amd64", "windows"), ("arm64", "windows")];
const ZONES: [&str; 4] = ["test-zone-a", "test-zone-b", "test-zone-c", "test-zone-d"];
const PRICE_FACTORS: [(&str, f64); 2] = [(keys::SPOT, 0.7), (keys::ON_DEMAND, 1.0)];

/// 144 types in four zones, as spot and on demand.
pub fn built_in() -> Catalog {
    let market = |zone, (capacity_type, factor)| {
        (Arc::new(labels([(keys::ZONE, zone), (keys::CAPACITY_TYPE, capacity_type)])), factor)
    };
    let markets: Vec<_> = ZONES.iter().flat_map(|zone| PRICE_FACTORS.map(|factor| market(*zone, factor))).collect();
    let mut types = Vec::new();
    for (cpus, (family, ratio)) in CPU_COUNTS.iter().flat_map(|cpus| GIB_PER_CPU.map(|family| (*cpus, family))) {
        let memory = (cpus * ratio) << 30;
        let price = 0.025 * cpus as f64 + 0.001 * memory as f64 / 1e9;
        let capacity = Resources::from_iter([
            (keys::CPU, cpus * 1000),
            (keys::MEMORY, memory),
            (keys::PODS, (cpus * 16).min(1024)),
            (keys::EPHEMERAL_STORAGE, 20 << 30),
        ]);
        let offering = |(labels, factor): &(Arc<Labels>, f64)| Offering {
            labels: labels.clone(),
            price: price * factor,
            available: true,
            ..Offering::default()
        };
        for (arch, os) in PLATFORMS {
            let name = format!("{family}-{cpus}x-{arch}-{os}");
            let platform = labels([(keys::ARCH, arch), (keys::OS, os)]);
            types.push(instance_type(&name, platform, capacity.clone(), markets.iter().map(offering).collect()));
        }
    }
    catalog(types)
}

fn catalog(types: Vec<InstanceType>) -> Catalog {
    let provider_keys: BTreeSet<_> = [CPU_LABEL, MEMORY_LABEL, FAMILY_LABEL, SIZE_LABEL].map(Text::from).into();
    Catalog { types, provider_keys, ..Catalog::default() }
}

fn labels<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.map(|(key, value)| (key.into(), value.into())).into()
}

fn instance_type(name: &str, platform: Labels, mut capacity: Resources, offerings: Vec<Offering>) -> InstanceType {
    capacity.set(keys::PODS, capacity.entry(keys::PODS).unwrap_or(DEFAULT_PODS));
    let mut allocatable = capacity.clone();
    for (resource, overhead) in OVERHEAD {
        allocatable.set(resource, (capacity.get(resource) - overhead).max(0));
    }
    for (_, bytes) in capacity.iter().filter(|(name, _)| name.starts_with("hugepages-")) {
        allocatable.set(keys::MEMORY, (allocatable.get(keys::MEMORY) - bytes).max(0));
    }
    let [cpu, memory] = [keys::CPU, keys::MEMORY].map(|name| Resources::quantity_text(name, capacity.get(name)));
    let mut labels = labels([
        (keys::INSTANCE_TYPE, name),
        (CPU_LABEL, &cpu),
        (MEMORY_LABEL, &memory),
        (FAMILY_LABEL, family(name)),
        (SIZE_LABEL, aws_size(name).unwrap_or(&cpu)),
    ]);
    labels.extend(platform);
    InstanceType { name: name.into(), labels, capacity, allocatable, offerings, ..InstanceType::default() }
}

fn family(name: &str) -> &str {
    &name[..name.find(['.', '-']).unwrap_or_else(|| name.ceil_char_boundary(1))]
}

/// The `2xlarge` of `m5.2xlarge`.
fn aws_size(name: &str) -> Option<&str> {
    let (family, size) = name.split_once('.')?;
    let is_word = !family.is_empty() && family.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_size = matches!(size, "nano" | "micro" | "small" | "medium" | "large" | "metal")
        || size.trim_start_matches(|character: char| character.is_ascii_digit()) == "xlarge";
    (is_word && is_size).then_some(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_types_have_kwoks_prices_labels_and_overhead() {
        let catalog = built_in();
        assert_eq!(catalog.types.len(), 144);
        let smallest = &catalog.types[0];
        assert_eq!(smallest.name, "c-1x-amd64-linux");
        assert_eq!(
            smallest.allocatable.to_string(),
            "0.9 CPUs, 20 GiB of ephemeral-storage, 1.99 GiB of memory, 16 pods"
        );
        assert_eq!([MEMORY_LABEL, FAMILY_LABEL, SIZE_LABEL].map(|key| &smallest.labels[key]), ["2Gi", "c", "1"]);
        let on_demand = smallest.offerings.iter().find(|offering| offering.capacity_type() == keys::ON_DEMAND);
        assert!((on_demand.unwrap().price - 0.027147483648).abs() < 1e-12);
    }

    #[test]
    fn names_give_family_and_size() {
        assert_eq!((family("m5.12xlarge"), aws_size("m5.12xlarge")), ("m5", Some("12xlarge")));
        assert_eq!((family("m7i-flex.large"), aws_size("m7i-flex.large")), ("m7i", None));
        assert_eq!((family("Standard_D2"), aws_size("Standard_D2")), ("S", None));
    }
}
