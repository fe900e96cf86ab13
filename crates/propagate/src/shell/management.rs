//! Watches the management cluster, and makes the one kind of write to its objects.

use std::time::Duration;

use kube::{Api, runtime::watcher};
use tenon_model::ObjectName;
use tokio::{sync::watch, time::sleep};

use super::{
    Failure, Shared, discovery,
    follow::{Backoff, Update, follow},
    patch,
};
use crate::{
    autoscaler,
    object::{Kind, Object},
};

/// How soon a CRD is noticed once it is installed.
const ABSENT_RETRY: Duration = Duration::from_secs(10);

impl Shared {
    pub(super) async fn watch(&self, kind: Kind) {
        let mut backoff = Backoff::new();
        loop {
            if let Err(error) = self.watch_once(&kind).await {
                tracing::error!(%kind, error, "cannot watch; the Nodes that depend on this kind stay as they are");
            }
            self.hierarchy.borrow_mut().distrust(&kind);
            self.after_change(&kind, None);
            backoff.wait().await;
        }
    }

    async fn watch_once(&self, kind: &Kind) -> Result<(), String> {
        let resource = loop {
            match discovery::find(&self.client, kind).await.map_err(|error| error.to_string())? {
                Some(resource) => break resource,
                // Older versions of Cluster API install these two only on request.
                None if matches!(kind, Kind::ClusterClass | Kind::MachinePool) => {
                    self.update(kind, Update::Listed(Vec::new()));
                    sleep(ABSENT_RETRY).await;
                }
                None => return Err(format!("the API server does not serve it in {}; install its CRD", kind.group())),
            }
        };
        let api = match &self.settings.namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &resource),
            None => Api::all_with(self.client.clone(), &resource),
        };
        self.resources.borrow_mut().insert(kind.clone(), resource);
        follow(api, watcher::Config::default(), |object| Object::read(kind, object), |update| self.update(kind, update))
            .await
    }

    fn update(&self, kind: &Kind, update: Update<Object>) {
        let mut hierarchy = self.hierarchy.borrow_mut();
        let object = match update {
            Update::Listed(objects) => {
                hierarchy.replace(kind, objects);
                None
            }
            Update::Applied(object) if !hierarchy.apply(&object) => return,
            Update::Applied(object) => Some(object),
            Update::Deleted(object) => {
                hierarchy.delete(&object);
                Some(object)
            }
        };
        drop(hierarchy);
        self.after_change(kind, object.as_ref());
    }

    /// Wakes whatever depends on this object, or on any of this kind.
    fn after_change(&self, kind: &Kind, object: Option<&Object>) {
        let clusters = self.clusters.borrow();
        let wake = |sender: &watch::Sender<()>| sender.send_replace(());
        match object.filter(|object| !object.cluster.is_empty()) {
            Some(Object { name, cluster, .. }) => {
                clusters.get(&ObjectName::new(name.namespace.clone(), cluster.clone())).into_iter().for_each(wake);
            }
            None => clusters.values().for_each(wake),
        }
        if *kind == Kind::Cluster {
            self.clusters_changed.notify_one();
        }
        self.warnings_changed.notify_one();
        self.metrics.set_synced(Kind::CORE.iter().all(|kind| self.hierarchy.borrow().is_complete(kind)));
    }

    pub(super) async fn sync_hints(&self, cluster: &ObjectName, mut changes: watch::Receiver<()>) {
        let mut backoff = Backoff::new();
        loop {
            changes.mark_unchanged();
            let patches = autoscaler::patches(&self.hierarchy.borrow(), cluster);
            if patches.is_empty() {
                if changes.changed().await.is_err() {
                    return;
                }
                backoff = Backoff::new();
                continue;
            }
            for (kind, name, body) in patches {
                let written = async { patch(&self.api(&kind, &name.namespace)?, &name.name, &body).await }.await;
                self.metrics.count_write(&kind.to_string(), &written);
                match written {
                    Ok(_) => tracing::info!(%kind, %name, "updated Cluster Autoscaler's taints annotation"),
                    Err(Failure::Outdated) => {}
                    Err(error) => {
                        tracing::error!(%kind, %name, %error, "cannot update Cluster Autoscaler's annotation")
                    }
                }
            }
            backoff.wait().await;
        }
    }
}
