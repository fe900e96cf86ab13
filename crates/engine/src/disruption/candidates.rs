//! Which nodes a review may remove, and what users are told about those that stay.

use tenon_inventory::PodRecord;
use tenon_model::{DisruptionInput, DisruptionReason, Move, Policy, Snapshot, Text};

use super::report::tell;
use crate::{Fact, step::Step};

/// Counts the eligible nodes. Returns the underutilized ones that a budget would let go.
pub fn survey(step: &mut Step, snapshot: &Snapshot, review: &DisruptionInput) -> Vec<Text> {
    let (mut counts, mut examined) = ([0; 3], Vec::new());
    for node in &snapshot.nodes {
        let Some((standing, pool)) = review.nodes.get(&node.name).zip(node.pool.as_ref()) else { continue };
        let Some(rules) = review.pools.get(pool) else { continue };
        let is_empty = !step.inventory.pods_on(&node.name).any(PodRecord::is_reschedulable);
        let consolidation = match rules.policy {
            Policy::Never | Policy::WhenEmpty if rules.policy == Policy::Never || !is_empty => {
                let setting = if rules.policy == Policy::Never { "consolidateAfter: Never" } else { "WhenEmpty" };
                tell(step, &node.name, "Unconsolidatable", || format!("NodePool {pool} is set to {setting}"));
                None
            }
            Policy::Static => None,
            _ if standing.consolidatable_at.is_some() => None,
            _ => Some(if is_empty { DisruptionReason::Empty } else { DisruptionReason::Underutilized }),
        };
        let causes = consolidation.into_iter().chain(standing.drift.as_ref().map(|_| DisruptionReason::Drifted));
        for cause in causes.filter(|cause| standing.blocker_of(*cause).is_none()) {
            counts[cause as usize] += 1;
            let allowance = &rules.budgets[cause as usize];
            if let Some(pool) = step.inventory.pool(pool).filter(|_| allowance.nodes == 0) {
                let message = || format!("No {} node may go now: {}", cause.as_str(), allowance.source);
                step.inform(&**pool, "DisruptionBlocked", message);
            } else if cause == DisruptionReason::Underutilized {
                examined.push(node.name.clone());
            }
        }
    }
    step.memory.disruption.reviews.eligible = counts;
    examined
}

pub fn kept(step: &mut Step, nodes: &[Text]) {
    for node in nodes {
        tell(step, node, "Unconsolidatable", || "No move was found that removes the node and saves enough".to_owned());
    }
}

pub fn proposed(step: &mut Step, Move { reason: cause, nodes, saving, .. }: &Move) {
    let message = || format!("{}: a move of {} node(s) would save {saving:.4} an hour", cause.as_str(), nodes.len());
    nodes.iter().for_each(|node| tell(step, node, "ConsolidationCandidate", message));
}

/// For each proposed move of which the validation kept no node.
pub fn rejected(step: &mut Step, proposed: &[(DisruptionReason, Vec<Text>)], valid: &[Move]) {
    for (cause, nodes) in proposed {
        if !valid.iter().any(|each| each.nodes.iter().any(|node| nodes.contains(node))) {
            step.memory.outbox.report(Fact::MoveDropped { cause: *cause, nodes: nodes.len() });
            let message = || "The move no longer held when it was checked again".to_owned();
            nodes.iter().for_each(|node| tell(step, node, "ConsolidationRejected", message));
        }
    }
}

/// Karpenter records this only under the policy `Balanced`, and on the pool if several nodes go.
pub fn approved(step: &mut Step, review: &DisruptionInput, summary: &super::Summary) {
    const REASON: &str = "ConsolidationApproved";
    let is_balanced = |pool: &&Text| review.pools.get(*pool).is_some_and(|rules| rules.policy == Policy::Balanced);
    let message = || format!("The move saves {:.4} an hour and evicts {} pod(s)", summary.saving, summary.evictions);
    for pool in summary.pools.iter().filter(is_balanced).filter(|_| summary.cause == DisruptionReason::Underutilized) {
        if let [node] = &*summary.nodes {
            tell(step, node, REASON, message);
        } else if let Some(pool) = step.inventory.pool(pool) {
            step.inform(&**pool, REASON, message);
        }
    }
}
