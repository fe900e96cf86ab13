//! Tells users about moves, with Karpenter's event reasons.

use tenon_api::Condition;
use tenon_inventory::PodRecord;
use tenon_model::{Blocker, DisruptionInput, DisruptionReason, Move, Policy, Text};

use crate::{
    context::Context,
    event::EventReason,
    objects::claim::{claim_of, has_reached, live_claim},
    telemetry::{MoveFailure, MoveSummary, Telemetry},
};

/// On the Node and on its claim.
pub fn on_node(cx: &mut Context, node: &str, reason: EventReason, message: impl Fn() -> String) {
    if let Some(node) = cx.inventory.node(node) {
        cx.event(node, reason.clone(), &message);
    }
    if let Some(claim) = claim_of(cx.inventory, node) {
        cx.event(claim, reason, &message);
    }
}

pub fn blocked(cx: &mut Context, node: &str, blocker: &Blocker) {
    on_node(cx, node, EventReason::DisruptionBlocked, || format!("The node stays, because {blocker}"));
}

pub fn gave_up(cx: &mut Context, node: &str, pod: &PodRecord, why: MoveFailure) {
    on_node(cx, node, EventReason::DisruptionBlocked, || format!("Pod {} keeps the node: {}", pod.name, why.as_str()));
}

pub fn proposed(cx: &mut Context, Move { reason, nodes, saving, .. }: &Move) {
    let message = || format!("{}: a move of {} node(s) would save {saving:.4} an hour", reason.as_str(), nodes.len());
    for node in nodes {
        on_node(cx, node, EventReason::ConsolidationCandidate, message);
    }
}

/// For each proposed move of which the validation kept no node.
pub fn rejected(cx: &mut Context, proposed: &[(DisruptionReason, Vec<Text>)], valid: &[Move]) {
    if valid.iter().all(|each| each.reason == DisruptionReason::Drifted) {
        cx.report(Telemetry::ProposalDropped);
    }
    for (reason, nodes) in proposed {
        if valid.iter().any(|each| each.nodes.iter().any(|node| nodes.contains(node))) {
            continue;
        }
        cx.report(Telemetry::MoveDropped { reason: *reason, nodes: nodes.len() });
        for node in nodes {
            let message = || "The move no longer held when it was checked again".to_owned();
            on_node(cx, node, EventReason::ConsolidationRejected, message);
        }
    }
}

/// Karpenter records this only under the policy `Balanced`, and on the pool if several nodes go.
pub fn approved(cx: &mut Context, input: &DisruptionInput, summary: &MoveSummary) {
    if summary.reason != DisruptionReason::Underutilized {
        return;
    }
    let is_balanced = |pool: &&Text| input.pools.get(*pool).is_some_and(|rules| rules.policy == Policy::Balanced);
    let message = || format!("The move saves {:.4} an hour and evicts {} pod(s)", summary.saving, summary.evictions);
    for pool in summary.pools.iter().filter(is_balanced) {
        if let [node] = &*summary.nodes {
            on_node(cx, node, EventReason::ConsolidationApproved, message);
        } else if let Some(pool) = cx.inventory.pool(pool) {
            cx.event(&**pool, EventReason::ConsolidationApproved, message);
        }
    }
}

pub fn awaits_replacements(cx: &mut Context, claims: &[Text], reason: DisruptionReason) {
    for claim in claims.iter().filter_map(|name| live_claim(cx.inventory, name)) {
        if claim.metadata.uid.is_some() && !has_reached(claim, Condition::INITIALIZED) {
            let message = || format!("Launched to replace other nodes: {}", reason.as_str());
            cx.event(claim, EventReason::DisruptionLaunching, message);
            let message = || "The move waits until this is initialized".to_owned();
            cx.event(claim, EventReason::DisruptionWaitingReadiness, message);
        }
    }
}
