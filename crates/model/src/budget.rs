//! How many of a pool's nodes may be disrupted, and what sets that number.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Text;

/// On a NodePool.
pub const PAUSE_DISRUPTION: &str = "tenon.sh/pause-disruption";

/// What is left of a pool's strictest budget, after the nodes that are already leaving or not Ready.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BudgetRemaining {
    pub nodes: u32,
    pub source: BudgetSource,
    /// When that source ends by itself.
    pub until: Option<Timestamp>,
}

impl BudgetRemaining {
    /// What a pool may disrupt after a move has failed. `why` says how it failed.
    pub fn backing_off(nodes: u32, why: &Text, until: Option<Timestamp>) -> Self {
        Self { nodes, source: BudgetSource::BackOff(why.clone()), until }
    }
}

impl Default for BudgetRemaining {
    fn default() -> Self {
        Self { nodes: u32::MAX, source: BudgetSource::Unlimited, until: None }
    }
}

/// Displayed as a noun phrase, to follow "because of".
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum BudgetSource {
    /// No budget is in force.
    Unlimited,
    /// An entry of `spec.disruption.budgets`, and its `nodes` as written.
    Budget {
        index: usize,
        nodes: Text,
    },
    PoolDeleted,
    InvalidPool,
    Paused,
    /// The pool may be another provider's.
    NoCatalog,
    /// A schedule or an annotation cannot be understood. The text names it.
    BadSetting(Text),
    StaticCapacityOff,
    StaticPoolNotReady,
    /// A static pool still has more nodes than this.
    ScalingDown {
        replicas: i64,
    },
    /// A static node's replacement must fit under `spec.limits.nodes`.
    NodeLimit(i64),
    /// A move has failed in this way.
    BackOff(Text),
}

impl fmt::Display for BudgetSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unlimited => write!(f, "the lack of a budget"),
            Self::Budget { index, nodes } => write!(f, "spec.disruption.budgets[{index}] (nodes: {nodes:?})"),
            Self::PoolDeleted => write!(f, "the pool's deletion"),
            Self::InvalidPool => write!(f, "the pool's invalid spec"),
            Self::Paused => write!(f, "the annotation {PAUSE_DISRUPTION}"),
            Self::NoCatalog => write!(f, "the lack of a catalog for its NodeClass"),
            Self::BadSetting(fault) => write!(f, "a bad setting ({fault})"),
            Self::StaticCapacityOff => write!(f, "the feature gate StaticCapacity (off)"),
            Self::StaticPoolNotReady => write!(f, "the pool's Ready condition (not True)"),
            Self::ScalingDown { replicas } => write!(f, "the unfinished scale-down to spec.replicas ({replicas})"),
            Self::NodeLimit(limit) => write!(f, "spec.limits.nodes ({limit})"),
            Self::BackOff(why) => write!(f, "a back-off after a move failed: {why}"),
        }
    }
}
