//! What a provider can launch.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{
    Labels, Resources, Taint, Text, keys,
    stored::{self, is_default},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Catalog {
    pub types: Vec<InstanceType>,
    /// Label keys that the provider decides even though no listed type carries them.
    /// A pool's requirement on any other unlisted key becomes a label of its nodes.
    pub provider_keys: BTreeSet<Text>,
    /// Types that still exist, but that the provider cannot describe now. Their nodes stay as they are.
    pub withheld: BTreeSet<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct InstanceType {
    pub name: Text,
    /// Labels common to all offerings, `node.kubernetes.io/instance-type` included.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: Labels,
    /// What the type's nodes get beside their pool's. When these change, running nodes follow.
    #[serde(skip_serializing_if = "is_default")]
    pub template_labels: Labels,
    // They may hold anything, and no decision reads them.
    #[serde(skip)]
    pub template_annotations: Labels,
    /// What pool limits are charged.
    #[serde(skip_serializing_if = "is_default")]
    pub capacity: Resources,
    /// What pods can use, `pods` included.
    #[serde(skip_serializing_if = "is_default")]
    pub allocatable: Resources,
    /// Attachable volumes by CSI driver, where the provider knows.
    #[serde(skip_serializing_if = "is_default")]
    pub volume_limits: BTreeMap<Text, u32>,
    /// What its nodes have beside their pool's taints, which win a clash of key and effect.
    #[serde(skip_serializing_if = "is_default")]
    pub taints: Vec<Taint>,
    /// Its nodes start with these, and something removes them. Pods need not tolerate them.
    #[serde(skip_serializing_if = "is_default")]
    pub startup_taints: Vec<Taint>,
    #[serde(skip_serializing_if = "is_default")]
    pub offerings: Vec<Offering>,
    /// A NodeOverlay added to `capacity`.
    #[serde(skip_serializing_if = "is_default")]
    pub capacity_overlaid: bool,
}

/// One way to buy a type. Together with the type's, its labels are exactly those of the node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Offering {
    /// Zone and capacity type, and whatever else differs between a type's offerings.
    #[serde(with = "stored::shared")]
    pub labels: Arc<Labels>,
    /// Per hour.
    #[serde(with = "stored::float")]
    pub price: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub available: bool,
    #[serde(with = "stored::optional", skip_serializing_if = "is_default")]
    pub reservation: Option<Arc<Reservation>>,
    /// A NodeOverlay changed `price`.
    #[serde(skip_serializing_if = "is_default")]
    pub price_overlaid: bool,
}

/// Prepaid instances, shared by every pool and offering that names the same id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reservation {
    pub id: Text,
    pub remaining: u32,
}

impl Offering {
    /// Far above any price in any currency, and low enough that sums of prices stay finite.
    pub const MAX_PRICE: f64 = 1e12;

    pub fn zone(&self) -> &str {
        self.labels.get(keys::ZONE).map_or("", Text::as_str)
    }

    pub fn capacity_type(&self) -> &str {
        self.labels.get(keys::CAPACITY_TYPE).map_or("", Text::as_str)
    }
}

impl InstanceType {
    /// The lasting taints of a node of this type in a pool with these.
    pub fn taints_with(&self, of_pool: &[Taint]) -> Vec<Taint> {
        let is_own = |own: &&Taint| of_pool.iter().all(|other| other.key != own.key || other.effect != own.effect);
        of_pool.iter().chain(self.taints.iter().filter(is_own)).cloned().collect()
    }

    /// A label of a node launched from this offering.
    pub fn label<'a>(&'a self, offering: &'a Offering, key: &str) -> Option<&'a Text> {
        offering.labels.get(key).or_else(|| self.labels.get(key))
    }
}

impl Catalog {
    /// The type and offering that a node with these labels was launched from.
    pub fn offering_of(&self, labels: &Labels) -> Option<(&InstanceType, &Offering)> {
        let name = labels.get(keys::INSTANCE_TYPE)?;
        let instance_type = self.types.iter().find(|instance_type| instance_type.name == *name)?;
        let agrees = |offering: &&Offering| {
            offering.labels.iter().all(|(key, value)| labels.get(key).is_none_or(|actual| actual == value))
        };
        Some((instance_type, instance_type.offerings.iter().find(agrees)?))
    }
}
