//! One log line for each thing that the engine reports.

use tenon_engine::{Fact, MoveSummary};
use tenon_model::Plan;
use tracing::{debug, error, info};

pub fn fact(fact: &Fact) {
    match fact {
        Fact::ClaimCreated { claim, pool, .. } => info!(%claim, %pool, "created a NodeClaim"),
        Fact::ClaimLaunched { claim, provider_id, instance_type, zone } => {
            info!(%claim, %provider_id, %instance_type, %zone, "launched an instance");
        }
        Fact::NodeRegistered { node, pool, .. } => info!(%node, %pool, "registered a node"),
        Fact::NodeOpened { node } => debug!(%node, "opened a held node"),
        Fact::ClaimInitialized { claim } => info!(%claim, "initialized a NodeClaim"),
        Fact::ClaimAbandoned { claim, reason, .. } => info!(%claim, reason, "gave up on a NodeClaim"),
        Fact::MoveStarted(summary) => {
            let MoveSummary { cause, nodes, replacements, evictions, saving, .. } = &**summary;
            info!(cause = cause.as_str(), nodes = nodes.join(","), replacements, evictions, saving, "started a move");
        }
        Fact::MoveRolledBack { summary, why } => {
            info!(cause = summary.cause.as_str(), nodes = summary.nodes.join(","), why, "rolled back a move");
        }
        Fact::ProposalDropped => debug!("the proposed moves no longer hold"),
        Fact::OffCourse { pod, expected, landed } => {
            debug!(%pod, %expected, landed = landed.as_deref(), "an evicted pod's successor is off course");
        }
        Fact::BackedOff { pool, cause, until, why } => {
            info!(%pool, cause = cause.as_str(), %until, why, "backing off in a NodePool after a move failed");
        }
        Fact::ClaimDisrupted { claim, reason, .. } => info!(%claim, reason, "deleted a NodeClaim"),
        Fact::ClaimInterrupted { claim, reason, .. } => info!(%claim, %reason, "deleted an interrupted NodeClaim"),
        Fact::NodeTerminated { node, .. } => info!(%node, "removed a node"),
        Fact::ClaimTerminated { claim, .. } => info!(%claim, "removed a NodeClaim"),
        Fact::LaunchesPostponed { nodes } => info!(nodes, "postponed some planned nodes while pods keep arriving"),
        Fact::InstanceCollected { provider_id } => info!(%provider_id, "terminating an instance that has no NodeClaim"),
        Fact::MoveDropped { .. } | Fact::ConditionChanged(_) | Fact::Gone { .. } | Fact::PodStarted { .. } => {}
        Fact::Problem { about, message } => error!(%about, "{message}"),
    }
}

pub fn plan(plan: &Plan) {
    let launched: usize = plan.launch.iter().map(|launch| launch.pods.len()).sum();
    let placed: usize = plan.place.iter().map(|placement| placement.pods.len()).sum();
    let unschedulable = plan.unschedulable.len();
    if plan.launch.is_empty() {
        debug!(placed, unschedulable, "no new node is needed");
    } else {
        let (nodes, cost) = (plan.launch.len(), plan.cost);
        info!(
            nodes,
            pods = launched,
            placed,
            unschedulable,
            cost = cost.after,
            lower_bound = cost.lower_bound,
            "planned new nodes"
        );
    }
}
