//! The metrics, and readiness.

use prometheus_client::{
    encoding::prometheus_text,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tenon_model::ObjectName;

use super::Failure;

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub struct Metrics {
    registry: Registry,
    leading: Gauge,
    synced: Gauge,
    connected: Family<Labels, Gauge>,
    waiting: Family<Labels, Gauge>,
    writes: Family<Labels, Counter>,
}

fn labels(cluster: &ObjectName) -> Labels {
    vec![("cluster", cluster.to_string())]
}

impl Metrics {
    pub fn new(lease_name: &str) -> Self {
        let (mut metrics, leaders) = (Self::default(), Family::<Labels, Gauge>::default());
        metrics.leading = leaders.get_or_create(&vec![("name", lease_name.to_owned())]).clone();
        metrics.registry.register("leader_election_master_status", "1 on the leader, 0 on a standby", leaders);
        let own = metrics.registry.sub_registry_with_prefix("tenon_propagate");
        own.register("synced", "1 while Cluster API's core kinds are all being watched", metrics.synced.clone());
        own.register("cluster_connected", "1 while the cluster's Nodes are being watched", metrics.connected.clone());
        own.register("nodes_waiting", "Nodes whose NoExecute taint waits for the budget", metrics.waiting.clone());
        own.register("writes", "Patches, by kind and result", metrics.writes.clone());
        metrics
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }

    /// A standby has nothing to list.
    pub fn is_ready(&self) -> bool {
        self.leading.get() == 0 || self.synced.get() == 1
    }

    pub fn start_leading(&self) {
        self.leading.set(1);
    }

    pub fn set_synced(&self, is_synced: bool) {
        self.synced.set(is_synced.into());
    }

    pub fn set_connected(&self, cluster: &ObjectName, is_connected: bool) {
        self.connected.get_or_create(&labels(cluster)).set(is_connected.into());
    }

    pub fn set_waiting(&self, cluster: &ObjectName, nodes: usize) {
        self.waiting.get_or_create(&labels(cluster)).set(nodes as i64);
    }

    pub fn forget(&self, cluster: &ObjectName) {
        self.connected.remove(&labels(cluster));
        self.waiting.remove(&labels(cluster));
    }

    pub fn count_write<T>(&self, kind: &str, outcome: &Result<T, Failure>) {
        let result = match outcome {
            Ok(_) => "written",
            Err(Failure::Outdated) => "outdated",
            Err(Failure::Other(_)) => "failed",
        };
        self.writes.get_or_create(&vec![("kind", kind.to_owned()), ("result", result.to_owned())]).inc();
    }
}
