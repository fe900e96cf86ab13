//! One log line for each thing that the engine reports.

use tenon_engine::Fact;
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
        Fact::NodeTerminated { node, .. } => info!(%node, "removed a node"),
        Fact::ClaimTerminated { claim, .. } => info!(%claim, "removed a NodeClaim"),
        Fact::InstanceCollected { provider_id } => info!(%provider_id, "terminating an instance that has no NodeClaim"),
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
