//! From files or a cluster to a snapshot, for the commands that plan.

mod notes;
mod sources;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use tenon_api::{Invalid, NodePool};
use tenon_engine::{Assignments, restore_assignments};
use tenon_inventory::{Catalogs, Inputs, Inventory, PodRecord};
use tenon_model::{Catalog, Snapshot};

pub use self::notes::say_some;
use crate::{cluster::ClusterArgs, failure::bad_input, settings::SettingsArgs, terminal::say};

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
    /// Instance types and prices: aws, azure, kwok, or a file in KWOK's format [default: by each pool's NodeClass]
    #[arg(long, value_name = "NAME|FILE")]
    catalog: Option<PathBuf>,
    /// The time to plan for, such as 2026-01-31T09:00:00Z [default: now, or a snapshot's time]
    #[arg(long, value_name = "RFC3339")]
    now: Option<Timestamp>,
    #[command(flatten)]
    settings: SettingsArgs,
}

struct BuiltIn {
    name: &'static str,
    node_class_kind: &'static str,
    load: fn() -> Catalog,
    caveat: Option<&'static str>,
}

const BUILT_IN: [BuiltIn; 3] = [
    BuiltIn {
        name: "aws",
        node_class_kind: "EC2NodeClass",
        load: tenon_aws::catalog,
        caveat: Some("prices are built-in list prices for us-east-1, with spot priced as on-demand"),
    },
    BuiltIn {
        name: "azure",
        node_class_kind: "AKSNodeClass",
        load: tenon_azure::catalog,
        caveat: Some("prices are built-in list prices for eastus, with spot priced as on-demand"),
    },
    BuiltIn { name: "kwok", node_class_kind: "KWOKNodeClass", load: tenon_kwok::catalog::built_in, caveat: None },
];

impl BuiltIn {
    fn of(pool: &NodePool) -> Option<&'static Self> {
        BUILT_IN.iter().find(|built_in| built_in.node_class_kind == pool.spec.template.spec.node_class_ref.kind)
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.caveat.inspect(|caveat| say("note", caveat));
        Arc::new((self.load)())
    }
}

/// The objects, and the planner's view of them.
pub struct Input {
    pub inventory: Inventory,
    /// Where the controller has planned its pending pods.
    pub assignments: Assignments,
    pub snapshot: Snapshot,
}

impl Input {
    /// Frees the rest, so that planning can use its memory.
    pub fn into_snapshot(self) -> Snapshot {
        self.snapshot
    }
}

impl InputArgs {
    /// Notes on what was left out go to standard error.
    pub fn load(&self) -> anyhow::Result<Input> {
        let chosen = self.catalog.as_deref().map(named_catalog).transpose()?;
        let (inventory, taken_at) = sources::read(self)?;
        let assignments = restore_assignments(&inventory);
        let planned_node = |pod: &PodRecord| assignments.home_of(&pod.name).cloned();
        let inputs = Inputs {
            now: self.now.or(taken_at).unwrap_or_else(Timestamp::now),
            catalogs: catalogs(&inventory, chosen.as_ref())?,
            planned_node: Some(&planned_node),
            ..self.settings.inputs()
        };
        let snapshot = inventory.snapshot(&inputs);
        notes::on_snapshot(&inventory, &inputs, &snapshot);
        Ok(Input { inventory, assignments, snapshot })
    }
}

fn named_catalog(name: &Path) -> anyhow::Result<Arc<Catalog>> {
    match BUILT_IN.iter().find(|built_in| name == built_in.name) {
        Some(built_in) => Ok(built_in.catalog()),
        None if name.exists() => tenon_kwok::catalog::from_file(name).map(Arc::new).map_err(bad_input),
        None => Err(bad_input(format!("--catalog {}: no such file; use aws, azure, kwok or a file", name.display()))),
    }
}

fn pool_name(pool: &NodePool) -> &str {
    pool.metadata.name.as_deref().unwrap_or_default()
}

/// Refuses a label in a cloud's domain that its nodes never carry, which is likely misspelt.
fn check_provider_keys() -> impl FnMut(&NodePool) -> Result<(), Invalid> {
    let mut loaded = BTreeMap::new();
    move |pool| match BuiltIn::of(pool) {
        Some(built_in) => pool.validate_provider_keys(loaded.entry(built_in.name).or_insert_with(built_in.load)),
        None => Ok(()),
    }
}

fn catalogs(inventory: &Inventory, chosen: Option<&Arc<Catalog>>) -> anyhow::Result<Catalogs> {
    let mut loaded = BTreeMap::new();
    let mut by_node_class = |pool: &NodePool| -> Result<Arc<Catalog>, String> {
        let kind = pool.spec.template.spec.node_class_ref.kind.as_str();
        let Some(built_in) = BuiltIn::of(pool) else {
            return Err(format!("spec.template.spec.nodeClassRef.kind: {kind} has no built-in prices; pass --catalog"));
        };
        Ok(loaded.entry(built_in.name).or_insert_with(|| built_in.catalog()).clone())
    };
    let entry = |pool: &Arc<NodePool>| match chosen.cloned().map_or_else(|| by_node_class(pool), Ok) {
        Ok(catalog) => Ok((pool_name(pool).into(), catalog)),
        Err(problem) => Err(bad_input(format!("NodePool {}: {problem}", pool_name(pool)))),
    };
    inventory.pools().map(entry).collect()
}
