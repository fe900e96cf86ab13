//! What voluntary disruption needs to know beside the snapshot.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{Move, ObjectName, Text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Review {
    pub settings: DisruptionSettings,
    /// By name, every pool that may have nodes: static ones and those that are not Ready too.
    pub pools: BTreeMap<Text, PoolRules>,
    /// By the name in the snapshot. A node that is not here is never disrupted.
    pub nodes: BTreeMap<Text, Standing>,
    /// Moves that an earlier review proposed. If set, no other node is consolidated; drift goes on as usual.
    pub proposed: Option<Vec<Move>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DisruptionSettings {
    /// A move must save this share of its pools' price for each share of their pods that it evicts.
    pub threshold: f64,
    /// The `SpotToSpotConsolidation` feature gate.
    pub spot_to_spot: bool,
    pub paused: bool,
}

impl Default for DisruptionSettings {
    fn default() -> Self {
        Self { threshold: 0.1, spot_to_spot: false, paused: false }
    }
}

/// The reasons that budgets know, most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    Empty,
    Drifted,
    Underutilized,
}

impl Cause {
    pub const ALL: [Self; 3] = [Self::Empty, Self::Drifted, Self::Underutilized];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::Drifted => "Drifted",
            Self::Underutilized => "Underutilized",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PoolRules {
    pub policy: Policy,
    /// Indexed by `Cause as usize`. A node that goes for one cause uses up one of each.
    pub allowances: [Allowance; 3],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    /// `consolidateAfter: Never`.
    Never,
    WhenEmpty,
    #[default]
    WhenEmptyOrUnderutilized,
    Balanced,
    /// The pool has `replicas`. Its nodes only drift, and each is replaced from the template.
    Static,
}

/// What is left of a pool's strictest budget, after the nodes that are already leaving or not Ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allowance {
    pub nodes: u32,
    /// What sets it, for users: `spec.disruption.budgets[1] (nodes: "0")`, or another cause in words.
    pub source: Text,
    /// When that ends by itself.
    pub until: Option<Timestamp>,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { nodes: u32::MAX, source: Text::default(), until: None }
    }
}

/// An initialized node of a pool, which is not leaving.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// The one that yields least, if there are several.
    pub blocker: Option<Blocker>,
    /// Drift overrules its pods' protection, because the claim has a `terminationGracePeriod`.
    pub has_deadline: bool,
    pub drift: Option<Drift>,
    /// When `consolidateAfter` will have passed, if it has not. Until then no move counts on its room either.
    pub restless_until: Option<Timestamp>,
}

impl Standing {
    pub fn blocker_of(&self, cause: Cause) -> Option<&Blocker> {
        let overrules = cause == Cause::Drifted && self.has_deadline;
        self.blocker.as_ref().filter(|blocker| !(overrules && blocker.yields_to_deadline()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// The Node has `karpenter.sh/do-not-disrupt`.
    NodeProtected,
    /// A pending pod was planned for it moments ago, or it is part of a move.
    Nominated {
        until: Option<Timestamp>,
    },
    /// No other node could be planned for this pod; `why` is a [`Reason`](crate::Reason) in words.
    Unplannable {
        pod: ObjectName,
        why: Text,
    },
    /// The pod asks for a surge, and cannot have one.
    CannotSurge {
        pod: ObjectName,
        why: Text,
    },
    /// The claim's data is on the node's own disks, whether or not a pod uses it now.
    LocalVolume {
        claim: ObjectName,
        volume: Text,
    },
    /// The pod has no controller, so nothing would create it again.
    BarePod {
        pod: ObjectName,
    },
    /// Several pods use this ReadWriteOnce claim, and kube-scheduler might not put their successors on one node.
    SharedVolume {
        claim: ObjectName,
    },
    PodProtected {
        pod: ObjectName,
        until: Option<Timestamp>,
    },
    /// One PodDisruptionBudget that allows nothing now, or several that select the same pod.
    PodBudgets {
        pod: ObjectName,
        budgets: Vec<ObjectName>,
    },
}

impl Blocker {
    pub fn yields_to_deadline(&self) -> bool {
        matches!(
            self,
            Self::PodProtected { .. } | Self::PodBudgets { .. } | Self::LocalVolume { .. } | Self::BarePod { .. }
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drift {
    /// The reason of the claim's `Drifted` condition.
    pub reason: Text,
    /// What differs, in words that name the field.
    pub detail: Text,
    pub since: Timestamp,
}
