//! What voluntary disruption needs to know beside the snapshot.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;

use crate::{Move, ObjectName, Text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DisruptionInput {
    pub settings: DisruptionSettings,
    /// By name, every pool that may have nodes: static ones and those that are not Ready too.
    pub pools: BTreeMap<Text, PoolRules>,
    /// By the name in the snapshot. A node that is not here is never disrupted.
    pub nodes: BTreeMap<Text, NodeEligibility>,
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
pub enum DisruptionReason {
    Empty,
    Drifted,
    Underutilized,
}

impl DisruptionReason {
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
    /// Indexed by `DisruptionReason as usize`. A node that goes for one cause uses up one of each.
    pub budgets: [BudgetRemaining; 3],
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
pub struct BudgetRemaining {
    pub nodes: u32,
    /// What sets it, for users: `spec.disruption.budgets[1] (nodes: "0")`, or another cause in words.
    pub source: Text,
    /// When that ends by itself.
    pub until: Option<Timestamp>,
}

impl BudgetRemaining {
    /// What a pool may disrupt after a move has failed for this cause.
    pub fn backing_off(nodes: u32, why: &Text, until: Option<Timestamp>) -> Self {
        Self { nodes, source: format!("a back-off after a move failed: {why}").into(), until }
    }
}

impl Default for BudgetRemaining {
    fn default() -> Self {
        Self { nodes: u32::MAX, source: Text::default(), until: None }
    }
}

/// An initialized node of a pool, which is not leaving.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeEligibility {
    /// The one that yields least, if there are several.
    pub blocker: Option<Blocker>,
    /// Drift overrules its pods' protection, because the claim has a `terminationGracePeriod`.
    pub has_deadline: bool,
    pub drift: Option<Drift>,
    /// When `consolidateAfter` will have passed, if it has not. Until then no move counts on its room either.
    pub consolidatable_at: Option<Timestamp>,
}

impl NodeEligibility {
    pub fn blocker_of(&self, reason: DisruptionReason) -> Option<&Blocker> {
        let overrules = reason == DisruptionReason::Drifted && self.has_deadline;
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
    /// The controller keeps it out of moves for a while, because of something that only it knows.
    Deferred {
        why: Deferral,
        until: Timestamp,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deferral {
    /// A move of it has failed.
    BackOff,
    /// A move has room on it for an evicted pod's successor, which does not exist yet.
    AwaitsSuccessor,
    /// It runs a pod that was evicted minutes ago.
    HasSuccessor,
    /// It runs a pod that other nodes refused.
    HasRefusedPod,
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeProtected => write!(f, "the Node has karpenter.sh/do-not-disrupt"),
            Self::Nominated { .. } => write!(f, "pods are planned for the node"),
            Self::Deferred { why, until } => {
                let why = match why {
                    Deferral::BackOff => "a move of the node has failed",
                    Deferral::AwaitsSuccessor => "an evicted pod's successor is expected on the node",
                    Deferral::HasSuccessor => "the node runs a pod that was just moved",
                    Deferral::HasRefusedPod => "the node runs a pod that other nodes refused",
                };
                write!(f, "{why}, so it stays until {until:.0}")
            }
            Self::Unplannable { pod, why } => write!(f, "pod {pod} cannot be moved: {why}"),
            Self::CannotSurge { pod, why } => write!(f, "pod {pod} cannot surge: {why}"),
            Self::LocalVolume { claim, .. } => write!(f, "PersistentVolumeClaim {claim} has its data on the node"),
            Self::BarePod { pod } => write!(f, "pod {pod} has no controller that would create it again"),
            Self::SharedVolume { claim } => write!(f, "several pods share the ReadWriteOnce claim {claim}"),
            Self::PodProtected { pod, .. } => write!(f, "pod {pod} has karpenter.sh/do-not-disrupt"),
            Self::PodBudgets { pod, budgets } => {
                let names: Vec<_> = budgets.iter().map(ToString::to_string).collect();
                write!(f, "pod {pod} is held by PodDisruptionBudget {}", names.join(" and "))
            }
        }
    }
}

impl Blocker {
    /// When it ends by itself.
    pub fn until(&self) -> Option<Timestamp> {
        match self {
            Self::Nominated { until } | Self::PodProtected { until, .. } => *until,
            Self::Deferred { until, .. } => Some(*until),
            _ => None,
        }
    }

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
