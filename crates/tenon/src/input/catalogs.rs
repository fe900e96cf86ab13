//! The instance types and prices that each pool plans with.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, LazyLock},
};

use tenon_api::{Invalid, NodePool};
use tenon_inventory::{Catalogs, Inventory};
use tenon_model::Catalog;

use super::pool_name;
use crate::{failure::bad_input, terminal::say};

struct BuiltIn {
    name: &'static str,
    node_class_kind: &'static str,
    catalog: LazyLock<Arc<Catalog>>,
    caveat: Option<&'static str>,
}

static BUILT_IN: [BuiltIn; 3] = [
    BuiltIn {
        name: "aws",
        node_class_kind: "EC2NodeClass",
        catalog: LazyLock::new(|| tenon_aws::catalog().into()),
        caveat: Some("prices are built-in list prices for us-east-1, with spot priced as on-demand"),
    },
    BuiltIn {
        name: "azure",
        node_class_kind: "AKSNodeClass",
        catalog: LazyLock::new(|| tenon_azure::catalog().into()),
        caveat: Some("prices are built-in list prices for eastus, with spot priced as on-demand"),
    },
    BuiltIn {
        name: "kwok",
        node_class_kind: "KWOKNodeClass",
        catalog: LazyLock::new(|| tenon_kwok::catalog::built_in().into()),
        caveat: None,
    },
];

impl BuiltIn {
    fn of(pool: &NodePool) -> Option<&'static Self> {
        BUILT_IN.iter().find(|built_in| built_in.node_class_kind == pool.spec.template.spec.node_class_ref.kind)
    }

    fn with_caveat(&self) -> Arc<Catalog> {
        self.caveat.inspect(|caveat| say("note", caveat));
        Arc::clone(&self.catalog)
    }
}

pub fn named(name: &Path) -> anyhow::Result<Arc<Catalog>> {
    match BUILT_IN.iter().find(|built_in| name == built_in.name) {
        Some(built_in) => Ok(built_in.with_caveat()),
        None if name.exists() => tenon_kwok::catalog::from_file(name).map(Arc::new).map_err(bad_input),
        None => Err(bad_input(format!("--catalog {}: no such file; use aws, azure, kwok or a file", name.display()))),
    }
}

/// Refuses a label in a cloud's domain that its nodes never carry, which is likely misspelt.
pub fn check_provider_keys(pool: &NodePool) -> Result<(), Invalid> {
    BuiltIn::of(pool).map_or(Ok(()), |built_in| pool.validate_provider_keys(&built_in.catalog))
}

pub fn by_pool(inventory: &Inventory, chosen: Option<&Arc<Catalog>>, live: &Catalogs) -> anyhow::Result<Catalogs> {
    let mut announced = BTreeMap::new();
    let mut by_node_class = |pool: &NodePool| -> Result<Arc<Catalog>, String> {
        let kind = pool.spec.template.spec.node_class_ref.kind.as_str();
        let Some(built_in) = BuiltIn::of(pool) else {
            let or =
                if kind == tenon_cluster_api::NODE_CLASS.kind { ", or read the live cluster without -f" } else { "" };
            let problem = format!("{kind} has no built-in prices; pass --catalog{or}");
            return Err(format!("spec.template.spec.nodeClassRef.kind: {problem}"));
        };
        Ok(announced.entry(built_in.name).or_insert_with(|| built_in.with_caveat()).clone())
    };
    let entry = |pool: &Arc<NodePool>| match chosen
        .or(live.get(pool_name(pool)))
        .cloned()
        .map_or_else(|| by_node_class(pool), Ok)
    {
        Ok(catalog) => Ok((pool_name(pool).into(), catalog)),
        Err(problem) => Err(bad_input(format!("NodePool {}: {problem}", pool_name(pool)))),
    };
    inventory.pools().map(entry).collect()
}
