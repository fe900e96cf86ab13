//! What the provider offers, over all NodeClasses.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tenon_engine::View;
use tenon_model::{InstanceType, keys};

use super::{Cursor, declare};

declare! { "Instance types";
    /// The type's vCPUs
    CORES: Beta Gauge "karpenter_cloudprovider_instance_type_cpu_cores" ["instance_type"];
    /// On AWS its nominal memory, elsewhere its expected capacity
    MEMORY: Beta Gauge "karpenter_cloudprovider_instance_type_memory_bytes" ["instance_type"];
    /// 1 if some NodeClass can launch the offering now
    AVAILABLE: Beta Gauge "karpenter_cloudprovider_instance_type_offering_available" ["instance_type", "capacity_type", "zone"];
    /// Its hourly price, before any NodeOverlay
    PRICE: Beta Gauge "karpenter_cloudprovider_instance_type_offering_price_estimate" ["instance_type", "capacity_type", "zone"];
}

const NOMINAL_MEBIBYTES: &str = "karpenter.k8s.aws/instance-memory";

#[derive(Clone, Copy)]
pub enum Figure {
    Cores,
    Memory,
    Available,
    Price,
}

impl Figure {
    pub const ALL: [Self; 4] = [Self::Cores, Self::Memory, Self::Available, Self::Price];
}

pub fn write(cursor: &mut Cursor, view: View<'_>, figure: Figure, now: Timestamp) -> bool {
    let mut types = BTreeMap::<_, Vec<_>>::new();
    for (class, catalog) in view.catalogs() {
        for kind in catalog.types.iter().filter(|kind| kind.name > cursor.after.name) {
            types.entry(("", &*kind.name)).or_default().push((class, kind));
        }
    }
    cursor.fill(types.into_iter(), |page, (_, name), listings| {
        let (_, first) = listings[0];
        let metric = match figure {
            Figure::Cores => return page.write(&CORES, [name], first.capacity.get(keys::CPU) as f64 / 1000.0),
            Figure::Memory => return page.write(&MEMORY, [name], memory(first)),
            Figure::Available => AVAILABLE,
            Figure::Price => PRICE,
        };
        let mut values = BTreeMap::<_, f64>::new();
        for (class, kind) in listings {
            for offering in &kind.offerings {
                let is_available = || u8::from(view.is_available(class, (kind, offering), now)).into();
                let value = values.entry([name, offering.capacity_type(), offering.zone()]).or_default();
                *value = value.max(if let Figure::Price = figure { offering.price } else { is_available() });
            }
        }
        values.into_iter().for_each(|(labels, value)| page.write(&metric, labels, value));
    })
}

fn memory(kind: &InstanceType) -> f64 {
    let nominal = kind.labels.get(NOMINAL_MEBIBYTES).and_then(|text| text.parse::<f64>().ok());
    nominal.map_or(kind.capacity.get(keys::MEMORY) as f64, |mebibytes| mebibytes * f64::from(1 << 20))
}
