//! What disruption knows beside the snapshot.

use std::ops::Deref;

use tenon_model::{
    Blocker, DisruptionInput, DisruptionReason, Drift, NodeEligibility, NodeStage, Policy, PoolRules, Snapshot,
};

#[derive(Clone, Debug)]
pub struct ReviewBuilder(pub DisruptionInput);

/// Every running node of a pool may go, and no budget limits how many.
pub fn review(snapshot: &Snapshot) -> ReviewBuilder {
    let running = snapshot.nodes.iter().filter(|node| node.pool.is_some() && node.stage == NodeStage::Running);
    let named = snapshot.nodes.iter().filter_map(|node| node.pool.as_ref());
    let pools = snapshot.pools.iter().map(|pool| &pool.name).chain(named);
    ReviewBuilder(DisruptionInput {
        pools: pools.map(|name| (name.clone(), PoolRules::default())).collect(),
        nodes: running.map(|node| (node.name.clone(), NodeEligibility::default())).collect(),
        ..DisruptionInput::default()
    })
}

impl ReviewBuilder {
    /// Changes the eligibility of these nodes, separated by spaces.
    pub fn with(mut self, nodes: &str, change: impl Fn(&mut NodeEligibility)) -> Self {
        for name in nodes.split_whitespace() {
            change(self.0.nodes.get_mut(name).expect("the node is eligible"));
        }
        self
    }

    pub fn drifted(self, nodes: &str) -> Self {
        let drift = Drift {
            reason: tenon_model::DriftReason::NodePoolDrifted,
            detail: tenon_model::DriftDetail::Template,
            since: Default::default(),
        };
        self.with(nodes, |eligibility| eligibility.drift = Some(drift.clone()))
    }

    pub fn too_recent(self, nodes: &str) -> Self {
        self.with(nodes, |eligibility| eligibility.consolidatable_at = Some(Default::default()))
    }

    pub fn blocked(self, nodes: &str, blocker: Blocker) -> Self {
        self.with(nodes, |eligibility| eligibility.blocker = Some(blocker.clone()))
    }

    /// For every pool.
    pub fn policy(mut self, policy: Policy) -> Self {
        for rules in self.0.pools.values_mut() {
            rules.policy = policy;
        }
        self
    }

    /// For every pool.
    pub fn allows(mut self, reason: DisruptionReason, nodes: u32) -> Self {
        for rules in self.0.pools.values_mut() {
            rules.budgets[reason as usize].nodes = nodes;
        }
        self
    }

    pub fn threshold(mut self, threshold: f64) -> Self {
        self.0.settings.threshold = threshold;
        self
    }

    pub fn spot_to_spot(mut self) -> Self {
        self.0.settings.spot_to_spot = true;
        self
    }

    pub fn paused(mut self) -> Self {
        self.0.settings.paused = true;
        self
    }
}

impl Deref for ReviewBuilder {
    type Target = DisruptionInput;

    fn deref(&self) -> &DisruptionInput {
        &self.0
    }
}
