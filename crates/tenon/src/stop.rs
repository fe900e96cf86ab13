//! `tenon stop`: lets the controller finish while it still has its rights. The chart runs it before an uninstall.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::{
    Api, Client,
    api::{ListParams, Patch, PatchParams},
};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::{run::object_name, terminal::say};

/// Twice what a controller may take to stop. A pod that outlasts this is on a node that no longer answers.
const TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// The Deployment that runs the controller
    #[arg(long, value_name = "NAME", default_value = "tenon", value_parser = object_name)]
    deployment: String,
    /// Its namespace [default: the pod's own, or the kubeconfig's]
    #[arg(short, long, value_name = "NAMESPACE", value_parser = object_name)]
    namespace: Option<String>,
}

pub fn run(Args { deployment, namespace }: Args) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let client = tenon_controller::connect().await?;
        let namespace = namespace.unwrap_or_else(|| client.default_namespace().to_owned());
        let outcome = stop(client, &namespace, &deployment).await;
        say("note", format!("Deployment {namespace}/{deployment} {}", outcome?));
        Ok(())
    })
}

/// Neither a missing Deployment nor a lost pod is a failure, which would block the uninstall.
async fn stop(client: Client, namespace: &str, name: &str) -> Result<&'static str> {
    let (deployments, pods) =
        (Api::<Deployment>::namespaced(client.clone(), namespace), Api::namespaced(client, namespace));
    let to_zero = Patch::Merge(json!({"spec": {"replicas": 0}}));
    let scale = match deployments.patch_scale(name, &PatchParams::default(), &to_zero).await {
        Err(kube::Error::Api(status)) if status.code == 404 => return Ok("does not exist, so nothing was stopped"),
        scale => scale.with_context(|| format!("cannot scale Deployment {namespace}/{name} to zero"))?,
    };
    let selector = scale.status.and_then(|status| status.selector).context("the Deployment has no selector")?;
    match timeout(TIMEOUT, wait_until_gone(&pods, &selector)).await {
        Ok(gone) => gone.map(|()| "has stopped"),
        Err(_) => Ok("is scaled to zero, but a pod is left; run `tenon release` once it is gone"),
    }
}

async fn wait_until_gone(pods: &Api<Pod>, selector: &str) -> Result<()> {
    let running = ListParams::default().labels(selector).fields("status.phase!=Succeeded,status.phase!=Failed");
    while !pods.list_metadata(&running).await.context("cannot list the Deployment's pods")?.items.is_empty() {
        sleep(POLL).await;
    }
    Ok(())
}
