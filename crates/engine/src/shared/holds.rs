//! Who decides when a held node opens, and which daemons it waits for.

use std::collections::BTreeSet;

use tenon_model::{DaemonSet, Text};

/// By claim. Steering decides for any claim that is in neither set.
#[derive(Default)]
pub struct Holds {
    /// Replacements that stay held until their move opens them.
    kept_by_move: BTreeSet<Text>,
    /// To be opened at once, until their nodes are seen to be open.
    opening: BTreeSet<Text>,
    daemon_sets: Vec<DaemonSet>,
}

impl Holds {
    pub fn is_kept_by_move(&self, claim: &str) -> bool {
        self.kept_by_move.contains(claim)
    }

    pub fn keep_for_move(&mut self, claim: Text) {
        self.kept_by_move.insert(claim);
    }

    /// Returns whether a move kept it.
    pub fn leave_to_steering(&mut self, claim: &str) -> bool {
        self.kept_by_move.remove(claim)
    }

    pub fn leave_all_to_steering(&mut self) {
        self.kept_by_move.clear();
    }

    pub fn is_opening(&self, claim: &str) -> bool {
        self.opening.contains(claim)
    }

    pub fn start_opening(&mut self, claim: Text) {
        self.opening.insert(claim);
    }

    pub fn finish_opening(&mut self, claim: &str) {
        self.opening.remove(claim);
    }

    /// As of the last plan or review.
    pub fn daemon_sets(&self) -> &[DaemonSet] {
        &self.daemon_sets
    }

    pub fn set_daemon_sets(&mut self, daemon_sets: &[DaemonSet]) {
        self.daemon_sets = daemon_sets.to_vec();
    }
}
