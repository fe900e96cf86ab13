//! Kubeconfigs for service accounts, so that a process runs with the permissions that it would have in a pod.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::{authorization::v1::SelfSubjectAccessReview, core::v1::ServiceAccount};
use kube::{Api, Client};
use serde_json::{Value, from_value, json};

use crate::{Lab, credentials, objects, wait};

/// RBAC rules by namespace. Those under the empty name hold everywhere.
pub type Rights = BTreeMap<String, Vec<Value>>;

impl Lab {
    /// A kubeconfig with a token of this account. The first call for an account creates it if it is missing, and adds
    /// `rights` to those that it has. It blocks, so that it can be called wherever [`Lab::spawn`] can.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str, rights: &Rights) -> Result<PathBuf> {
        let (admin, path) = (self.kubeconfig(), self.directory().join(format!("kubeconfig-{namespace}-{account}")));
        let sign_in = async || {
            // The lab's own client belongs to the runtime that is waiting for this.
            let client = credentials::connect(&admin).await?;
            let token = grant(&client, namespace, account, rights).await?;
            credentials::write_token_kubeconfig(&self.kubeconfig_for_processes(), &path, namespace, &token)?;
            wait_until_allowed(credentials::connect(&path).await?, rights).await
        };
        if !path.exists() {
            let outcome = std::thread::scope(|scope| scope.spawn(|| block_on(sign_in())).join());
            let failed = || format!("cannot sign in as {namespace}/{account}");
            outcome.map_err(|_| anyhow!(failed()))?.with_context(failed)?;
        }
        Ok(path)
    }
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

/// Returns a token.
async fn grant(client: &Client, namespace: &str, account: &str, rights: &Rights) -> Result<String> {
    let metadata = json!({"name": account, "namespace": namespace});
    objects::apply(client, &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})).await?;
    for (scope, rules) in rights {
        let (version, kind) = ("rbac.authorization.k8s.io/v1", if scope.is_empty() { "ClusterRole" } else { "Role" });
        let metadata = json!({"name": account, "namespace": scope});
        let role = json!({"apiVersion": version, "kind": kind, "metadata": metadata, "rules": rules});
        let binding = json!({
            "apiVersion": version,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": account},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
        });
        objects::apply(client, &role).await?;
        objects::apply(client, &binding).await?;
    }
    let request = from_value(json!({"spec": {"audiences": [], "expirationSeconds": 24 * 3600}}))?;
    let accounts = Api::<ServiceAccount>::namespaced(client.clone(), namespace);
    let answer = accounts.create_token_request(account, &Default::default(), &request).await?;
    from_value(json!(answer)["status"]["token"].take()).context("the API server gave no token")
}

/// The authorizer hears of a role a moment after it is stored.
async fn wait_until_allowed(client: Client, rights: &Rights) -> Result<()> {
    let reviews = Api::<SelfSubjectAccessReview>::all(client);
    for (namespace, rule) in rights.iter().filter_map(|(namespace, rules)| Some((namespace, rules.first()?))) {
        let review = from_value(json!({"spec": {"resourceAttributes": {
            "namespace": namespace,
            "group": rule["apiGroups"][0],
            "resource": rule["resources"][0],
            "name": rule["resourceNames"][0],
            "verb": rule["verbs"][0],
        }}}))?;
        let is_allowed = async || {
            let answer = reviews.create(&Default::default(), &review).await?;
            Ok(answer.status.filter(|status| status.allowed))
        };
        wait::poll("a role to take effect", || Ok(()), is_allowed).await?;
    }
    Ok(())
}
