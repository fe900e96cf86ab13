//! What to do next.

use std::sync::Arc;

use crate::{Labels, ObjectName, PoolRequirement, Reason, Resources, Text};

/// Every pending pod of the snapshot appears exactly once. Lists are sorted, so equal plans compare equal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub launch: Vec<Launch>,
    /// Nodes that are not bought yet, because [`Snapshot::may_postpone`](crate::Snapshot::may_postpone). Their pods
    /// are planned again with the next batch.
    pub postponed: Vec<Launch>,
    pub place: Vec<Placement>,
    pub unschedulable: Vec<Unschedulable>,
    pub cost: Cost,
}

/// A node to buy.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    /// `POOL-N`; unique in the plan, and no existing node's name.
    pub name: Text,
    pub claim: Arc<ClaimSpec>,
    pub pods: Vec<ObjectName>,
}

/// What a NodeClaim asks for and what it is expected to get. Identical nodes share one.
#[derive(Clone, Debug, PartialEq)]
pub struct ClaimSpec {
    pub pool: Text,
    /// The expected offering: the cheapest that the requirements allow.
    pub instance_type: Text,
    pub zone: Text,
    pub capacity_type: Text,
    /// Per hour.
    pub price: f64,
    /// The expected type's.
    pub allocatable: Resources,
    /// The labels of the expected offering, without its type's.
    pub offering_labels: Arc<Labels>,
    /// The claim's own labels: the pool's, and one value for each custom key in the pool's requirements.
    pub labels: Arc<Labels>,
    /// Every offering that meets all of these suits the pods. The instance types are among them.
    pub requirements: Vec<Arc<PoolRequirement>>,
    /// The pods and the expected type's DaemonSets, with a `pods` count.
    pub requests: Resources,
    pub min_values_relaxed: bool,
    pub price_overlaid: bool,
    pub capacity_overlaid: bool,
}

/// Pending pods that fit on a node which is running or booting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub node: Text,
    pub pods: Vec<ObjectName>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unschedulable {
    pub pod: ObjectName,
    pub reason: Arc<Reason>,
}

/// Hourly prices of the managed nodes that are not leaving.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub before: f64,
    pub after: f64,
    /// No fleet that runs the same pods costs less.
    pub lower_bound: f64,
}
