//! Keeps the cluster's Nodes in step with the cloud, as kubelets, node agents and a cloud controller would.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::Cloud;
use crate::run::{condition, is_ready, name};

/// The startup taint of the example pools, which Cilium's agent clears.
const NETWORK_TAINT: &str = "node.cilium.io/agent-not-ready";

/// Runs until it is dropped.
pub struct Nodes(JoinHandle<()>);

impl Nodes {
    pub fn start(client: Client, cloud: Arc<impl Cloud>) -> Self {
        Self(tokio::spawn(async move {
            let (api, mut registered) = (Api::all(client), BTreeSet::new());
            loop {
                if let Err(error) = sync(&api, cloud.nodes(), &mut registered).await {
                    eprintln!("The cloud controller will try again: {error}");
                }
                tokio::time::sleep(Duration::from_millis(300)).await;
            }
        }))
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn sync(api: &Api<Node>, running: Vec<Value>, registered: &mut BTreeSet<String>) -> Result<()> {
    // A kubelet registers once, so a Node that is deleted too early stays away.
    for node in &running {
        if !registered.contains(name(node)) {
            match api.create(&PostParams::default(), &serde_json::from_value(node.clone())?).await {
                Err(kube::Error::Api(error)) if error.is_already_exists() => {}
                result => drop(result?),
            }
            registered.insert(name(node).into());
        }
    }
    for node in api.list(&Default::default()).await? {
        match running.iter().find(|wanted| name(wanted) == node.name_any()) {
            Some(wanted) => run_agents(api, &serde_json::to_value(node)?, wanted).await?,
            None if node.metadata.deletion_timestamp.is_some() => {}
            None => drop(api.delete_opt(&node.name_any(), &DeleteParams::default()).await?),
        }
    }
    Ok(())
}

async fn run_agents(api: &Api<Node>, node: &Value, wanted: &Value) -> Result<()> {
    let taints = node["spec"]["taints"].as_array().map_or(&[][..], Vec::as_slice);
    let kept: Vec<_> = taints.iter().filter(|taint| taint["key"] != NETWORK_TAINT).collect();
    if is_ready(node) && kept.len() < taints.len() {
        let metadata = json!({"resourceVersion": node["metadata"]["resourceVersion"]});
        let patch = Patch::Merge(json!({"metadata": metadata, "spec": {"taints": kept}}));
        api.patch(name(node), &PatchParams::default(), &patch).await?;
    }
    for news in wanted["status"]["conditions"].as_array().into_iter().flatten() {
        if condition(node, news["type"].as_str().unwrap_or_default())["status"] != news["status"] {
            let patch = Patch::Strategic(json!({"status": {"conditions": [news]}}));
            api.patch_status(name(node), &PatchParams::default(), &patch).await?;
        }
    }
    Ok(())
}
