//! Simulated kubelets: one watch on Nodes and one on bound Pods.
//!
//! Each status write carries the `resourceVersion` that it was decided on, so it never undoes a later change.

use std::collections::HashMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::{Stream, StreamExt};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{Api, DeleteParams, Patch, PatchParams, Preconditions};
use kube::runtime::watcher::{self, Event};
use kube::{Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, sleep};

use crate::credentials;

/// The label, as key and value, that keeps a Node or a Pod from becoming Ready. A Node boots once it is removed.
pub const UNHEALTHY_LABEL: (&str, &str) = ("kwok.x-k8s.io/stage", "unhealthy");

/// The annotation that says how long a deleted Pod takes to stop, such as `90s`. Its grace period still ends it.
pub const DELETE_DELAY_ANNOTATION: &str = "pod-delete.stage.kwok.x-k8s.io/delay";

/// Keeps the API server busy without opening a connection for every pod of a large scale-out.
const CONCURRENT_REQUESTS: usize = 16;

/// The API server is local, and comes back from a restart in a few seconds.
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// Stops the kubelets when dropped.
pub(crate) struct Kubelets {
    _stop: oneshot::Sender<()>,
}

impl Kubelets {
    /// They get a thread of their own, so a caller that blocks on `kubectl wait` does not stall them.
    pub(crate) async fn start(kubeconfig: PathBuf, boot_delay: Duration) -> Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let (report, connected) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let simulate = async move {
            let client = match credentials::connect(&kubeconfig).await {
                Ok(client) => client,
                Err(error) => return drop(report.send(Err(error))),
            };
            let _ = report.send(Ok(()));
            let kubelet = Kubelet { client, requests: Arc::new(Semaphore::new(CONCURRENT_REQUESTS)) };
            tokio::select! {
                () = kubelet.boot_nodes(boot_delay) => {}
                () = kubelet.run_pods() => {}
                _ = stopped => {}
            }
        };
        std::thread::Builder::new().name("kubelets".into()).spawn(move || runtime.block_on(simulate))?;
        connected.await??;
        Ok(Self { _stop: stop })
    }
}

struct Kubelet {
    client: Client,
    requests: Arc<Semaphore>,
}

impl Kubelet {
    async fn boot_nodes(&self, boot_delay: Duration) {
        let api = Api::<Node>::all(self.client.clone());
        let mut booted_at = HashMap::new();
        let mut nodes = std::pin::pin!(changes(api.clone(), watcher::Config::default()));
        while let Some(node) = nodes.next().await {
            if has_reported(&node) {
                booted_at.remove(&node.uid());
            } else if !is_unhealthy(&node) {
                let due = *booted_at.entry(node.uid()).or_insert_with(|| Instant::now() + boot_delay);
                self.write_status(due.saturating_duration_since(Instant::now()), api.clone(), node, ready_status);
            }
        }
    }

    async fn run_pods(&self) {
        let bound = watcher::Config::default().fields("spec.nodeName!=");
        let mut pods = std::pin::pin!(changes(Api::<Pod>::all(self.client.clone()), bound));
        while let Some(pod) = pods.next().await {
            let api = Api::namespaced(self.client.clone(), &pod.namespace().unwrap_or_default());
            if pod.metadata.deletion_timestamp.is_some() {
                self.finish(api, &pod);
            } else if pod.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Pending") {
                self.write_status(Duration::ZERO, api, pod, running_status);
            }
        }
    }

    fn finish(&self, api: Api<Pod>, pod: &Pod) {
        let Some(delay) = time_to_stop(pod, Timestamp::now()) else { return };
        let this_pod = Preconditions { uid: pod.uid(), resource_version: None };
        let params = DeleteParams::default().grace_period(0).preconditions(this_pod);
        let name = pod.name_any();
        self.send(delay, move || {
            let (api, name, params) = (api.clone(), name.clone(), params.clone());
            async move { api.delete(&name, &params).await.map(drop) }
        });
    }

    fn write_status<K>(&self, delay: Duration, api: Api<K>, object: K, status: fn(&K) -> Value)
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
    {
        self.send(delay, move || {
            let patch = json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status(&object)});
            let (api, name) = (api.clone(), object.name_any());
            async move { api.patch_status(&name, &PatchParams::default(), &Patch::Strategic(patch)).await.map(drop) }
        });
    }

    /// Sends a request after `delay`, until it is answered. A conflict needs no retry: a newer event is on its way.
    fn send<F>(&self, delay: Duration, request: impl Fn() -> F + Send + 'static)
    where
        F: Future<Output = kube::Result<()>> + Send,
    {
        let requests = Arc::clone(&self.requests);
        tokio::spawn(async move {
            sleep(delay).await;
            let _turn = requests.acquire().await;
            loop {
                match request().await {
                    Ok(()) => return,
                    Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => return,
                    Err(kube::Error::Api(status)) if status.code < 500 && status.code != 429 => {
                        return eprintln!("A simulated kubelet was refused: {}", status.message);
                    }
                    Err(_) => sleep(RETRY_DELAY).await,
                }
            }
        });
    }
}

/// Every version of every object, across restarts of the API server.
fn changes<K>(api: Api<K>, config: watcher::Config) -> impl Stream<Item = K>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    watcher::watcher(api, config).filter_map(async |event| match event {
        Ok(Event::Apply(object) | Event::InitApply(object)) => Some(object),
        Ok(_) => None,
        Err(_) => {
            sleep(RETRY_DELAY).await;
            None
        }
    })
}

fn is_unhealthy(object: &impl ResourceExt) -> bool {
    let (key, value) = UNHEALTHY_LABEL;
    object.labels().get(key).is_some_and(|found| found == value)
}

fn has_reported(node: &Node) -> bool {
    let conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.into_iter().any(|condition| condition.type_ == "Ready")
}

fn ready_status(_: &Node) -> Value {
    let now = Timestamp::now();
    json!({"phase": "Running", "conditions": [{
        "type": "Ready", "status": "True", "reason": "KubeletReady", "lastHeartbeatTime": now, "lastTransitionTime": now,
    }]})
}

fn running_status(pod: &Pod) -> Value {
    let (now, ready) = (Timestamp::now(), !is_unhealthy(pod));
    let conditions = [("PodScheduled", true), ("Initialized", true), ("ContainersReady", ready), ("Ready", ready)];
    let conditions = conditions.map(|(kind, holds)| {
        json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now})
    });
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers).map(|container| {
        json!({
            "name": container.name, "image": container.image, "imageID": "", "restartCount": 0,
            "started": true, "ready": ready, "state": {"running": {"startedAt": now}},
        })
    });
    let containers: Vec<_> = containers.collect();
    json!({"phase": "Running", "startTime": now, "conditions": conditions, "containerStatuses": containers})
}

/// How much longer a deleted pod runs. `None` once it has stopped and only finalizers keep it.
fn time_to_stop(pod: &Pod, now: Timestamp) -> Option<Duration> {
    let grace = SignedDuration::from_secs(pod.metadata.deletion_grace_period_seconds.filter(|&seconds| seconds > 0)?);
    let delay = pod.annotations().get(DELETE_DELAY_ANNOTATION).and_then(|text| text.parse().ok());
    let delay = delay.unwrap_or(SignedDuration::ZERO).clamp(SignedDuration::ZERO, grace);
    // The deletion timestamp is the end of the grace period.
    let grace_left = now.duration_until(pod.metadata.deletion_timestamp.as_ref()?.0);
    Some(grace_left.saturating_sub(grace - delay).try_into().unwrap_or_default())
}
