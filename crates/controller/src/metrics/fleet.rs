//! NodePools, and the NodeClaims and Nodes that come and go.

use jiff::Timestamp;
use tenon_engine::{Gauges, Status, Telemetry, metric_label};
use tenon_inventory::Kind;
use tenon_provider::Response;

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

/// The event's reason in snake case, except where Karpenter's dashboards know another word.
fn interruption_label(reason: &str, response: Response) -> String {
    let known = match reason {
        "InstanceStopping" => "instance_stopped",
        "InstanceTerminating" => "instance_terminated",
        "CapacityReservationInstanceInterrupted" => "capacity_reservation_interrupted",
        "InstanceUnhealthy" if response == Response::Terminate => "instance_status",
        "InstanceUnhealthy" => "scheduled_change",
        _ => {
            let mut label = String::new();
            for letter in reason.chars() {
                if letter.is_ascii_uppercase() && !label.is_empty() {
                    label.push('_');
                }
                label.push(letter.to_ascii_lowercase());
            }
            return label;
        }
    };
    known.to_owned()
}

pub fn count(metrics: &Metrics, telemetry: &Telemetry) {
    match telemetry {
        Telemetry::ClaimCreated { pool, reason, min_values_relaxed, .. } => {
            metrics.add(&CREATED, [reason.as_str(), pool, &min_values_relaxed.to_string()], 1.0);
        }
        Telemetry::ClaimInterrupted { pool, capacity_type, reason, response, .. } => {
            metrics.add(&DISRUPTED, [&interruption_label(reason, *response), pool, capacity_type], 1.0);
        }
        Telemetry::ClaimAbandoned { pool, capacity_type, reason, .. } => {
            metrics.add(&DISRUPTED, [reason.as_str(), pool, capacity_type], 1.0);
        }
        Telemetry::ClaimDisrupted { pool, capacity_type, reason, .. } => {
            metrics.add(&DISRUPTED, [metric_label(*reason), pool, capacity_type], 1.0);
        }
        Telemetry::ClaimTerminated { pool, capacity_type, zone, .. } => {
            metrics.add(&TERMINATED, [pool, capacity_type, zone], 1.0);
        }
        Telemetry::NodeRegistered { pool, zone, .. } => metrics.add(&NODES_CREATED, [pool, zone], 1.0),
        Telemetry::NodeTerminated { pool, zone, .. } => metrics.add(&NODES_TERMINATED, [pool, zone], 1.0),
        Telemetry::Gone { about, last, at } => gone(metrics, about.kind, last, *at),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interruption_has_the_label_that_dashboards_know() {
        for (reason, response, label) in [
            ("SpotInterrupted", Response::Drain, "spot_interrupted"),
            ("InstanceStopping", Response::Terminate, "instance_stopped"),
            ("InstanceUnhealthy", Response::Terminate, "instance_status"),
            ("InstanceUnhealthy", Response::Drain, "scheduled_change"),
        ] {
            assert_eq!(interruption_label(reason, response), label);
        }
    }
}
