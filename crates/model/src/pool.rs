//! Pools that can launch nodes.

use std::sync::Arc;

use crate::{Catalog, Labels, Requirement, Resources, Taint, Text};

/// A NodePool that is dynamic, Ready and not being deleted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pool {
    pub name: Text,
    pub weight: i32,
    /// The template's labels, plus the pool's and the NodeClass's name labels.
    pub labels: Labels,
    pub requirements: Vec<PoolRequirement>,
    /// Startup taints are not here: pods need not tolerate them.
    pub taints: Vec<Taint>,
    /// Caps on the summed capacity of the pool's nodes; `nodes` caps their number.
    pub limits: Resources,
    /// Pools should share one allocation where they can: the planner compiles each once.
    pub catalog: Arc<Catalog>,
}

/// A requirement as a NodePool or a NodeClaim states it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PoolRequirement {
    pub requirement: Requirement,
    /// A claim must leave the provider at least this many values of the key to choose from.
    pub min_values: Option<u32>,
}

impl From<Requirement> for PoolRequirement {
    fn from(requirement: Requirement) -> Self {
        Self { requirement, min_values: None }
    }
}
