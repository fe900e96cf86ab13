//! Serves one workload cluster.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, ListParams},
    runtime::watcher,
};
use serde_json::Value;
use tenon_model::{ObjectName, Text};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep},
};

use super::{
    Failure, Shared, call,
    follow::{Backoff, Update, follow, json},
    patch,
};
use crate::{
    level::text,
    node::Node,
    object::Kind,
    pacing::must_leave,
    round::{Evicting, Fleet, Round, Write},
};

/// Each round reads every Node, so changes gather in between.
const GATHERING: Duration = Duration::from_millis(50);
const POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(5);
/// No more writes go out on one look at the hierarchy, so that a pause takes effect soon.
const BATCH: usize = 128;
/// How many Nodes have their pods listed in each [`POLL`].
const LOOKS: usize = 32;
const CONCURRENCY: usize = 16;

pub struct Workload<'a> {
    shared: &'a Shared,
    cluster: &'a ObjectName,
    nodes: Api<DynamicObject>,
    pods: Api<DynamicObject>,
    fleet: RefCell<Fleet>,
    is_listed: Cell<bool>,
    nodes_changed: Notify,
    /// When each Node whose write failed gets its next one.
    retries: RefCell<HashMap<Text, Instant>>,
}

impl<'a> Workload<'a> {
    pub fn new(shared: &'a Shared, cluster: &'a ObjectName, client: Client) -> Self {
        Self {
            shared,
            cluster,
            nodes: Api::all_with(client.clone(), &ApiResource::erase::<core::Node>(&())),
            pods: Api::all_with(client, &ApiResource::erase::<core::Pod>(&())),
            fleet: RefCell::default(),
            is_listed: Cell::new(false),
            nodes_changed: Notify::new(),
            retries: RefCell::default(),
        }
    }

    pub async fn run(&self, changes: watch::Receiver<()>) {
        tokio::select! {
            () = self.watch_nodes() => {}
            () = self.work(changes) => {}
        }
    }

    async fn watch_nodes(&self) {
        let read = |node: &Value| (text(&node["metadata"]["name"]), Node::read(node));
        let mut backoff = Backoff::new();
        loop {
            if let Err(error) =
                follow(self.nodes.clone(), watcher::Config::default(), read, |update| self.update(update)).await
            {
                tracing::error!(cluster = %self.cluster, error, "cannot watch the cluster's Nodes; trying again");
            }
            self.set_listed(false);
            backoff.wait().await;
        }
    }

    fn set_listed(&self, is_listed: bool) {
        self.is_listed.set(is_listed);
        self.shared.metrics.set_connected(self.cluster, is_listed);
    }

    fn update(&self, update: Update<(Text, Option<Node>)>) {
        let mut fleet = self.fleet.borrow_mut();
        match update {
            Update::Listed(nodes) => {
                fleet.replace(nodes.into_iter().filter_map(|(_, node)| node));
                self.set_listed(true);
            }
            Update::Applied((_, Some(node))) => {
                if !fleet.apply(node) {
                    return;
                }
            }
            Update::Applied((name, None)) | Update::Deleted((name, _)) => drop(fleet.nodes.remove(&name)),
        }
        self.nodes_changed.notify_one();
    }

    async fn work(&self, mut changes: watch::Receiver<()>) {
        let (mut reported, mut last_look, mut looks) = (BTreeSet::new(), Instant::now(), 0);
        loop {
            sleep(GATHERING).await;
            changes.mark_unchanged();
            let round = self.round();
            for cause in round.holds.difference(&reported) {
                tracing::info!(cluster = %self.cluster, cause, "leaving some Nodes as they are");
            }
            self.shared.metrics.set_waiting(self.cluster, round.waiting);
            self.retries.borrow_mut().retain(|_, due| *due > Instant::now());
            let is_due = |write: &&Write| !self.retries.borrow().contains_key(&write.node);
            let writes: Vec<_> = round.writes.iter().filter(is_due).take(BATCH).collect();
            stream::iter(&writes).for_each_concurrent(CONCURRENCY, |write| self.send(write)).await;
            // A few at a time and in turn, so that a large rollout delays no new Node's first write.
            if last_look.elapsed() >= POLL {
                let evicting = round.evicting.iter().cycle().skip(looks % round.evicting.len().max(1));
                let evicting = evicting.take(LOOKS.min(round.evicting.len()));
                stream::iter(evicting).for_each_concurrent(CONCURRENCY, |node| self.look_for_pods(node)).await;
                (last_look, looks) = (Instant::now(), looks + LOOKS);
            }
            if writes.is_empty() {
                tokio::select! {
                    Ok(()) = changes.changed() => {}
                    () = self.nodes_changed.notified() => {}
                    () = sleep(POLL), if round.depends_on_time || !round.writes.is_empty() => {}
                }
            }
            reported = round.holds;
        }
    }

    fn round(&self) -> Round {
        if !self.is_listed.get() {
            return Round::default();
        }
        let (hierarchy, budget) = (self.shared.hierarchy.borrow(), self.shared.settings.no_execute_budget);
        self.fleet.borrow_mut().round(&hierarchy, self.cluster, budget, Timestamp::now())
    }

    async fn send(&self, write: &Write) {
        let (cluster, node) = (self.cluster, write.node.as_str());
        let written = self.try_send(write).await;
        self.shared.metrics.count_write("Node", &written);
        match written.map(|reply| Node::read(&reply)) {
            Ok(reply) => {
                let taints = write.patch["spec"].get("taints").map(Value::to_string);
                tracing::info!(%cluster, node, taints, "updated a Node");
                // The next round must count this Node against its budget, however late the watch is.
                let mut fleet = self.fleet.borrow_mut();
                if let Some(reply) = reply.filter(|reply| fleet.nodes.contains_key(&reply.name)) {
                    fleet.apply(reply);
                }
            }
            Err(Failure::Outdated) => tracing::debug!(%cluster, node, "a write was outdated; deciding again"),
            Err(error) => {
                tracing::error!(%cluster, node, %error, "cannot update a Node; trying again");
                self.retries.borrow_mut().insert(write.node.clone(), Instant::now() + RETRY);
            }
        }
    }

    async fn try_send(&self, write: &Write) -> Result<Value, Failure> {
        if let Some((name, version)) = &write.machine {
            let machines = self.shared.api(&Kind::Machine, &self.cluster.namespace)?;
            if call(machines.get_metadata(name)).await?.metadata.resource_version.as_deref() != Some(version.as_str()) {
                return Err(Failure::Outdated);
            }
        }
        patch(&self.nodes, &write.node, &write.patch).await
    }

    async fn look_for_pods(&self, Evicting { node, uid, taints }: &Evicting) {
        let params = ListParams::default().fields(&format!("spec.nodeName={node}"));
        let pods = call(self.pods.list(&params)).await;
        match pods.map(|pods| pods.into_iter().any(|pod| must_leave(&json(pod), taints))) {
            Ok(true) => {}
            Ok(false) => {
                self.fleet.borrow_mut().emptied.insert(uid.clone(), taints.clone());
                self.nodes_changed.notify_one();
            }
            Err(error) => tracing::error!(cluster = %self.cluster, %node, %error, "cannot list a Node's pods"),
        }
    }
}
