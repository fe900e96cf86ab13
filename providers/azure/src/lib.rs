//! Azure VM sizes and prices.

mod series;
mod size;

use std::sync::Arc;

use tenon_model::{Catalog, Labels, Offering, keys};

const REGION: &str = "eastus";
/// The zone label of a VM that is in no zone.
const REGIONAL: &str = "0";
const ZONES: [&str; 4] = ["eastus-1", "eastus-2", "eastus-3", REGIONAL];

/// Labels that only a real subscription can fill in. A requirement for one matches no size.
const UNKNOWN_LABELS: [&str; 3] = [
    "karpenter.azure.com/sku-networking-accelerated",
    "karpenter.azure.com/sku-storage-ephemeralos-maxsize",
    "karpenter.azure.com/sku-storage-ultra-ssd",
];

/// The common series in eastus, with a default AKSNodeClass on an overlay network. Spot is priced as on-demand.
pub fn catalog() -> Catalog {
    let places: Vec<_> = ZONES
        .iter()
        .flat_map(|zone| [keys::ON_DEMAND, keys::SPOT].map(|capacity_type| place(zone, capacity_type)))
        .collect();
    let types = series::sizes().map(|size| {
        let offer = |labels: &Arc<Labels>| Offering {
            labels: labels.clone(),
            price: size.price,
            available: true,
            ..Offering::default()
        };
        size.instance_type(places.iter().map(offer).collect())
    });
    Catalog { types: types.collect(), provider_keys: UNKNOWN_LABELS.map(Into::into).into(), ..Catalog::default() }
}

fn place(zone: &str, capacity_type: &str) -> Arc<Labels> {
    let (scope, disk_zone) = if zone == REGIONAL { ("regional", "") } else { ("zonal", zone) };
    let priority = if capacity_type == keys::SPOT { "spot" } else { "regular" };
    let labels = [
        (keys::ZONE, zone),
        ("topology.disk.csi.azure.com/zone", disk_zone),
        ("karpenter.azure.com/placement-scope", scope),
        (keys::CAPACITY_TYPE, capacity_type),
        ("kubernetes.azure.com/priority", priority),
        ("kubernetes.azure.com/scalesetpriority", priority),
    ];
    Arc::new(labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
}
