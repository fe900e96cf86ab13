//! From files or a cluster to a snapshot, for the commands that plan.

mod catalogs;
mod classes;
mod hashes;
mod live_catalogs;
mod notes;
mod offline;
mod sources;

use std::{path::PathBuf, rc::Rc};

use jiff::Timestamp;
use tenon_api::NodePool;
use tenon_engine::{Assignments, restore_assignments};
use tenon_inventory::{Inputs, Inventory, PodRecord, TaintEviction};
use tenon_model::{DisruptionInput, Snapshot};

use self::catalogs::Pricing;
pub use self::{classes::read as read_class, notes::say_some};
use crate::{cluster::ClusterArgs, providers::Providers, settings::SettingsArgs, terminal::say};

#[derive(clap::Args)]
pub struct InputArgs {
    /// YAML or JSON files, directories of them, a snapshot, or - for standard input [default: the current cluster]
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., conflicts_with = "context")]
    paths: Vec<PathBuf>,
    /// New or changed objects to lay over the input, to ask "what if"
    #[arg(long = "with", value_name = "PATH")]
    changes: Vec<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Instance types and prices: a provider's name, a file from `tenon catalog --save`, or one in KWOK's format
    /// [default: by each pool's NodeClass]
    #[arg(long, value_name = "NAME|FILE")]
    catalog: Option<PathBuf>,
    /// The time to plan for, such as 2026-01-31T09:00:00Z [default: now, or a snapshot's time]
    #[arg(long, value_name = "RFC3339")]
    now: Option<Timestamp>,
    #[command(flatten)]
    settings: SettingsArgs,
}

/// The objects, and the planner's view of them.
pub struct Input {
    pub inventory: Inventory,
    /// Where the controller has planned its pending pods.
    pub assignments: Assignments,
    pub snapshot: Snapshot,
    pub disruption_input: DisruptionInput,
    pub evictions: Vec<TaintEviction>,
}

impl Input {
    /// Frees the rest, so that planning can use its memory.
    pub fn into_views(self) -> (Snapshot, DisruptionInput, Vec<TaintEviction>) {
        (self.snapshot, self.disruption_input, self.evictions)
    }
}

impl InputArgs {
    /// Notes on what was left out go to standard error.
    pub fn load(&self, providers: &Providers) -> anyhow::Result<Input> {
        self.settings.feature_gates.warnings().for_each(|warning| say("note", warning));
        let pricing = Rc::new(Pricing::new(providers, self.catalog.as_deref())?);
        let (inventory, classes, taken_at) = sources::read(self, providers, &pricing)?;
        let catalogs = pricing.by_pool(&inventory, &classes, &live_catalogs::read(self, providers, &inventory)?)?;
        drop((pricing, classes));
        let assignments = restore_assignments(&inventory);
        let planned_node = |pod: &PodRecord| assignments.home_of(&pod.name).cloned();
        let inputs = Inputs {
            now: self.now.or(taken_at).unwrap_or_else(Timestamp::now),
            catalogs,
            has_partial_catalogs: true,
            planned_node: Some(&planned_node),
            ..self.settings.inputs()
        };
        let snapshot = inventory.snapshot(&inputs);
        notes::on_snapshot(&inventory, &inputs, &snapshot);
        let disruption_input = inventory.disruption_input(&snapshot, &inputs);
        let evictions = inventory.taint_evictions(&snapshot, &inputs);
        Ok(Input { inventory, assignments, snapshot, disruption_input, evictions })
    }
}

fn pool_name(pool: &NodePool) -> &str {
    pool.metadata.name.as_deref().unwrap_or_default()
}
