//! A Kubernetes node autoscaler that replaces Karpenter in place.
//!
//! Each command is a module with an `Args` struct and a `run` function.

mod cluster;
mod crds;
mod explain;
mod failure;
mod figures;
mod input;
mod lab;
mod management;
mod plan;
mod propagate;
mod release;
mod run;
mod settings;
mod snapshot;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A Kubernetes node autoscaler that replaces Karpenter in place.
#[derive(Parser)]
#[command(name = "tenon", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the controller: launch nodes for pending pods, and see them through to removal
    Run(run::Args),
    /// Keep the taints of Cluster API's nodes in step with their ClusterClass, Cluster and other owners
    Propagate(propagate::Args),
    /// Show the nodes that Tenon would launch and remove for a cluster or for some files, and their price
    Plan(plan::Args),
    /// Say where a pod goes and why, or why a node stays or goes
    Explain(explain::Args),
    /// Save a cluster's scheduling state as one file that plan and explain read
    Snapshot(snapshot::Args),
    /// Clear Tenon's holds and nominations after a crash, before going back to Karpenter
    Release(release::Args),
    /// Print the CustomResourceDefinitions as YAML
    Crds(crds::Args),
    /// Run Tenon on a local control plane with simulated nodes
    Lab(lab::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::run(args),
        Command::Propagate(args) => propagate::run(args),
        Command::Release(args) => release::run(args),
        Command::Crds(args) => crds::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Snapshot(args) => snapshot::run(args),
        Command::Lab(args) => lab::run(args),
    };
    outcome.map_or_else(|error| failure::report(&error), |()| ExitCode::SUCCESS)
}
