//! What happens on a Node: other writers, its first moments, and evictions.

use std::pin::pin;

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, WatchEvent, WatchParams},
};
use serde_json::{Value, json};

use super::{
    Management,
    place::{By, Level, Role, taint},
    site::Site,
    site_nodes::{UNINITIALIZED, taints_mut},
};
use crate::run::condition;

const ROLE: Role = Role::Deployment;
const UPSTREAM: &str = "node.cluster.x-k8s.io/uninitialized:NoSchedule";

fn pod(name: &str, mut spec: Value) -> Value {
    spec["containers"] = json!([{"name": "main", "image": "pause"}]);
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
}

pub async fn a_concurrent_writer_loses_nothing(management: &Management) -> Result<()> {
    let mut site = Site::new(management, "race", &[ROLE]).await?;
    let node = &site.name(ROLE);
    site.register(node, &[]).await?;
    let mut theirs: Vec<String> = Vec::new();
    for round in 0..4 {
        let ours = format!("ours={round}:NoSchedule");
        site.set(Level::Owner, ROLE, By::Annotation, &[&ours]).await?;
        // The burst outlasts Tenon's reaction to the edit, so the two collide.
        for _ in 0..12 {
            let added = format!("theirs-{}:NoSchedule", theirs.len());
            let parsed = serde_json::from_value(taint(&added))?;
            site.edit_node(node, |node| taints_mut(node).push(Clone::clone(&parsed))).await?;
            theirs.push(added);
        }
        site.gets(node, &theirs.iter().chain([&ours]).map(String::as_str).collect::<Vec<_>>()).await?;
    }
    site.set(Level::Owner, ROLE, By::Annotation, &[]).await?;
    site.gets(node, &theirs.iter().map(String::as_str).collect::<Vec<_>>()).await
}

pub async fn a_startup_taint_is_set_once_and_only_on_a_new_node(management: &Management) -> Result<()> {
    let mut site = Site::new(management, "startup", &[ROLE]).await?;
    let in_service = &site.name(ROLE);
    site.set(Level::Owner, ROLE, By::Field, &["cni:NoExecute once", "a=1:NoSchedule"]).await?;
    site.register(in_service, &[]).await?;
    site.gets(in_service, &["a=1:NoSchedule"]).await?;

    // The list's value wins a clash with kubeadm's, whose other taints stay.
    let new = &site.add_machine("new").await?;
    site.register(new, &[UNINITIALIZED, "a=kubeadm:NoSchedule", "kubeadm:NoSchedule"]).await?;
    site.gets(new, &["cni:NoExecute", "a=1:NoSchedule", "kubeadm:NoSchedule"]).await?;
    site.clear(new, "cni").await?;
    site.clear(new, "a").await?;
    site.gets(new, &["a=1:NoSchedule", "kubeadm:NoSchedule"]).await?;
    site.set(Level::Owner, ROLE, By::Field, &["cni=edited:NoExecute once", "a=2:NoSchedule"]).await?;
    site.gets(new, &["a=2:NoSchedule", "kubeadm:NoSchedule"]).await?;
    site.gets(in_service, &["a=2:NoSchedule"]).await
}

pub async fn no_pod_lands_behind_the_registration_taint(management: &Management) -> Result<()> {
    let (lab, mut site) = (&management.lab, Site::new(management, "gap", &[ROLE]).await?);
    site.set(Level::Topology, ROLE, By::Annotation, &["dedicated:NoSchedule"]).await?;
    site.register(&site.name(ROLE), &[]).await?;
    site.gets(&site.name(ROLE), &["dedicated:NoSchedule"]).await?;

    // Cluster API lifts its own taint before Tenon can know whose Node this is.
    let (node, pods) = ("gap-late", lab.api("v1", "Pod").await?);
    let registered = site.register(node, &[UPSTREAM, UNINITIALIZED]).await?;
    site.clear(node, "node.cluster.x-k8s.io/uninitialized").await?;
    for (name, key) in [("intolerant", "other"), ("tolerant", "dedicated")] {
        let tolerations = json!([{"key": key, "operator": "Exists"}]);
        lab.apply(&pod(name, json!({"nodeSelector": {"kubernetes.io/hostname": node}, "tolerations": tolerations})))
            .await?;
        let is_refused =
            async || Ok(condition(&pods.get(name).await?.data, "PodScheduled")["reason"] == "Unschedulable");
        lab.wait_until("the scheduler to refuse a pod", is_refused).await?;
    }
    site.add_machine("late").await?;
    let node_of = async |pod| anyhow::Ok(pods.get(pod).await?.data["spec"]["nodeName"].clone());
    lab.wait_until("the tolerant pod to land", async || Ok(node_of("tolerant").await? == node)).await?;
    ensure!(node_of("intolerant").await?.is_null(), "the intolerant pod has landed");

    let (params, since) =
        (WatchParams::default().fields(&format!("metadata.name={node}")), registered.resource_version());
    let nodes = Api::<Node>::all(lab.client());
    let mut history = pin!(nodes.watch(&params, &since.unwrap_or_default()).await?);
    loop {
        let WatchEvent::Modified(mut state) = history.try_next().await?.context("the watch ended")? else { continue };
        let keys: Vec<_> = taints_mut(&mut state).iter().map(|taint| taint.key.as_str()).collect();
        if !keys.contains(&"tenon.sh/uninitialized") {
            ensure!(keys == ["dedicated"], "the Node opened with {keys:?}");
            return Ok(());
        }
    }
}

/// The default budget of 10% lets one of three Nodes evict at a time.
pub async fn evictions_are_paced(management: &Management) -> Result<()> {
    let (lab, mut site) = (&management.lab, Site::new(management, "pace", &[ROLE]).await?);
    let mut waiting = vec![site.name(ROLE), site.add_machine("second").await?, site.add_machine("third").await?];
    site.set(Level::Owner, ROLE, By::Field, &["a=1:NoSchedule"]).await?;
    for node in &waiting {
        site.register(node, &[]).await?;
        lab.apply(&pod(node, json!({"nodeName": node}))).await?;
        site.gets(node, &["a=1:NoSchedule"]).await?;
    }
    site.set(Level::Owner, ROLE, By::Field, &["a=2:NoSchedule", "leave:NoExecute"]).await?;
    while !waiting.is_empty() {
        let next = async || {
            for (index, node) in waiting.iter().enumerate() {
                if site.has(node, &["a=2:NoSchedule", "leave:NoExecute"]).await.is_ok() {
                    return Ok(index);
                }
            }
            anyhow::bail!("none of {waiting:?} has its NoExecute taint")
        };
        let index = management.eventually(next).await?;
        let evicting = waiting.remove(index);
        for node in &waiting {
            site.gets(node, &["a=2:NoSchedule"]).await?;
            site.keeps(node, &["a=2:NoSchedule"]).await?;
        }
        lab.api("v1", "Pod").await?.delete(&evicting, &DeleteParams::default().grace_period(0)).await?;
    }
    Ok(())
}
