//! From files and flags to a snapshot, for the commands that plan without a cluster.

mod notes;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use tenon_api::NodePool;
use tenon_inventory::{Catalogs, Inputs, Inventory};
use tenon_manifest::Reader;
use tenon_model::{Catalog, Snapshot};

use crate::{failure::bad_input, settings::SettingsArgs, terminal::say};

#[derive(clap::Args)]
pub struct InputArgs {
    /// YAML or JSON files, directories of them, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    paths: Vec<PathBuf>,
    /// Instance types and prices: aws, azure, kwok, or a file in KWOK's format [default: by each pool's NodeClass]
    #[arg(long, value_name = "NAME|FILE")]
    catalog: Option<PathBuf>,
    /// The time to plan for, such as 2026-01-31T09:00:00Z [default: now]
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
    fn catalog(&self) -> Arc<Catalog> {
        self.caveat.inspect(|caveat| say("note", caveat));
        Arc::new((self.load)())
    }
}

impl InputArgs {
    /// Notes on what was left out go to standard error.
    pub fn snapshot(&self) -> anyhow::Result<Snapshot> {
        let chosen = self.catalog.as_deref().map(named_catalog).transpose()?;
        let mut reader = Reader::default();
        self.paths.iter().try_for_each(|path| reader.read(path)).map_err(bad_input)?;
        let manifests = reader.finish().map_err(bad_input)?;
        notes::on_files(&manifests);
        let inputs = Inputs {
            now: self.now.unwrap_or_else(Timestamp::now),
            catalogs: catalogs(&manifests.inventory, chosen.as_ref())?,
            ..self.settings.inputs()
        };
        let snapshot = manifests.inventory.snapshot(&inputs);
        notes::on_snapshot(&manifests.inventory, &inputs, &snapshot);
        Ok(snapshot)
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

fn catalogs(inventory: &Inventory, chosen: Option<&Arc<Catalog>>) -> anyhow::Result<Catalogs> {
    let mut loaded = BTreeMap::new();
    let mut by_node_class = |pool: &NodePool| -> Result<Arc<Catalog>, String> {
        let kind = pool.spec.template.spec.node_class_ref.kind.as_str();
        let Some(built_in) = BUILT_IN.iter().find(|built_in| built_in.node_class_kind == kind) else {
            return Err(format!("spec.template.spec.nodeClassRef.kind: {kind} has no built-in prices; pass --catalog"));
        };
        let catalog = loaded.entry(built_in.name).or_insert_with(|| built_in.catalog());
        pool.validate_provider_keys(catalog).map_err(|invalid| invalid.to_string())?;
        Ok(catalog.clone())
    };
    let entry = |pool: &Arc<NodePool>| match chosen.cloned().map_or_else(|| by_node_class(pool), Ok) {
        Ok(catalog) => Ok((pool_name(pool).into(), catalog)),
        Err(problem) => Err(bad_input(format!("NodePool {}: {problem}", pool_name(pool)))),
    };
    inventory.pools().map(entry).collect()
}
