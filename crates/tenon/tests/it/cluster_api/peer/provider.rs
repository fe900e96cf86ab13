//! The provider's stories beside the real controllers, a MachineHealthCheck's among them.

use anyhow::Result;
use tenon_lab::{Lab, Options};

use super::manager::{self, Gate};
use crate::cluster_api::{
    infrastructure::{Core, templates::Form},
    provider::{Site, tell_all},
};

async fn provide(gate: Gate, form: Form) -> Result<()> {
    let lab = Lab::start(Options::default()).await?;
    manager::install_crds(&lab).await?;
    lab.apply_all(tenon_api::cluster_api_crds()).await?;
    let manager = manager::start(&lab, gate).await?;
    let mut site = Site::start(&lab, Core::Real, form).await?;
    tell_all(&mut site).await?;
    // At each sync of a Machine without a controller, upstream sends its Node an empty patch.
    manager::assert_no_more_changes(&lab).await?;
    manager.ensure_running()?;
    manager.kill()?;
    manager::assert_no_more_writes(&lab).await?;
    site.tenon.ensure_running()
}

#[tokio::test]
#[ignore = "needs Cluster API's manager"]
async fn the_provider_works_with_the_peers_gate_on() -> Result<()> {
    provide(Gate::On, Form::Field).await
}

#[tokio::test]
#[ignore = "needs Cluster API's manager"]
async fn the_provider_works_with_the_peers_gate_off() -> Result<()> {
    provide(Gate::Off, Form::Annotation).await
}
