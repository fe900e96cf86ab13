//! EC2 instance types and prices.

mod general;
mod shape;
mod special;

use std::sync::Arc;

use tenon_model::{Catalog, Labels, Offering, keys};

const REGION: &str = "us-east-1";
/// Three, as most clusters have subnets in three zones.
const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];

/// Labels that only a real account can fill in. A requirement for one matches no type.
const UNKNOWN_LABELS: [&str; 7] = [
    "instance-cpu-sustained-clock-speed-mhz",
    "nitro-sandbox",
    "capacity-reservation-id",
    "capacity-reservation-type",
    "capacity-reservation-interruptible",
    "placement-group-id",
    "placement-group-partition",
];

/// The common families in us-east-1, with a default EC2NodeClass. Spot is priced as on-demand.
pub fn catalog() -> Catalog {
    let places: Vec<_> = ZONES
        .iter()
        .flat_map(|zone| [keys::ON_DEMAND, keys::SPOT].map(|capacity_type| place(zone, capacity_type)))
        .collect();
    let types = general::shapes().chain(special::shapes()).map(|shape| {
        let offer = |labels: &Arc<Labels>| Offering {
            labels: labels.clone(),
            price: shape.price,
            available: true,
            ..Offering::default()
        };
        shape.instance_type(places.iter().map(offer).collect())
    });
    let unknown = UNKNOWN_LABELS.into_iter().flat_map(shape::label_keys);
    let provider_keys = unknown.chain(["topology.k8s.aws/zone-id".into()]).collect();
    Catalog { types: types.collect(), provider_keys, ..Catalog::default() }
}

fn place(zone: &str, capacity_type: &str) -> Arc<Labels> {
    let labels = [(keys::ZONE, zone), ("topology.ebs.csi.aws.com/zone", zone), (keys::CAPACITY_TYPE, capacity_type)];
    Arc::new(labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
}
