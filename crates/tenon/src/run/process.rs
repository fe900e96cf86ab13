//! The flags of every command that keeps running.

use std::net::IpAddr;

use anyhow::Result;
use clap::{ArgAction, builder::BoolishValueParser};
use tenon_controller::{MetricsOptions, Options};

use super::{
    logging::{self, LogLevel},
    object_name,
};

#[derive(clap::Args)]
pub struct ProcessArgs {
    /// Run without taking a lease; only one controller may then be running
    #[arg(long, env, value_name = "BOOL", default_value = "false", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, value_parser = BoolishValueParser::new())]
    disable_leader_election: bool,
    /// The namespace of the Lease [default: the pod's own, or the kubeconfig's]
    #[arg(long, env, value_name = "NAMESPACE", value_parser = object_name)]
    leader_election_namespace: Option<String>,
    /// Other namespaces in which a live Lease of the same name keeps this process from leading
    #[arg(long, env, value_name = "NAMESPACES", default_value = "kube-system,karpenter")]
    #[arg(value_delimiter = ',', value_parser = object_name)]
    leader_election_rival_namespaces: Vec<String>,
    /// The address that the probes and the metrics are served on [default: every interface in a pod, or else 127.0.0.1]
    #[arg(long, env, value_name = "IP")]
    bind_address: Option<IpAddr>,
    /// The port of /metrics
    #[arg(long, env, value_name = "PORT", default_value_t = 8080)]
    metrics_port: u16,
    /// The port of /healthz and /readyz
    #[arg(long, env, value_name = "PORT", default_value_t = 8081)]
    health_probe_port: u16,
    /// How much to log
    #[arg(long, env, value_enum, default_value = "info")]
    log_level: LogLevel,
    /// Where logs go: stdout, stderr or files to append to
    #[arg(long, env, value_name = "PATHS", default_value = "stdout", value_delimiter = ',')]
    log_output_paths: Vec<String>,
}

impl ProcessArgs {
    pub fn start_logging(&self) -> Result<()> {
        logging::start(self.log_level, &self.log_output_paths)
    }

    /// With no limit on the rate of writes.
    pub fn options(&self, lease_name: String) -> Options {
        Options {
            bind_address: self.bind_address,
            metrics_port: self.metrics_port,
            health_probe_port: self.health_probe_port,
            writes_per_second: u32::MAX,
            burst: u32::MAX,
            disable_leader_election: self.disable_leader_election,
            lease_name,
            lease_namespace: self.leader_election_namespace.clone().filter(|namespace| !namespace.is_empty()),
            rival_namespaces: self.leader_election_rival_namespaces.clone(),
            metrics: MetricsOptions::default(),
            keep_decisions: 0,
        }
    }
}
