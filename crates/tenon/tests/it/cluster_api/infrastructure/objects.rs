//! Reads and writes by kind, with nothing but a client, so that a background task can.

use anyhow::{Context, Result};
use kube::{
    Client,
    api::{Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};

use crate::cluster_api::crds::group;

/// Nodes, and v1beta2 objects in `default`, by kind and without discovery.
#[derive(Clone)]
pub struct Objects(pub Client);

impl Objects {
    fn api(&self, kind: &str) -> Api<DynamicObject> {
        let resource = |group, version| ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        match kind {
            "Node" => Api::all_with(self.0.clone(), &resource("", "v1")),
            "NodeClaim" | "NodePool" => Api::all_with(self.0.clone(), &resource("karpenter.sh", "v1")),
            _ => Api::namespaced_with(self.0.clone(), "default", &resource(group(kind), "v1beta2")),
        }
    }

    pub async fn list(&self, kind: &str) -> Result<Vec<Value>> {
        self.api(kind).list(&Default::default()).await?.iter().map(|each| Ok(serde_json::to_value(each)?)).collect()
    }

    pub async fn get(&self, kind: &str, name: &str) -> Result<Value> {
        Ok(serde_json::to_value(self.api(kind).get(name).await?)?)
    }

    pub async fn patch(&self, kind: &str, name: &str, patch: Value) -> Result<()> {
        self.api(kind).patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        Ok(())
    }

    /// Works whether or not the CRD has the subresource.
    pub async fn patch_status(&self, kind: &str, name: &str, status: Value) -> Result<()> {
        let patch = json!({"status": status});
        match self.api(kind).patch_status(name, &PatchParams::default(), &Patch::Merge(&patch)).await {
            Err(kube::Error::Api(error)) if error.is_not_found() => self.patch(kind, name, patch).await,
            result => Ok(result.map(drop)?),
        }
    }

    pub async fn delete(&self, kind: &str, name: &str) -> Result<()> {
        self.api(kind).delete_opt(name, &DeleteParams::background()).await?;
        Ok(())
    }

    pub async fn create(&self, kind: &str, object: Value) -> Result<()> {
        match self.api(kind).create(&PostParams::default(), &serde_json::from_value(object)?).await {
            Err(kube::Error::Api(error)) if error.is_already_exists() => Ok(()),
            result => Ok(result.map(drop)?),
        }
    }

    /// Takes a taint off a Node as a careful agent would: it fails if the Node has changed since it was read.
    pub async fn untaint(&self, node: &str, key: &str) -> Result<()> {
        let found = self.get("Node", node).await?;
        let kept: Vec<_> = items(&found["spec"]["taints"]).filter(|taint| taint["key"] != key).collect();
        let metadata = json!({"resourceVersion": found["metadata"]["resourceVersion"]});
        self.patch("Node", node, json!({"metadata": metadata, "spec": {"taints": kept}})).await
    }
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> Result<&str> {
    value.as_str().with_context(|| format!("{value} is not text"))
}

/// A Node's taints as `key=value:Effect`, sorted.
pub fn taints(node: &Value) -> Vec<String> {
    let show = |taint: &Value| {
        let part = |field: &str| taint[field].as_str().unwrap_or_default();
        format!(
            "{}{}{}:{}",
            part("key"),
            if part("value").is_empty() { "" } else { "=" },
            part("value"),
            part("effect")
        )
    };
    let mut taints: Vec<_> = items(&node["spec"]["taints"]).map(show).collect();
    taints.sort();
    taints
}
