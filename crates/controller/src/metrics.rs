//! Karpenter's metrics, under Karpenter's names.

use std::{
    sync::{Mutex, atomic::AtomicU64},
    time::{Duration, Instant},
};

use prometheus_client::{
    encoding::prometheus_text,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};
use tenon_engine::{Fact, Gauges, MoveSummary};
use tenon_model::{Cause, Resources, keys};

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Levels = Family<Labels, Gauge<f64, AtomicU64>>;

/// Karpenter's bounds, so that series from before and after a switch add up.
const DURATION_BUCKETS: [f64; 45] = [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.25, 1.5,
    1.75, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 15.0, 20.0, 25.0, 30.0, 40.0, 50.0, 60.0, 120.0,
    150.0, 300.0, 450.0, 600.0,
];
const PROVISIONER: [(&str, &str); 1] = [("controller", "provisioner")];

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.to_owned())).into()
}

pub struct Metrics {
    registry: Registry,
    leading: Gauge,
    planning: Family<Labels, Histogram>,
    reviewing: Family<Labels, Histogram>,
    decisions: Counters,
    decisions_by_pool: Counters,
    rollbacks: Counters,
    failed_validations: Counters,
    claims_created: Counters,
    claims_disrupted: Counters,
    claims_terminated: Counters,
    nodes_created: Counters,
    nodes_terminated: Counters,
    node_count: Gauge,
    synced: Gauge,
    unsynced_time: Gauge<f64, AtomicU64>,
    unschedulable: Levels,
    pool_usage: Levels,
    pool_limit: Levels,
    unsynced_since: Mutex<Option<Instant>>,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new(lease_name: &str) -> Self {
        let mut registry = Registry::default();
        let leaders: Family<Labels, Gauge> =
            add(&mut registry, "leader_election_master_status", "1 on the leader, 0 on a standby");
        let leading = leaders.get_or_create(&labels([("name", lease_name)])).clone();
        let all = registry.sub_registry_with_prefix("karpenter");
        let build = labels([("version", env!("CARGO_PKG_VERSION")), ("goarch", architecture())]);
        add::<Levels>(all, "build_info", "Always 1; the labels describe this build").get_or_create(&build).set(1.0);
        let planning: Family<Labels, Histogram> = Family::new_with_constructor(|| Histogram::new(DURATION_BUCKETS));
        all.register("scheduler_scheduling_duration_seconds", "Time that the planner took", planning.clone());
        let moves = all.sub_registry_with_prefix("voluntary_disruption");
        let reviewing: Family<Labels, Histogram> = Family::new_with_constructor(|| Histogram::new(DURATION_BUCKETS));
        moves.register("decision_evaluation_duration_seconds", "Time that a search for moves took", reviewing.clone());
        Self {
            leading,
            planning,
            reviewing,
            decisions: add(moves, "decisions", "Moves started"),
            decisions_by_pool: add(moves, "decisions_by_nodepool", "Moves started, for each NodePool that loses nodes"),
            rollbacks: add(moves, "queue_failures", "Moves rolled back"),
            failed_validations: add(moves, "failed_validations", "Proposals of which no move held after the wait"),
            claims_created: add(all, "nodeclaims_created", "NodeClaims created"),
            claims_disrupted: add(all, "nodeclaims_disrupted", "NodeClaims that Tenon chose to delete"),
            claims_terminated: add(all, "nodeclaims_terminated", "NodeClaims whose deletion finished"),
            nodes_created: add(all, "nodes_created", "Nodes registered"),
            nodes_terminated: add(all, "nodes_terminated", "Nodes whose deletion finished"),
            node_count: add(all, "cluster_state_node_count", "Nodes that exist or are on their way"),
            synced: add(all, "cluster_state_synced", "1 while every kind of object has been listed"),
            unsynced_time: add(all, "cluster_state_unsynced_time_seconds", "How long some list has been unfinished"),
            unschedulable: add(all, "scheduler_unschedulable_pods_count", "Pods that the last plan found no node for"),
            pool_usage: add(all, "nodepools_usage", "Summed capacity of a NodePool's nodes"),
            pool_limit: add(all, "nodepools_limit", "A NodePool's limits"),
            unsynced_since: Mutex::new(Some(Instant::now())),
            registry,
        }
    }

    pub fn is_leading(&self) -> bool {
        self.leading.get() == 1
    }

    pub fn set_leading(&self) {
        self.leading.set(1);
    }

    pub fn is_synced(&self) -> bool {
        self.synced.get() == 1
    }

    pub fn set_synced(&self, synced: bool) {
        if self.synced.set(synced.into()) != i64::from(synced) {
            *self.unsynced_since.lock().expect("nothing panics under this lock") = (!synced).then(Instant::now);
        }
    }

    pub fn planned_in(&self, time: Duration) {
        self.planning.get_or_create(&labels(PROVISIONER)).observe(time.as_secs_f64());
    }

    /// One search covers every reason.
    pub fn reviewed_in(&self, time: Duration) {
        let all = labels([("reason", "all"), ("consolidation_type", "all")]);
        self.reviewing.get_or_create(&all).observe(time.as_secs_f64());
    }

    pub fn count(&self, fact: &Fact) {
        let (counters, labels) = match fact {
            Fact::ClaimCreated { pool, reason, min_values_relaxed, .. } => {
                let relaxed = min_values_relaxed.to_string();
                (
                    &self.claims_created,
                    labels([("reason", reason), ("nodepool", pool), ("min_values_relaxed", &relaxed)]),
                )
            }
            Fact::MoveStarted(summary) => {
                for pool in &summary.pools {
                    let labels = [move_labels(summary), labels([("nodepool", pool)])].concat();
                    self.decisions_by_pool.get_or_create(&labels).inc();
                }
                (&self.decisions, move_labels(summary))
            }
            Fact::MoveRolledBack { summary, .. } => (&self.rollbacks, move_labels(summary)),
            Fact::ProposalDropped => (&self.failed_validations, labels([("consolidation_type", "all")])),
            Fact::ClaimInterrupted { pool, capacity_type, reason, .. } => (
                &self.claims_disrupted,
                labels([("reason", reason), ("nodepool", pool), ("capacity_type", capacity_type)]),
            ),
            Fact::ClaimAbandoned { pool, capacity_type, reason, .. }
            | Fact::ClaimDisrupted { pool, capacity_type, reason, .. } => (
                &self.claims_disrupted,
                labels([("reason", reason), ("nodepool", pool), ("capacity_type", capacity_type)]),
            ),
            Fact::ClaimTerminated { pool, capacity_type, zone, .. } => (
                &self.claims_terminated,
                labels([("nodepool", pool), ("capacity_type", capacity_type), ("zone", zone)]),
            ),
            Fact::NodeRegistered { pool, zone, .. } => {
                (&self.nodes_created, labels([("nodepool", pool), ("zone", zone)]))
            }
            Fact::NodeTerminated { pool, zone, .. } => {
                (&self.nodes_terminated, labels([("nodepool", pool), ("zone", zone)]))
            }
            _ => return,
        };
        counters.get_or_create(&labels).inc();
    }

    pub fn render(&self, gauges: &Gauges) -> String {
        let since = *self.unsynced_since.lock().expect("nothing panics under this lock");
        self.unsynced_time.set(since.map_or(0.0, |since| since.elapsed().as_secs_f64()));
        self.node_count.set(gauges.nodes as i64);
        self.unschedulable.get_or_create(&labels(PROVISIONER)).set(gauges.unschedulable_pods as f64);
        self.pool_usage.clear();
        self.pool_limit.clear();
        for pool in &gauges.pools {
            set_resources(&self.pool_usage, &pool.name, &pool.usage);
            set_resources(&self.pool_limit, &pool.name, &pool.limits);
        }
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}

fn move_labels(summary: &MoveSummary) -> Labels {
    let decision = if summary.replacements == 0 { "delete" } else { "replace" };
    let kind = match summary.cause {
        Cause::Empty => "empty",
        Cause::Drifted => "",
        Cause::Underutilized if summary.nodes.len() == 1 => "single",
        Cause::Underutilized => "multi",
    };
    labels([("decision", decision), ("reason", summary.reason()), ("consolidation_type", kind)])
}

fn set_resources(levels: &Levels, pool: &str, resources: &Resources) {
    for (name, amount) in resources.iter() {
        let amount = if name == keys::CPU { amount as f64 / 1000.0 } else { amount as f64 };
        levels.get_or_create(&labels([("nodepool", pool), ("resource_type", &name.replace('-', "_"))])).set(amount);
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
