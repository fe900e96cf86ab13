//! Tells users about moves, with Karpenter's event reasons.

use tenon_api::Condition;
use tenon_inventory::PodRecord;
use tenon_model::{Blocker, DisruptionInput, DisruptionReason, Policy, Snapshot, Text};

use super::{
    ending::Setback,
    underway::{Source, Underway, claim_of, live_claim},
};
use crate::{
    Fact, lifecycle,
    step::{Step, Subject, has_reached},
};

/// A move as it was planned, for logs and metrics.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub cause: DisruptionReason,
    pub nodes: Vec<Text>,
    pub pools: Vec<Text>,
    pub replacements: usize,
    pub evictions: usize,
    /// Per hour.
    pub saving: f64,
}

impl Summary {
    pub fn reason(&self) -> &'static str {
        reason(self.cause)
    }
}

/// As metrics spell it.
pub fn reason(cause: DisruptionReason) -> &'static str {
    match cause {
        DisruptionReason::Empty => "empty",
        DisruptionReason::Drifted => "drifted",
        DisruptionReason::Underutilized => "underutilized",
    }
}

pub fn started(step: &mut Step, underway: &Underway) {
    step.memory.outbox.report(Fact::MoveStarted(underway.summary.clone().into()));
}

pub fn waiting(step: &mut Step, underway: &Underway) {
    let cause = underway.cause().as_str();
    for name in &underway.replacements {
        let Some(claim) = live_claim(step.inventory, name).filter(|claim| claim.metadata.uid.is_some()) else {
            continue;
        };
        if !has_reached(claim, Condition::INITIALIZED) {
            step.inform(claim, "DisruptionLaunching", || format!("Launched to replace other nodes: {cause}"));
            step.inform(claim, "DisruptionWaitingReadiness", || "The move waits until this is initialized".to_owned());
        }
    }
}

pub fn evicted(step: &mut Step, pod: &impl Subject, cause: DisruptionReason) {
    step.inform(pod, "Evicted", || format!("Evicted, because its node is {}", cause.as_str()));
}

pub fn terminating(step: &mut Step, source: &Source, cause: DisruptionReason) {
    tell(step, &source.node, "DisruptionTerminating", || format!("Removing the node: {}", cause.as_str()));
}

pub fn gave_up(step: &mut Step, node: &str, pod: &PodRecord, setback: Setback) {
    tell(step, node, "DisruptionBlocked", || format!("Pod {} keeps the node: {}", pod.name, setback.as_str()));
}

pub fn blocked(step: &mut Step, node: &str, blocker: &Blocker) {
    tell(step, node, "DisruptionBlocked", || match blocker {
        Blocker::NodeProtected => "The Node has karpenter.sh/do-not-disrupt".to_owned(),
        Blocker::Nominated { .. } | Blocker::Deferred { .. } => "Pods are planned for the node".to_owned(),
        Blocker::Unplannable { pod, why } => format!("Pod {pod} cannot be moved: {why}"),
        Blocker::CannotSurge { pod, why } => format!("Pod {pod} cannot surge: {why}"),
        Blocker::LocalVolume { claim, .. } => format!("PersistentVolumeClaim {claim} has its data on the node"),
        Blocker::BarePod { pod } => format!("Pod {pod} has no controller that would create it again"),
        Blocker::SharedVolume { claim } => format!("Several pods share the ReadWriteOnce claim {claim}"),
        Blocker::PodProtected { pod, .. } => format!("Pod {pod} has karpenter.sh/do-not-disrupt"),
        Blocker::PodBudgets { pod, budgets } => {
            let names: Vec<_> = budgets.iter().map(ToString::to_string).collect();
            format!("Pod {pod} is held by PodDisruptionBudget {}", names.join(" and "))
        }
    });
}

/// For the nodes that a review would otherwise consider. A nomination passes too soon to be worth a write.
pub fn blockers(step: &mut Step, snapshot: &Snapshot, review: &DisruptionInput) {
    for node in &snapshot.nodes {
        let Some(standing) = review.nodes.get(&node.name) else { continue };
        let policy = node.pool.as_ref().and_then(|pool| review.pools.get(pool)).map(|rules| rules.policy);
        let cause = match policy {
            _ if standing.drift.is_some() => DisruptionReason::Drifted,
            Some(Policy::WhenEmptyOrUnderutilized | Policy::Balanced | Policy::WhenEmpty) => {
                DisruptionReason::Underutilized
            }
            _ => continue,
        };
        if let Some(blocker) = standing.blocker_of(cause).filter(|it| !matches!(it, Blocker::Nominated { .. })) {
            blocked(step, &node.name, blocker);
            if let Blocker::PodProtected { pod, .. } = blocker {
                step.inventory.pod(pod).inspect(|pod| lifecycle::explain_protection(step, pod));
            }
        }
    }
}

pub fn tell(step: &mut Step, node: &str, reason: &'static str, message: impl Fn() -> String) {
    step.inventory.node(node).inspect(|node| step.inform(*node, reason, &message));
    claim_of(step.inventory, node).inspect(|claim| step.inform(*claim, reason, &message));
}
