//! `tenon propagate`: taints from Cluster API's objects to their Nodes.

use anyhow::Result;
use clap::{ArgAction, builder::BoolishValueParser};
use tenon_propagate::{Budget, Settings};

use crate::{
    run::{ProcessArgs, object_name},
    settings::FeatureGates,
};

const LEASE: &str = "tenon-propagate";

#[derive(clap::Args)]
pub struct Args {
    /// The only namespace whose Clusters are served [default: all]
    #[arg(long, env = "TENON_NAMESPACE", value_name = "NAMESPACE", value_parser = object_name)]
    namespace: Option<String>,
    /// How many nodes of each control plane, MachineDeployment or MachinePool may be losing pods to a new NoExecute
    /// taint at once: a number, or a percentage that is rounded up
    #[arg(long, env, value_name = "NODES", default_value = "10%", allow_hyphen_values = true)]
    no_execute_budget: Budget,
    /// Keep Cluster Autoscaler's scale-from-zero taints annotation in step with each group's Always taints
    #[arg(long, env, value_name = "BOOL", default_value = "false", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, value_parser = BoolishValueParser::new())]
    sync_autoscaler_taints: bool,
    /// Features to turn on or off; with TaintPropagation=false nothing is written
    #[arg(long, env, value_name = "GATES", default_value = "TaintPropagation=true", value_parser = FeatureGates::parse)]
    feature_gates: FeatureGates,
    /// The name of the Lease that the leader holds [default: tenon-propagate, or tenon-propagate-NAMESPACE]
    #[arg(long, env, value_name = "NAME", value_parser = object_name)]
    leader_election_name: Option<String>,
    #[command(flatten)]
    process: ProcessArgs,
}

pub fn run(args: Args) -> Result<()> {
    args.process.start_logging()?;
    args.feature_gates.warnings().for_each(|warning| tracing::warn!("{warning}"));
    let namespace = args.namespace.filter(|namespace| !namespace.is_empty());
    // Processes that serve different namespaces must not wait for each other.
    let own_lease = namespace.as_ref().map_or(LEASE.into(), |namespace| format!("{LEASE}-{namespace}"));
    let options = args.process.options(args.leader_election_name.filter(|name| !name.is_empty()).unwrap_or(own_lease));
    let settings = Settings {
        namespace,
        is_enabled: args.feature_gates.is_on("TaintPropagation"),
        sync_autoscaler_taints: args.sync_autoscaler_taints,
        no_execute_budget: args.no_execute_budget,
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome =
        runtime.block_on(async { tenon_propagate::run(tenon_controller::connect().await?, options, settings).await });
    // A look-up of an unreachable cluster's name must not delay the exit.
    runtime.shutdown_background();
    Ok(outcome?)
}
