//! What the controller has learnt from the cloud about a pool, kept where a restart and `tenon explain` find it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tenon_model::{InstanceType, Offering, Text};
use tenon_provider::Market;

use crate::NodePool;

/// The JSON value of a NodePool's [`PoolNotes::ANNOTATION`]. It is outside the template, so it causes no drift.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PoolNotes {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sold_out: Vec<SoldOut>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<CloudError>,
    /// When a claim last timed out, unless a node has registered since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stalled_at: Option<Timestamp>,
    /// For the whole pool, by the reason of the moves that failed, as budgets spell it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub back_offs: BTreeMap<Text, BackOff>,
    /// For single nodes, by the Node's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub node_back_offs: BTreeMap<Text, BackOff>,
}

/// The stored form of a [`Market`] that the cloud had none of, with its scope and its end.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SoldOut {
    pub instance_type: Text,
    pub zone: Text,
    pub capacity_type: Text,
    /// Set if the cloud named no offering, so that only this pool's failed claim points to it.
    #[serde(skip_serializing_if = "Text::is_empty")]
    pub pool: Text,
    pub until: Timestamp,
}

impl SoldOut {
    pub fn market(&self) -> Market {
        let Self { instance_type, zone, capacity_type, .. } = self.clone();
        Market { instance_type, zone, capacity_type }
    }
}

/// Entries by instance type, because every snapshot asks about each offering, and a pool can have a thousand entries.
#[derive(Debug, Default)]
pub struct SoldOutIndex(BTreeMap<Text, Vec<Market>>);

impl SoldOutIndex {
    pub fn insert(&mut self, entry: &SoldOut) {
        let (market, markets) = (entry.market(), self.0.entry(entry.instance_type.clone()).or_default());
        if !markets.contains(&market) {
            markets.push(market);
        }
    }

    pub fn covers(&self, instance_type: &InstanceType, offering: &Offering) -> bool {
        let (of_this_type, of_every_type) = (self.0.get(&instance_type.name), self.0.get(""));
        of_this_type.into_iter().chain(of_every_type).flatten().any(|market| market.covers(instance_type, offering))
    }
}

/// A failed launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CloudError {
    pub time: Timestamp,
    pub claim: Text,
    pub message: String,
}

/// A wait after moves have failed. It is kept after `until`, so that the next one is longer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BackOff {
    pub failures: u32,
    pub until: Timestamp,
    /// The last failure, in words.
    pub why: Text,
}

impl PoolNotes {
    pub const ANNOTATION: &str = "internal.tenon.sh/notes";
    /// More than the 600 types of one claim. At about 110 bytes each, under half of an object's room for annotations.
    pub const MAX_SOLD_OUT: usize = 1000;
    /// Two moves of the largest size. At about 170 bytes each, an eighth of an object's room for annotations.
    const MAX_NODE_BACK_OFFS: usize = 200;
    /// In characters: enough for a cloud's error code and advice.
    const MAX_MESSAGE: usize = 1000;

    /// A pool's notes, expired ones included. Notes are only hints, so ones that cannot be read count as none.
    pub fn of(pool: &NodePool) -> Self {
        let text = pool.metadata.annotations.as_ref().and_then(|annotations| annotations.get(Self::ANNOTATION));
        text.and_then(|text| serde_json::from_str(text).ok()).map(Self::bounded).unwrap_or_default()
    }

    /// The annotation's value; `None` if there is nothing to say.
    pub fn to_annotation(&self) -> Option<String> {
        serde_json::to_string(&self.clone().bounded()).ok().filter(|_| *self != Self::default())
    }

    pub fn sold_out_at(&self, now: Timestamp) -> impl Iterator<Item = &SoldOut> {
        self.sold_out.iter().filter(move |entry| entry.until > now)
    }

    /// Keeps the entries that last longest.
    fn bounded(mut self) -> Self {
        self.sold_out.sort_by(|a, b| b.until.cmp(&a.until).then_with(|| a.cmp(b)));
        self.sold_out.truncate(Self::MAX_SOLD_OUT);
        let mut nodes = Vec::from_iter(self.node_back_offs);
        nodes.sort_by_key(|(_, back_off)| std::cmp::Reverse(back_off.until));
        self.node_back_offs = nodes.into_iter().take(Self::MAX_NODE_BACK_OFFS).collect();
        if let Some(error) = &mut self.last_error {
            error.message = error.message.chars().take(Self::MAX_MESSAGE).collect();
        }
        self
    }
}
