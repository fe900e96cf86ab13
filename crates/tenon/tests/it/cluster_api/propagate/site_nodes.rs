//! A site's Nodes, as kubelets and other writers see them.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{Node, Taint};
use kube::api::PostParams;
use serde_json::json;

use super::{place::taint, site::Site};
use crate::cluster_api::fixtures::node;

pub const UNINITIALIZED: &str = "tenon.sh/uninitialized:NoSchedule";

impl Site<'_> {
    pub async fn register(&self, name: &str, taints: &[&str]) -> Result<Node> {
        let mut node = node(name);
        node["spec"]["taints"] = taints.iter().map(|text| taint(text)).collect();
        node["status"] = json!({"capacity": {"pods": "10"}, "conditions": [{"type": "Ready", "status": "True"}]});
        Ok(self.nodes.create(&PostParams::default(), &serde_json::from_value(node)?).await?)
    }

    /// As a kubelet does after its Node was deleted.
    pub async fn register_again(&self, name: &str, taints: &[&str]) -> Result<Node> {
        self.nodes.delete(name, &Default::default()).await?;
        self.register(name, taints).await
    }

    pub async fn node(&self, name: &str) -> Result<Node> {
        Ok(self.nodes.get(name).await?)
    }

    /// As a careful writer would: with `resourceVersion`, and again after a conflict.
    pub async fn edit_node(&self, name: &str, change: impl Fn(&mut Node)) -> Result<()> {
        loop {
            let mut node = self.node(name).await?;
            change(&mut node);
            match self.nodes.replace(name, &PostParams::default(), &node).await {
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                outcome => return Ok(outcome.map(drop)?),
            }
        }
    }

    pub async fn clear(&self, name: &str, key: &str) -> Result<()> {
        self.edit_node(name, |node| taints_mut(node).retain(|taint| taint.key != key)).await
    }

    pub async fn taints(&self, name: &str) -> Result<BTreeSet<String>> {
        let text = |taint: &Taint| {
            let value = taint.value.as_ref().map(|value| format!("={value}")).unwrap_or_default();
            format!("{}{value}:{}", taint.key, taint.effect)
        };
        Ok(taints_mut(&mut self.node(name).await?).iter().map(text).collect())
    }

    pub async fn has(&self, name: &str, wanted: &[&str]) -> Result<()> {
        let found = self.taints(name).await?;
        let wanted: BTreeSet<_> = wanted.iter().map(ToString::to_string).collect();
        ensure!(found == wanted, "Node {name} has {found:?}, not {wanted:?}");
        Ok(())
    }

    /// Waits until the Node has exactly these taints.
    pub async fn gets(&self, name: &str, wanted: &[&str]) -> Result<()> {
        self.management.eventually(async || self.has(name, wanted).await).await
    }

    /// Leaves time for a wrong write.
    pub async fn keeps(&self, name: &str, wanted: &[&str]) -> Result<()> {
        tokio::time::sleep(Duration::from_secs(2)).await;
        self.has(name, wanted).await
    }
}

pub fn taints_mut(node: &mut Node) -> &mut Vec<Taint> {
    node.spec.get_or_insert_default().taints.get_or_insert_default()
}
