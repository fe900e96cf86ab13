//! NodePools, and the NodeClaims and Nodes that come and go.

use jiff::Timestamp;
use tenon_engine::{Fact, Gauges, Status};
use tenon_inventory::Kind;

use super::{Metrics, Page, conditions::seconds, declare, nodes::amounts};

const DOUBLING: &[f64] = &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1024.0, 2048.0];

declare! { "The fleet";
    /// Nodes that exist or are on their way
    NODES: Stable Gauge "karpenter_cluster_state_node_count" [];
    /// Instances of this cluster that had no NodeClaim in the provider's last listing
    UNCLAIMED: Alpha Gauge "tenon_unclaimed_instances" [];
    /// 1 while so many instances have no NodeClaim that none is terminated
    COLLECTION_BLOCKED: Alpha Gauge "tenon_garbage_collection_blocked" [];
    /// Summed capacity of a NodePool's nodes
    USAGE: Alpha Gauge "karpenter_nodepools_usage" ["nodepool", "resource_type"];
    /// A NodePool's limits
    LIMIT: Alpha Gauge "karpenter_nodepools_limit" ["nodepool", "resource_type"];
    /// NodeClaims created
    CREATED: Stable Counter "karpenter_nodeclaims_created_total" ["reason", "nodepool", "min_values_relaxed"];
    /// NodeClaims that Tenon chose to delete
    DISRUPTED: Alpha Counter "karpenter_nodeclaims_disrupted_total" ["reason", "nodepool", "capacity_type"];
    /// NodeClaims whose deletion finished
    TERMINATED: Stable Counter "karpenter_nodeclaims_terminated_total" ["nodepool", "capacity_type", "zone"];
    /// From a NodeClaim's deletion until it was gone
    CLAIM_END: Beta Histogram(DOUBLING) "karpenter_nodeclaims_termination_duration_seconds" ["nodepool"];
    /// From the request to delete its instance until the NodeClaim was gone
    INSTANCE_END: Beta Histogram(DOUBLING.split_at(11).0) "karpenter_nodeclaims_instance_termination_duration_seconds" ["nodepool"];
    /// Nodes registered
    NODES_CREATED: Stable Counter "karpenter_nodes_created_total" ["nodepool", "zone"];
    /// Nodes whose deletion finished
    NODES_TERMINATED: Stable Counter "karpenter_nodes_terminated_total" ["nodepool", "zone"];
    /// From a managed Node's deletion until it was gone
    NODE_END: Beta Summary "karpenter_nodes_termination_duration_seconds" ["nodepool"];
}

pub fn count(metrics: &Metrics, fact: &Fact) {
    match fact {
        Fact::ClaimCreated { pool, reason, min_values_relaxed, .. } => {
            metrics.add(&CREATED, [reason, pool, &min_values_relaxed.to_string()], 1.0);
        }
        Fact::ClaimInterrupted { pool, capacity_type, reason, .. } => {
            metrics.add(&DISRUPTED, [reason, pool, capacity_type], 1.0);
        }
        Fact::ClaimAbandoned { pool, capacity_type, reason, .. }
        | Fact::ClaimDisrupted { pool, capacity_type, reason, .. } => {
            metrics.add(&DISRUPTED, [reason, pool, capacity_type], 1.0);
        }
        Fact::ClaimTerminated { pool, capacity_type, zone, .. } => {
            metrics.add(&TERMINATED, [pool, capacity_type, zone], 1.0);
        }
        Fact::NodeRegistered { pool, zone, .. } => metrics.add(&NODES_CREATED, [pool, zone], 1.0),
        Fact::NodeTerminated { pool, zone, .. } => metrics.add(&NODES_TERMINATED, [pool, zone], 1.0),
        Fact::Gone { about, last, at } => gone(metrics, about.kind, last, *at),
        _ => {}
    }
}

fn gone(metrics: &Metrics, kind: Kind, last: &Status, at: Timestamp) {
    let Some(deleted) = last.deleted else { return };
    if kind == Kind::Node && !last.class.is_empty() {
        metrics.observe(&NODE_END, [&last.pool], seconds(deleted, at));
    } else if kind == Kind::NodeClaim {
        metrics.observe(&CLAIM_END, [&last.pool], seconds(deleted, at));
        // An instance that was gone at the first request, which follows the drain, never was terminating.
        let reached = |stage| last.condition(stage).filter(|it| it.status == "True")?.last_transition_time;
        let asked = ["InstanceTerminating", "VolumesDetached", "Drained"].into_iter().find_map(reached);
        asked.inspect(|asked| metrics.observe(&INSTANCE_END, [&last.pool], seconds(*asked, at)));
    }
}

pub fn write(page: &mut Page, Gauges { nodes, pools, unclaimed_instances, is_collection_blocked, .. }: &Gauges) {
    page.write(&NODES, [], *nodes as f64);
    page.write(&UNCLAIMED, [], *unclaimed_instances as f64);
    page.write(&COLLECTION_BLOCKED, [], f64::from(*is_collection_blocked));
    for pool in pools {
        amounts(&pool.usage).iter().for_each(|(resource, amount)| page.write(&USAGE, [&pool.name, resource], *amount));
    }
    for pool in pools {
        amounts(&pool.limits).iter().for_each(|(resource, amount)| page.write(&LIMIT, [&pool.name, resource], *amount));
    }
}
