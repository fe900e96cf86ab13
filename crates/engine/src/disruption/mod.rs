//! Voluntary disruption: asks the planner for moves, and carries them out. Only back-offs are stored.
//!
//! ```text
//! review      when to ask, and what the planner is told
//! admission   which of its moves start, and which are asked about again first
//! progress    a move's stages: mark, replace, evict, delete
//! evictions   one step of the planner's order at a time
//! course      that order again, when the cluster has turned out otherwise
//! waits       what a pod's eviction waits for, and for how long
//! last_ready  the replica that no move may take
//! deletion    the old claims' deletion, after a consistent read
//! ending      giving up one node, or the whole move
//! back_off    the wait after a failure
//! successors  what later moves leave alone
//! appraisal   when the fleet's cost is worked out again, for metrics
//! ```

mod admission;
mod appraisal;
mod assumption;
mod back_off;
mod candidates;
mod course;
pub mod deletion;
mod ending;
mod evictions;
mod last_ready;
mod marks;
mod progress;
mod removed_zones;
mod replacements;
mod report;
mod review;
mod successors;
pub mod surge;
mod underway;
mod waits;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tenon_inventory::{Kind, PodRecord};
use tenon_model::{DisruptionReason, Text};

pub use self::{
    admission::admit,
    appraisal::{Appraisal, Books, PoolCost, step as appraise},
    assumption::assume_moved,
    back_off::{back_offs_of, end_back_offs, note_purchases, restore_back_offs},
    course::follow,
    marks::{is_marked, keep_marks, unmarked_taints, without_own_marks},
    progress::step as advance,
    report::Summary,
    review::step as review,
};
use self::{
    appraisal::Appraisals,
    back_off::BackOffs,
    course::Conducting,
    last_ready::Replicas,
    review::Reviews,
    successors::Successors,
    underway::{Stage, Underway},
    waits::Progress,
};
use crate::{
    ObjectRef,
    agenda::{Agenda, Job},
};

#[derive(Default)]
pub struct Disruptions {
    pub reviews: Reviews,
    appraisals: Appraisals,
    /// Those that evict come first, in the order in which they began to.
    moves: Vec<Underway>,
    moves_started: u64,
    /// The claims that moves are emptying.
    marked: BTreeMap<Text, DisruptionReason>,
    /// The replacements' claims, until their turn to open.
    shut: BTreeSet<Text>,
    /// The claims whose nodes later moves will remove.
    outgoing: BTreeSet<Text>,
    /// The claims that moves have deleted, and when, for as long as they use up a budget.
    draining: BTreeMap<Text, Timestamp>,
    back_offs: BackOffs,
    conducting: Conducting,
    replicas: Replicas,
    successors: Successors,
    progress: Progress,
    /// When a move last evicted a pod or deleted a claim.
    last_eviction: Option<Timestamp>,
}

impl Disruptions {
    /// The claim's node must not take pods yet.
    pub fn keeps_shut(&self, claim: &str) -> bool {
        self.shut.contains(claim)
    }

    /// Claims may be about to be created that no snapshot would charge to the pools' limits.
    pub fn is_spending(&self) -> bool {
        self.reviews.is_asking() || self.moves.iter().any(|each| !each.orders.is_empty())
    }

    pub fn is_marking(&self) -> bool {
        self.moves.iter().any(|each| each.stage == Stage::Marking)
    }

    /// For any change to an object, and any answer to a request about it.
    pub fn object_changed(&mut self, agenda: &mut Agenda, target: &ObjectRef) {
        let is_awaited = target.kind == Kind::NodeClaim && self.draining.contains_key(&target.name.name);
        if is_awaited || !self.moves.is_empty() {
            agenda.wake(Job::Moves);
        }
    }

    /// A pod that was not known before.
    pub fn pod_created(&mut self, pod: &PodRecord) {
        for flight in self.moves.iter_mut().filter_map(|each| each.flight.as_mut()) {
            flight.consider(pod);
        }
        self.successors.pod_created(pod);
    }

    /// A workload's pod has come to this node.
    pub fn pod_arrived(&mut self, node: &Text) {
        self.reviews.pod_arrived(node);
        for source in self.moves.iter_mut().flat_map(|each| &mut each.sources) {
            source.has_newcomer |= source.node == *node;
        }
    }

    fn tidy(&mut self, now: Timestamp) {
        self.replicas.tidy(now);
        self.successors.tidy(now);
        self.progress.tidy(now);
    }

    /// Forgets every move, so that the claims' jobs clear the marks.
    pub fn stop(&mut self, agenda: &mut Agenda) {
        let Self { marked, outgoing, .. } = std::mem::take(self);
        marked.into_keys().chain(outgoing).for_each(|claim| agenda.wake(Job::Claim(claim)));
    }
}
