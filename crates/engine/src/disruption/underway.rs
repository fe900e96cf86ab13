//! What is remembered of a move.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use jiff::Timestamp;
use tenon_api::{NodeClaim, NodePool};
use tenon_inventory::{Inventory, NodeRecord, PodRecord};
use tenon_model::{DisruptionReason, EvictionStep as Action, Launch, ObjectName, Text};

use super::{Summary, deletion::PodList, evictions::Flight, surge};
use crate::step::name_of;

pub struct Underway {
    pub id: u64,
    pub summary: Summary,
    pub stage: Stage,
    /// When the stage began.
    pub since: Timestamp,
    pub sources: Vec<Source>,
    /// Replacements that have no claim yet.
    pub orders: Vec<Order>,
    /// The replacements' claims.
    pub replacements: Vec<Text>,
    pub is_renewal: bool,
    pub is_priced: bool,
    /// A replacement goes by its launch's name, then by its claim's, and once it is ready by its Node's.
    pub steps: VecDeque<Action>,
    /// Where each of the sources' pods is meant to go, named as in the steps.
    pub homes: BTreeMap<ObjectName, Text>,
    pub surge: surge::State,
    pub flight: Option<Flight>,
    pub opening: Option<Opening>,
    /// Evicted pods and their successors, where kube-scheduler found no node at first.
    pub unplaced: Vec<(ObjectName, ObjectName)>,
    /// The UIDs of the pods whose evictions were accepted.
    pub evicted: BTreeSet<Text>,
    /// Since when some pod has been passed over in its turn.
    pub waiting_since: Option<Timestamp>,
    /// Since when no pod could be evicted at all.
    pub stalled_since: Option<Timestamp>,
    pub next_check: Timestamp,
    /// One of the sources' claims has been deleted.
    pub has_deleted: bool,
    /// The replacements that a rollback deletes.
    pub unused: Vec<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Marking,
    Launching,
    AwaitingDaemons,
    Surging,
    AwaitingCourse,
    Evicting,
    Deleting,
    RollingBack,
}

/// A node that the move removes.
pub struct Source {
    pub node: Text,
    pub claim: Text,
    pub pool: Text,
    pub has_deadline: bool,
    /// A pod has come that the move will not evict.
    pub has_newcomer: bool,
    /// The last course found no room for its pods. It keeps its taint, which the course counts on, until the end.
    pub is_left_out: bool,
    /// Before the first eviction: since when a PodDisruptionBudget has held one of its pods, without a break.
    pub held_since: Option<Timestamp>,
    pub pod_list: Option<PodList>,
}

impl Source {
    pub fn has(&self, pod: &PodRecord) -> bool {
        pod.node.as_ref() == Some(&self.node)
    }
}

pub struct Order {
    /// As it was when the move was planned.
    pub pool: Arc<NodePool>,
    /// `None` for a claim from a static pool's template.
    pub launch: Option<Launch>,
}

/// Replacements that kube-scheduler may not yet know to be open.
pub struct Opening {
    pub claims: Vec<Text>,
    pub deadline: Timestamp,
    pub seen_open: Option<Timestamp>,
}

impl Underway {
    pub fn cause(&self) -> DisruptionReason {
        self.summary.cause
    }

    pub fn enter(&mut self, stage: Stage, now: Timestamp) {
        (self.stage, self.since) = (stage, now);
    }

    pub fn has_evicted(&self) -> bool {
        !self.evicted.is_empty()
    }

    /// A static pool would drain one of the two nodes as surplus, with less care than the move takes.
    pub fn must_finish(&self) -> bool {
        self.is_renewal && self.has_evicted()
    }

    pub fn is_ending(&self) -> bool {
        matches!(self.stage, Stage::Deleting | Stage::RollingBack)
    }

    pub fn follows_a_course(&self) -> bool {
        matches!(self.stage, Stage::AwaitingCourse | Stage::Evicting)
    }

    pub fn source_nodes(&self) -> Vec<Text> {
        self.sources.iter().map(|source| source.node.clone()).collect()
    }

    pub fn replacement_nodes<'a>(&self, inventory: &'a Inventory) -> impl Iterator<Item = &'a NodeRecord> {
        self.replacements.iter().filter_map(|claim| node_of(inventory, claim))
    }

    pub fn rename(&mut self, names: &BTreeMap<Text, Text>) {
        let in_steps = self.steps.iter_mut().map(|(Action::Open(node) | Action::Evict { node, .. })| node);
        for name in in_steps.chain(self.homes.values_mut()) {
            names.get(name).inspect(|new| name.clone_from(new));
        }
    }
}

pub fn live_claim<'a>(inventory: &'a Inventory, name: &str) -> Option<&'a NodeClaim> {
    inventory.claim(name).map(|claim| &**claim).filter(|claim| claim.metadata.deletion_timestamp.is_none())
}

pub fn node_of<'a>(inventory: &'a Inventory, claim: &str) -> Option<&'a NodeRecord> {
    inventory.node_of(inventory.claim(claim)?)
}

pub fn claim_name_of(inventory: &Inventory, node: &str) -> Option<Text> {
    claim_of(inventory, node).map(|claim| name_of(claim).into())
}

pub fn claim_of<'a>(inventory: &'a Inventory, node: &str) -> Option<&'a NodeClaim> {
    inventory.claim_with_provider_id(&inventory.node(node)?.spec.provider_id).map(|claim| &**claim)
}
