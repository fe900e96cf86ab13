//! Follows a Cluster's kubeconfig Secret, and connects afresh whenever it changes.

use k8s_openapi::api::core::v1 as core;
use kube::{Api, api::ApiResource, runtime::watcher};
use tenon_model::ObjectName;
use tokio::sync::watch;

use super::{
    Shared,
    follow::{Backoff, Update, follow},
    kubeconfig,
    workload::Workload,
};

pub async fn serve(shared: &Shared, cluster: &ObjectName, changes: watch::Receiver<()>) {
    let secret = ObjectName::new(cluster.namespace.clone(), format!("{}-kubeconfig", cluster.name));
    let (sender, mut kubeconfigs) = watch::channel(None);
    let watching = async {
        let resource = ApiResource::erase::<core::Secret>(&());
        let api = Api::namespaced_with(shared.client.clone(), &secret.namespace, &resource);
        let config = watcher::Config::default().fields(&format!("metadata.name={}", secret.name));
        let report = |update: Update<Vec<u8>>| {
            let latest = match update {
                Update::Listed(mut secrets) => secrets.pop(),
                Update::Applied(kubeconfig) => Some(kubeconfig),
                Update::Deleted(_) => None,
            };
            if latest.is_none() {
                tracing::info!(%cluster, %secret, "waiting for the kubeconfig Secret");
            }
            sender.send_if_modified(|known| std::mem::replace(known, latest) != *known);
        };
        let mut backoff = Backoff::new();
        loop {
            if let Err(error) = follow(api.clone(), config.clone(), kubeconfig::from_secret, report).await {
                tracing::error!(%cluster, %secret, error, "cannot watch the kubeconfig Secret; trying again");
            }
            backoff.wait().await;
        }
    };
    let working = async {
        loop {
            shared.metrics.set_connected(cluster, false);
            let latest = kubeconfigs.borrow_and_update().clone();
            let connection = async {
                let Some(kubeconfig) = latest else { return };
                match kubeconfig::connect(&kubeconfig).await {
                    Ok(client) => Workload::new(shared, cluster, client).run(changes.clone()).await,
                    Err(error) => tracing::error!(%cluster, %secret, error, "cannot use the kubeconfig Secret"),
                }
            };
            tokio::select! {
                _ = async { tokio::join!(connection, std::future::pending::<()>()) } => {}
                _ = kubeconfigs.changed() => {}
            }
        }
    };
    tokio::join!(watching, working);
}
