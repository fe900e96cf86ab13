//! The I/O. Every watch and every cluster is a future within one task, so that losing the Lease stops them all at once.

mod connection;
mod discovery;
mod follow;
mod kubeconfig;
mod management;
mod metrics;
mod warnings;
mod workload;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
};
use serde_json::Value;
use tenon_controller::{Error, Options, describe};
use tenon_model::ObjectName;
use tokio::sync::{Notify, watch};

use self::metrics::Metrics;
use crate::{Budget, hierarchy::Hierarchy, object::Kind};

/// For any request but a list of a whole kind, or a watch.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Settings {
    /// `None` is every namespace.
    pub namespace: Option<String>,
    /// If not, only the probes and the metrics run.
    pub is_enabled: bool,
    pub sync_autoscaler_taints: bool,
    pub no_execute_budget: Budget,
}

/// Runs until the lead is lost, or until SIGTERM or SIGINT.
pub async fn run(client: Client, mut options: Options, settings: Settings) -> Result<(), Error> {
    options.disable_leader_election |= !settings.is_enabled;
    let shared = Shared {
        client: client.clone(),
        settings,
        metrics: Arc::new(Metrics::new(&options.lease_name)),
        hierarchy: RefCell::default(),
        resources: RefCell::default(),
        clusters: RefCell::default(),
        clusters_changed: Notify::new(),
        warnings_changed: Notify::new(),
    };
    let (probed, scraped) = (shared.metrics.clone(), shared.metrics.clone());
    tenon_controller::lead(client, &options, move || probed.is_ready(), move || scraped.text(), shared.lead()).await
}

struct Shared {
    client: Client,
    settings: Settings,
    metrics: Arc<Metrics>,
    hierarchy: RefCell<Hierarchy>,
    resources: RefCell<BTreeMap<Kind, ApiResource>>,
    /// Wakes each Cluster's future. Dropping the sender ends it.
    clusters: RefCell<BTreeMap<ObjectName, watch::Sender<()>>>,
    clusters_changed: Notify,
    warnings_changed: Notify,
}

impl Shared {
    async fn lead(&self) {
        if !self.settings.is_enabled {
            tracing::info!("the feature gate TaintPropagation is off, so nothing is written");
            return std::future::pending().await;
        }
        self.metrics.start_leading();
        let mut work: FuturesUnordered<_> = Kind::CORE.map(|kind| self.watch(kind).boxed_local()).into_iter().collect();
        work.push(self.warn().boxed_local());
        let mut control_planes = BTreeSet::new();
        loop {
            tokio::select! {
                _ = work.next() => continue,
                () = self.clusters_changed.notified() => {}
            }
            let (hierarchy, mut clusters) = (self.hierarchy.borrow(), self.clusters.borrow_mut());
            let mut earlier = std::mem::take(&mut *clusters);
            for cluster in hierarchy.all(&Kind::Cluster) {
                let sender = earlier.remove(&cluster.name).unwrap_or_else(|| {
                    let (sender, changes) = watch::channel(());
                    work.push(self.serve(cluster.name.clone(), changes).boxed_local());
                    sender
                });
                clusters.insert(cluster.name.clone(), sender);
                if let Some((kind, _)) = &cluster.control_plane
                    && control_planes.insert(kind.clone())
                {
                    work.push(self.watch(kind.clone()).boxed_local());
                }
            }
        }
    }

    async fn serve(&self, cluster: ObjectName, changes: watch::Receiver<()>) {
        let mut until_deleted = changes.clone();
        tokio::select! {
            () = async { while until_deleted.changed().await.is_ok() {} } => {}
            () = self.sync_hints(&cluster, changes.clone()), if self.settings.sync_autoscaler_taints => {}
            () = connection::serve(self, &cluster, changes.clone()) => {}
        }
        self.metrics.forget(&cluster);
    }

    fn api(&self, kind: &Kind, namespace: &str) -> Result<Api<DynamicObject>, Failure> {
        let resources = self.resources.borrow();
        let resource = resources.get(kind).ok_or_else(|| Failure::Other(format!("{kind} is not served")))?;
        Ok(Api::namespaced_with(self.client.clone(), namespace, resource))
    }
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    /// The watch will bring what was missed.
    #[error("the object has changed")]
    Outdated,
    #[error("{0}")]
    Other(String),
}

async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
    match tokio::time::timeout(REQUEST_TIMEOUT, request).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409) => Err(Failure::Outdated),
        Ok(Err(kube::Error::Api(status))) => Err(Failure::Other(status.message)),
        Ok(Err(error)) => Err(Failure::Other(describe(&error))),
        Err(_) => Err(Failure::Other(format!("no answer in {REQUEST_TIMEOUT:?}"))),
    }
}

async fn patch(api: &Api<DynamicObject>, name: &str, patch: &Value) -> Result<Value, Failure> {
    let params = PatchParams { field_manager: Some("tenon-propagate".into()), ..PatchParams::default() };
    call(api.patch(name, &params, &Patch::Merge(patch))).await.map(follow::json)
}
