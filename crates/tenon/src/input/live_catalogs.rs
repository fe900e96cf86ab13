//! Instance types that only a cluster can tell: those of Cluster API's MachineDeployments.

use anyhow::{Result, anyhow};
use tenon_cluster_api::NODE_CLASS;
use tenon_inventory::{Catalogs, Inventory};

use super::{InputArgs, pool_name};

/// By pool. Empty unless the input is a live cluster and no catalog was named.
pub fn read(args: &InputArgs, inventory: &Inventory) -> Result<Catalogs> {
    let pools = inventory.pools().map(|pool| (pool_name(pool), &pool.spec.template.spec.node_class_ref));
    let pools: Vec<_> = pools.filter(|(_, class)| class.kind == NODE_CLASS.kind).collect();
    if pools.is_empty() || !args.paths.is_empty() || args.catalog.is_some() {
        return Ok(Catalogs::default());
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let provider = args.management.provider(args.cluster.config().await?.try_into()?).await?;
        let mut catalogs = Catalogs::default();
        for (pool, class) in pools {
            let advice = "pass the controller's --cluster-api-* flags, or --catalog";
            let catalog = provider.catalog_of(&class.name).await;
            let failed = |error| anyhow!("NodePool {pool}: cannot read its instance types ({error}); {advice}");
            catalogs.insert(pool.into(), catalog.map_err(failed)?);
        }
        Ok(catalogs)
    })
}
