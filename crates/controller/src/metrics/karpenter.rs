//! Karpenter's metrics, under Karpenter's names.

use tenon_engine::{Fact, Gauges, MoveSummary};
use tenon_model::{Cause, Resources, keys};

use super::{DURATIONS, Metric, Metrics, Page, declare};

declare! { "Karpenter's metrics";
    /// 1 on the leader, 0 on a standby
    LEADING: Stable Gauge "leader_election_master_status" ["name"];
    /// Always 1; the labels describe this build
    BUILD: Stable Gauge "karpenter_build_info" ["version", "goarch"];
    /// Time that the planner took
    PLANNING: Stable Histogram(DURATIONS) "karpenter_scheduler_scheduling_duration_seconds" ["controller"];
    /// Time that a search for moves took
    REVIEWING: Beta Histogram(DURATIONS) "karpenter_voluntary_disruption_decision_evaluation_duration_seconds" ["reason", "consolidation_type"];
    /// Moves started
    DECISIONS: Stable Counter "karpenter_voluntary_disruption_decisions_total" ["decision", "reason", "consolidation_type"];
    /// Moves started, for each NodePool that loses nodes
    BY_POOL: Alpha Counter "karpenter_voluntary_disruption_decisions_by_nodepool_total" ["decision", "reason", "consolidation_type", "nodepool"];
    /// Moves rolled back
    ROLLBACKS: Beta Counter "karpenter_voluntary_disruption_queue_failures_total" ["decision", "reason", "consolidation_type"];
    /// Proposals of which no move held after the wait
    DROPPED: Alpha Counter "karpenter_voluntary_disruption_failed_validations_total" ["consolidation_type"];
    /// NodeClaims created
    CREATED: Stable Counter "karpenter_nodeclaims_created_total" ["reason", "nodepool", "min_values_relaxed"];
    /// NodeClaims that Tenon chose to delete
    DISRUPTED: Alpha Counter "karpenter_nodeclaims_disrupted_total" ["reason", "nodepool", "capacity_type"];
    /// NodeClaims whose deletion finished
    TERMINATED: Stable Counter "karpenter_nodeclaims_terminated_total" ["nodepool", "capacity_type", "zone"];
    /// Nodes registered
    NODES_CREATED: Stable Counter "karpenter_nodes_created_total" ["nodepool", "zone"];
    /// Nodes whose deletion finished
    NODES_TERMINATED: Stable Counter "karpenter_nodes_terminated_total" ["nodepool", "zone"];
    /// Nodes that exist or are on their way
    NODES: Stable Gauge "karpenter_cluster_state_node_count" [];
    /// 1 while every kind of object has been listed
    SYNCED: Stable Gauge "karpenter_cluster_state_synced" [];
    /// How long some list has been unfinished
    UNSYNCED: Stable Gauge "karpenter_cluster_state_unsynced_time_seconds" [];
    /// Pods that the last plan found no node for
    UNSCHEDULABLE: Alpha Gauge "karpenter_scheduler_unschedulable_pods_count" ["controller"];
    /// Summed capacity of a NodePool's nodes
    USAGE: Alpha Gauge "karpenter_nodepools_usage" ["nodepool", "resource_type"];
    /// A NodePool's limits
    LIMIT: Alpha Gauge "karpenter_nodepools_limit" ["nodepool", "resource_type"];
}

pub fn count(metrics: &Metrics, fact: &Fact) {
    match fact {
        Fact::ClaimCreated { pool, reason, min_values_relaxed, .. } => {
            metrics.add(&CREATED, [reason, pool, &min_values_relaxed.to_string()], 1.0);
        }
        Fact::MoveStarted(summary) => {
            let [decision, reason, kind] = move_labels(summary);
            summary.pools.iter().for_each(|pool| metrics.add(&BY_POOL, [decision, reason, kind, pool], 1.0));
            metrics.add(&DECISIONS, [decision, reason, kind], 1.0);
        }
        Fact::MoveRolledBack { summary, .. } => metrics.add(&ROLLBACKS, move_labels(summary), 1.0),
        Fact::ProposalDropped => metrics.add(&DROPPED, ["all"], 1.0),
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
        _ => {}
    }
}

pub fn write(page: &mut Page, gauges: &Gauges) {
    page.write(&BUILD, [env!("CARGO_PKG_VERSION"), architecture()], 1.0);
    page.write(&NODES, [], gauges.nodes as f64);
    page.write(&UNSCHEDULABLE, ["provisioner"], gauges.unschedulable_pods as f64);
    gauges.pools.iter().for_each(|pool| write_resources(page, &USAGE, &pool.name, &pool.usage));
    gauges.pools.iter().for_each(|pool| write_resources(page, &LIMIT, &pool.name, &pool.limits));
}

fn move_labels(summary: &MoveSummary) -> [&'static str; 3] {
    let decision = if summary.replacements == 0 { "delete" } else { "replace" };
    let kind = match summary.cause {
        Cause::Empty => "empty",
        Cause::Drifted => "",
        Cause::Underutilized if summary.nodes.len() == 1 => "single",
        Cause::Underutilized => "multi",
    };
    [decision, summary.reason(), kind]
}

fn write_resources(page: &mut Page, metric: &Metric<2>, pool: &str, resources: &Resources) {
    for (name, amount) in resources.iter() {
        let amount = if name == keys::CPU { amount as f64 / 1000.0 } else { amount as f64 };
        page.write(metric, [pool, &name.replace('-', "_")], amount);
    }
}

/// In Kubernetes' spelling.
fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}
