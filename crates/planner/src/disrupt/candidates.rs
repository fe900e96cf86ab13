//! Which nodes may go for which cause, how many, and what their evictions cost.

use rustc_hash::FxHashMap;
use tenon_model::{
    Assessment, DisruptionInput, DisruptionReason, Node, NodeEligibility, NodeStage, Plan, Pod, Policy, PoolRules,
    Role, Snapshot, Verdict, eviction_cost,
};

/// The least score at which Karpenter's `Balanced` policy takes a move.
const BALANCED_THRESHOLD: f64 = 0.5;

pub struct Candidates<'a> {
    pub review: &'a DisruptionInput,
    /// By node, a pending pod that the plan puts there; a real one if there is any.
    awaited: FxHashMap<&'a str, &'a Pod>,
    /// By pool, its price for each unit of eviction cost.
    rates: FxHashMap<&'a str, f64>,
    /// By pool, the nodes that this review has taken.
    taken: FxHashMap<&'a str, u32>,
}

/// No eviction counts as a gain.
fn pod_cost(pod: &Pod) -> f64 {
    eviction_cost(pod.deletion_cost, pod.spec.priority).max(0.0)
}

fn node_cost(node: &Node) -> f64 {
    1.0 + node.pods.iter().filter(|pod| pod.is_movable()).map(pod_cost).sum::<f64>()
}

pub fn pool_of(node: &Node) -> &str {
    node.pool.as_deref().unwrap_or_default()
}

impl<'a> Candidates<'a> {
    pub fn new(snapshot: &'a Snapshot, plan: &'a Plan, review: &'a DisruptionInput) -> Self {
        let pending: FxHashMap<_, _> = snapshot.pending.iter().map(|pod| (&pod.name, pod)).collect();
        let awaited = plan.place.iter().filter_map(|placement| {
            let pods = placement.pods.iter().filter_map(|name| pending.get(name).copied());
            Some((placement.node.as_str(), pods.min_by_key(|pod| pod.role == Role::Buffer)?))
        });
        let mut nodes: Vec<_> = snapshot.nodes.iter().filter(|node| node.stage != NodeStage::Leaving).collect();
        // Sums of floats depend on their order.
        nodes.sort_unstable_by_key(|node| &node.name);
        let mut totals = FxHashMap::<_, (f64, f64)>::default();
        for node in nodes {
            let (price, cost) = totals.entry(pool_of(node)).or_default();
            (*price, *cost) = (*price + node.price, *cost + node_cost(node));
        }
        let rates = totals.into_iter().map(|(pool, (price, cost))| (pool, price / cost)).collect();
        Self { review, awaited: awaited.collect(), rates, taken: FxHashMap::default() }
    }

    pub fn standing(&self, node: &Node) -> Option<(&'a NodeEligibility, &'a PoolRules)> {
        let standing = self.review.nodes.get(&node.name).filter(|_| node.stage == NodeStage::Running)?;
        Some((standing, self.review.pools.get(pool_of(node))?))
    }

    pub fn is_drifted(&self, node: &Node) -> bool {
        self.standing(node).is_some_and(|(standing, _)| standing.drift.is_some())
    }

    pub fn policy(&self, node: &Node) -> Policy {
        self.standing(node).map_or(Policy::Never, |(_, rules)| rules.policy)
    }

    /// What rules the node out for this cause, budgets and prices aside.
    pub fn obstacle(&self, node: &Node, reason: DisruptionReason) -> Option<Verdict> {
        let Some((standing, rules)) = self.standing(node) else { return Some(Verdict::NoCandidate) };
        if self.review.settings.paused {
            return Some(Verdict::Paused);
        }
        let is_allowed = match (reason, rules.policy) {
            (DisruptionReason::Drifted, _) => true,
            (_, Policy::Never | Policy::Static) | (DisruptionReason::Underutilized, Policy::WhenEmpty) => false,
            _ => true,
        };
        if !is_allowed {
            return Some(Verdict::Policy(rules.policy));
        }
        if let Some(blocker) = standing.blocker_of(reason) {
            return Some(Verdict::Blocked(blocker.clone()));
        }
        match self.awaited.get(node.name.as_str()) {
            Some(pod) if pod.role != Role::Buffer => Some(Verdict::Awaited(pod.name.clone())),
            _ if reason == DisruptionReason::Drifted => None,
            Some(unit) => Some(Verdict::HoldsBuffer(unit.name.clone())),
            None if reason == DisruptionReason::Underutilized && node.price <= 0.0 => Some(Verdict::Unpriced),
            None => standing.consolidatable_at.map(|until| Verdict::NotConsolidatableYet { until }),
        }
    }

    pub fn may_go(&self, node: &Node, reason: DisruptionReason) -> bool {
        let applies = match reason {
            DisruptionReason::Empty => node.is_empty(),
            DisruptionReason::Drifted => self.is_drifted(node),
            DisruptionReason::Underutilized => !node.is_empty(),
        };
        applies && self.obstacle(node, reason).is_none()
    }

    /// Judges the node by the input alone: the nodes that moves have taken make no difference.
    pub fn assess(&self, node: &Node) -> Assessment {
        let eligible_for: Vec<_> = DisruptionReason::ALL.into_iter().filter(|it| self.may_go(node, *it)).collect();
        let reason = if self.is_drifted(node) && !eligible_for.contains(&DisruptionReason::Empty) {
            DisruptionReason::Drifted
        } else if node.is_empty() {
            DisruptionReason::Empty
        } else {
            DisruptionReason::Underutilized
        };
        let obstacle = self.obstacle(node, reason).or_else(|| {
            let budget = &self.review.pools[pool_of(node)].budgets[reason as usize];
            (budget.nodes == 0).then(|| Verdict::Budget { reason, allowance: budget.clone() })
        });
        Assessment { node: node.name.clone(), pool: pool_of(node).into(), eligible_for, reason, obstacle }
    }

    pub fn assess_all(&self, snapshot: &Snapshot) -> Vec<Assessment> {
        let is_assessed = |node: &&Node| node.stage == NodeStage::Running && self.review.nodes.contains_key(&node.name);
        let mut all: Vec<_> = snapshot.nodes.iter().filter(is_assessed).map(|node| self.assess(node)).collect();
        all.sort_unstable_by(|a, b| a.node.cmp(&b.node));
        all
    }

    /// How many more of the pool's nodes may go.
    pub fn allowance(&self, pool: &str, reason: DisruptionReason) -> usize {
        let allowed = self.review.pools.get(pool).map_or(0, |rules| rules.budgets[reason as usize].nodes);
        allowed.saturating_sub(self.taken.get(pool).copied().unwrap_or(0)) as usize
    }

    pub fn take(&mut self, node: &'a Node) {
        *self.taken.entry(pool_of(node)).or_default() += 1;
    }

    /// The saving per hour that makes the node's evictions worth it.
    pub fn toll(&self, node: &Node) -> f64 {
        let least = if self.policy(node) == Policy::Balanced { BALANCED_THRESHOLD } else { 0.0 };
        self.review.settings.threshold.max(least) * self.rates[pool_of(node)] * node_cost(node)
    }

    /// The same for nodes that go together. A Balanced pool must be paid from its own share of the saving.
    pub fn joint_toll<'n>(&self, nodes: impl Iterator<Item = &'n Node>) -> f64 {
        let (mut price, mut toll, mut balanced) = (0.0, 0.0, FxHashMap::<_, (f64, f64)>::default());
        for node in nodes {
            let own = self.toll(node);
            (price, toll) = (price + node.price, toll + own);
            if self.policy(node) == Policy::Balanced {
                let pool = balanced.entry(pool_of(node)).or_default();
                *pool = (pool.0 + node.price, pool.1 + own);
            }
        }
        balanced.values().map(|(own_price, own_toll)| own_toll * price / own_price).fold(toll, f64::max)
    }
}
