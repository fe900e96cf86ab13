//! From a plugin to the provider that the controller uses.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use kube::{Client, Config};
use tenon_provider::{Plugin, Provider, Settings};

use crate::{catalog::Saved, failure::bad_input, providers::bundled};

pub async fn cluster(plugin: &dyn Plugin, settings: &Settings) -> Result<Config> {
    let found = tenon_controller::configuration().await;
    if found.is_err() && plugin.is_simulated() {
        // Its settings can be checked without a cluster, and a wrong flag is the first thing to mend.
        plugin.offline_catalog(settings, None, None)?;
    }
    Ok(found?)
}

pub async fn provider(
    plugin: &dyn Plugin,
    settings: &Settings,
    client: Client,
    cluster: &Config,
) -> Result<Arc<dyn Provider>> {
    let connecting = match bundled::native(plugin) {
        Some(native) => native.connect(settings, client),
        None => plugin.connect(settings, tenon_controller::cluster(client, cluster)),
    };
    connecting.await.with_context(|| format!("cannot start the provider {}", plugin.name()))
}

/// It would take a real cluster's instances for gone, so it runs only against this machine.
pub fn stand_in(
    plugin: &'static dyn Plugin,
    settings: Settings,
    saved: Option<&Path>,
    client: Client,
    cluster: &Config,
) -> Result<Arc<dyn Provider>> {
    if cluster.cluster_url.host() != Some("127.0.0.1") {
        return Err(bad_input("--simulate-in-lab is not for real clusters; use `tenon lab --provider NAME`"));
    }
    let survey = saved.map(|path| Saved::read_for(plugin, path)).transpose()?.and_then(|saved| saved.survey);
    Ok(bundled::simulate(plugin, settings, survey, tenon_controller::cluster(client, cluster)))
}
