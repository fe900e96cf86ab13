//! Reads and writes objects of any kind as JSON.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Client;
use kube::api::{Api, DynamicObject, GroupVersionKind, Patch, PatchParams, TypeMeta};
use kube::discovery::{Scope, pinned_kind};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Components, Lab, Options};

impl Lab {
    /// Creates or updates an object by server-side apply, refusing unknown fields, and returns what was stored.
    /// A namespaced object without a namespace goes to `default`. A CRD or a Namespace is usable on return.
    pub async fn apply(&self, object: &impl Serialize) -> Result<Value> {
        let object = serde_json::to_value(object)?;
        let stored = apply(&self.client, &object).await?;
        self.wait_until_usable(&stored).await?;
        Ok(stored)
    }

    /// Applies objects in order. Given CRDs, it installs them and waits until they are served.
    pub async fn apply_all(&self, objects: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
        for object in objects {
            self.apply(&object).await?;
        }
        Ok(())
    }

    /// The API for a kind, such as `("karpenter.sh/v1", "NodeClaim")`. A namespaced kind is taken in `default`.
    pub async fn api(&self, api_version: &str, kind: &str) -> Result<Api<DynamicObject>> {
        self.api_in("default", api_version, kind).await
    }

    /// Every object of a kind; of a namespaced kind, those in `default`.
    pub async fn list(&self, api_version: &str, kind: &str) -> Result<Vec<Value>> {
        let objects = self.api(api_version, kind).await?.list(&Default::default()).await?;
        objects.iter().map(|object| Ok(serde_json::to_value(object)?)).collect()
    }

    /// Like [`Lab::api`], in any namespace.
    pub async fn api_in(&self, namespace: &str, api_version: &str, kind: &str) -> Result<Api<DynamicObject>> {
        api(&self.client, namespace, api_version, kind).await
    }

    async fn wait_until_usable(&self, object: &Value) -> Result<()> {
        match text(object, "/kind")? {
            "Namespace" => self.add_default_service_account(text(object, "/metadata/name")?).await,
            "CustomResourceDefinition" => self.wait_until_served(object).await,
            _ => Ok(()),
        }
    }

    /// A CRD is Established a moment before discovery lists it and its cache answers, so this tries a real list.
    async fn wait_until_served(&self, crd: &Value) -> Result<()> {
        let (group, kind) = (text(crd, "/spec/group")?, text(crd, "/spec/names/kind")?);
        let versions = crd["spec"]["versions"].as_array().into_iter().flatten();
        for version in versions.filter(|version| version["served"] == true) {
            let api_version = format!("{group}/{}", text(version, "/name")?);
            let what = format!("{kind} to be served in {api_version}");
            self.wait_for(&what, async || self.list(&api_version, kind).await.map(Some)).await?;
        }
        Ok(())
    }

    /// Admission refuses pods until their namespace has this account.
    async fn add_default_service_account(&self, namespace: &str) -> Result<()> {
        let metadata = json!({"name": "default", "namespace": namespace});
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
        let what = format!("the default service account in {namespace}");
        self.wait_for(&what, async || apply(&self.client, &account).await.map(|_| Some(()))).await
    }

    pub(crate) async fn wait_until_pods_are_admitted(&self, options: &Options) -> Result<()> {
        for namespace in ["default", "kube-system"] {
            if options.components != Components::All {
                self.add_default_service_account(namespace).await?;
            } else {
                let accounts = Api::<ServiceAccount>::namespaced(self.client(), namespace);
                let created = async || Ok(accounts.get_opt("default").await?.is_some());
                self.wait_until("kube-controller-manager to create service accounts", created).await?;
            }
        }
        Ok(())
    }
}

async fn api(client: &Client, namespace: &str, api_version: &str, kind: &str) -> Result<Api<DynamicObject>> {
    let types = TypeMeta { api_version: api_version.to_owned(), kind: kind.to_owned() };
    let found = pinned_kind(client, &GroupVersionKind::try_from(types)?).await;
    let (resource, capabilities) = found.with_context(|| format!("cannot find {kind} in {api_version}"))?;
    Ok(match capabilities.scope {
        Scope::Cluster => Api::all_with(client.clone(), &resource),
        Scope::Namespaced => Api::namespaced_with(client.clone(), namespace, &resource),
    })
}

pub(crate) async fn apply(client: &Client, object: &Value) -> Result<Value> {
    let (kind, name) = (text(object, "/kind")?, text(object, "/metadata/name")?);
    let namespace = text(object, "/metadata/namespace").unwrap_or("default");
    let api = api(client, namespace, text(object, "/apiVersion")?, kind).await?;
    let params = PatchParams::apply("tenon-lab").force().validation_strict();
    let stored = api.patch(name, &params, &Patch::Apply(object)).await;
    Ok(serde_json::to_value(stored.with_context(|| format!("cannot apply {kind} {name}"))?)?)
}

fn text<'a>(object: &'a Value, pointer: &str) -> Result<&'a str> {
    object.pointer(pointer).and_then(Value::as_str).with_context(|| format!("the object has no {pointer}: {object}"))
}
