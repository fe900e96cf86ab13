//! AcmeNodeClass, and what one can launch.

use serde::Deserialize;
use serde_json::{Value, json};
use tenon::provider::{
    Catalog, ClassHash, Condition, Error, InstanceType, Labels, NodeClass, NodeClassKind, Offering, Resolution,
    Resources, keys,
};

pub const KIND: NodeClassKind =
    NodeClassKind { group: "acme.example.com", version: "v1", kind: "AcmeNodeClass", plural: "acmenodeclasses" };
pub const CPUS_LABEL: &str = "acme.example.com/cpus";
const RACKS: [&str; 2] = ["north", "south"];

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    /// Empty is every rack.
    racks: Vec<String>,
    image: String,
}

impl Spec {
    pub fn of(class: &NodeClass) -> Result<Self, Error> {
        let spec = Option::<Self>::deserialize(&class.spec);
        spec.map(Option::unwrap_or_default).map_err(|error| Error::Invalid(format!("spec: {error}")))
    }

    /// Only another image needs another server.
    pub fn hash(&self) -> ClassHash {
        ClassHash { value: format!("image={}", self.image).into(), version: "v1".into() }
    }

    fn racks(&self) -> impl Iterator<Item = &'static str> {
        RACKS.into_iter().filter(|rack| self.racks.is_empty() || self.racks.iter().any(|wanted| wanted == rack))
    }

    pub fn resolve(&self) -> Resolution {
        let racks = match self.racks.iter().find(|rack| !RACKS.contains(&rack.as_str())) {
            Some(rack) => {
                let message = format!("spec.racks: {rack:?} does not exist; use {}", RACKS.join(" or "));
                Condition::unmet("RacksReady", "RackNotFound", message)
            }
            None => Condition::met("RacksReady"),
        };
        let status = json!({"racks": self.racks().collect::<Vec<_>>()});
        Resolution { status, conditions: vec![racks], hash: Some(self.hash()), ..Resolution::default() }
    }

    pub fn catalog(&self, price_per_cpu: f64) -> Catalog {
        let size = |cpus: u16| {
            let (name, count) = (format!("acme-{cpus}"), i64::from(cpus));
            let amounts = [(keys::CPU, count * 1000), (keys::MEMORY, count << 32), (keys::PODS, 110)];
            let capacity = Resources::from_iter(amounts);
            let offering = |rack| Offering {
                labels: labels([(keys::ZONE, rack), (keys::CAPACITY_TYPE, keys::ON_DEMAND)]).into(),
                price: f64::from(cpus) * price_per_cpu,
                available: true,
                ..Offering::default()
            };
            InstanceType {
                labels: labels([
                    (keys::INSTANCE_TYPE, &name),
                    (keys::ARCH, "amd64"),
                    (keys::OS, "linux"),
                    (CPUS_LABEL, &cpus.to_string()),
                ]),
                name: name.into(),
                allocatable: capacity.clone(),
                capacity,
                offerings: self.racks().map(offering).collect(),
                ..InstanceType::default()
            }
        };
        Catalog { types: [2, 8, 32].map(size).into(), ..Catalog::default() }
    }
}

fn labels<const N: usize>(entries: [(&str, &str); N]) -> Labels {
    entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

pub fn definition() -> Value {
    let racks = json!({"type": "array", "items": {"type": "string"}});
    let conditions =
        json!({"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", KIND.plural, KIND.group)},
        "spec": {
            "group": KIND.group,
            "scope": "Cluster",
            "names": {"kind": KIND.kind, "plural": KIND.plural},
            "versions": [{
                "name": KIND.version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {
                    "spec": {"type": "object", "properties": {"racks": racks, "image": {"type": "string"}}},
                    "status": {"type": "object", "properties": {"racks": racks, "conditions": conditions}},
                }}},
            }],
        },
    })
}
