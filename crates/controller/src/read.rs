//! The engine's consistent reads. They take only the fields they need, so that no odd object can fail them.

use std::time::Duration;

use kube::{
    Client,
    api::{ListParams, PostParams},
    core::Request,
};
use serde_json::{Value, json};
use tenon_engine::{ApiError, ClaimIdentity, CrdState, PodIdentity, Read, Reply};
use tenon_model::{ObjectName, Text};
use tokio::time::timeout;

use crate::{
    api::send,
    list::{Failure, other},
};

/// Small, because each page is read whole.
const PAGE: u32 = 100;
/// The API server gives up on a request after a minute.
const TIMEOUT: Duration = Duration::from_secs(70);
const CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";

pub async fn answer(client: &Client, read: Read) -> Reply {
    let error = |failure: Failure| ApiError { status: None, message: failure.to_string() };
    match read {
        Read::Crd => Reply::Crd(crd_state(client).await.map_err(error)),
        Read::Claims => Reply::Claims(claims(client).await.map_err(error)),
        Read::PodsOn(node) => Reply::PodsOn(pods_on(client, &node).await.map_err(error)),
        Read::UnregisteredNodes => Reply::UnregisteredNodes(unregistered_nodes(client).await.map_err(error)),
        Read::DeploymentOf(replica_set) => Reply::DeploymentOf(deployment_of(client, &replica_set).await),
    }
}

/// A list, because the role in Karpenter's KWOK chart may list CRDs but not get one.
async fn crd_state(client: &Client) -> Result<CrdState, Failure> {
    let definitions = Request::new("/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
    let params = ListParams::default().fields("metadata.name=nodeclaims.karpenter.sh");
    let request = definitions.list_metadata(&params).map_err(other)?;
    let deleting = match timeout(TIMEOUT, client.request::<Value>(request)).await.map_err(other)? {
        Err(kube::Error::Api(status)) if status.code == 403 => refuses_new_claims(client).await?,
        list => {
            let metadata = &list?["items"][0]["metadata"];
            metadata.is_null() || metadata["deletionTimestamp"].is_string()
        }
    };
    Ok(if deleting { CrdState::Deleting } else { CrdState::Present })
}

/// The role in Karpenter's AWS chart may not read CRDs at all. But the API server refuses to create objects of a CRD
/// that is being deleted, in a dry run too, and does so before it finds that this one is invalid.
async fn refuses_new_claims(client: &Client) -> Result<bool, Failure> {
    let metadata = json!({"generateName": "tenon-probe-"});
    let claim = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata, "spec": {}});
    let params = PostParams { dry_run: true, ..PostParams::default() };
    let request = Request::new(CLAIMS).create(&params, claim.to_string().into_bytes()).map_err(other)?;
    match timeout(TIMEOUT, client.request::<Value>(request)).await.map_err(other)? {
        Ok(_) => Ok(false),
        Err(kube::Error::Api(status)) if status.code == 404 || status.message.contains("is terminating") => Ok(true),
        Err(kube::Error::Api(status)) if status.code == 422 => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// A node holds a few hundred pods at most, so their metadata needs no pages.
async fn pods_on(client: &Client, node: &str) -> Result<Vec<PodIdentity>, Failure> {
    let params = ListParams::default().fields(&format!("spec.nodeName={node}"));
    let request = Request::new("/api/v1/pods").list_metadata(&params).map_err(other)?;
    let list: Value = timeout(TIMEOUT, client.request(request)).await.map_err(other)??;
    let pods = list["items"].as_array().into_iter().flatten();
    Ok(pods.map(PodIdentity::of).collect())
}

async fn claims(client: &Client) -> Result<Vec<ClaimIdentity>, Failure> {
    let identity = |claim: &Value| ClaimIdentity {
        uid: claim["metadata"]["uid"].as_str().unwrap_or_default().into(),
        provider_id: claim["status"]["providerID"].as_str().map(Into::into),
    };
    list(client, CLAIMS, ListParams::default(), identity).await
}

async fn unregistered_nodes(client: &Client) -> Result<Vec<Text>, Failure> {
    let params = ListParams::default().labels("!karpenter.sh/registered");
    let provider_id = |node: &Value| node["spec"]["providerID"].as_str().unwrap_or_default().into();
    list(client, "/api/v1/nodes", params, provider_id).await
}

async fn deployment_of(client: &Client, ObjectName { namespace, name }: &ObjectName) -> Result<Value, ApiError> {
    let get = async |plural: &str, name: &str| {
        let request = http::Request::get(format!("/apis/apps/v1/namespaces/{namespace}/{plural}/{name}"));
        match send(client, request.body(Vec::new())).await {
            Ok(text) => {
                serde_json::from_str(&text).map_err(|error| ApiError { status: None, message: error.to_string() })
            }
            Err(ApiError { status: Some(404), .. }) => Ok(Value::Null),
            Err(failure) => Err(failure),
        }
    };
    let replica_set = get("replicasets", name).await?;
    let mut owners = replica_set["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    let owner = owners.find(|owner| owner["controller"] == true && owner["kind"] == "Deployment");
    match owner.and_then(|owner| owner["name"].as_str()) {
        Some(name) => get("deployments", name).await,
        None => Ok(Value::Null),
    }
}

async fn list<T>(client: &Client, path: &str, params: ListParams, pick: fn(&Value) -> T) -> Result<Vec<T>, Failure> {
    let (mut picked, mut params) = (Vec::new(), params.limit(PAGE));
    loop {
        let request = Request::new(path).list(&params).map_err(other)?;
        let page: Value = timeout(TIMEOUT, client.request(request)).await.map_err(other)??;
        let items = page["items"].as_array().ok_or_else(|| Failure::Other("the answer is not a list".into()))?;
        picked.extend(items.iter().map(pick));
        match page["metadata"]["continue"].as_str() {
            None | Some("") => return Ok(picked),
            Some(token) => params = params.continue_token(token),
        }
    }
}

#[cfg(test)]
mod tests {
    use kube::client::Body;
    use tenon_lab::{Lab, Options};

    use super::*;

    async fn client_that_can_only_create_claims(lab: &Lab) -> anyhow::Result<Client> {
        let (version, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": "tenon"}));
        let rules = json!([{"apiGroups": ["karpenter.sh"], "resources": ["nodeclaims"], "verbs": ["create"]}]);
        let role = json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": rules});
        let binding = json!({
            "apiVersion": version,
            "kind": "ClusterRoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "tenon"},
            "subjects": [{"kind": "User", "name": "tenon"}],
        });
        lab.apply_all([role, binding]).await?;
        let admin = lab.client();
        let service = tower::service_fn(move |mut request: http::Request<Body>| {
            request.headers_mut().insert("impersonate-user", http::HeaderValue::from_static("tenon"));
            let admin = admin.clone();
            async move { admin.send(request).await }
        });
        Ok(Client::new(service, "default"))
    }

    #[tokio::test]
    async fn the_state_of_the_definition_is_known_without_permission_to_read_it() -> anyhow::Result<()> {
        let lab = Lab::start(Options::api_server_only()).await?;
        let client = client_that_can_only_create_claims(&lab).await?;
        let answers = async |wanted: bool| {
            let reply = answer(&client, Read::Crd).await;
            anyhow::Ok(matches!(reply, Reply::Crd(Ok(state)) if (state == CrdState::Deleting) == wanted))
        };
        lab.wait_until("an absent CRD to count as deleted", async || answers(true).await).await?;
        lab.apply_all(tenon_api::core_crds()).await?;
        assert!(answers(false).await?);
        assert!(lab.list("karpenter.sh/v1", "NodeClaim").await?.is_empty());

        let metadata = json!({"name": "stays", "finalizers": ["karpenter.sh/termination"]});
        let class = json!({"group": "test.io", "kind": "Class", "name": "class"});
        let spec = json!({"nodeClassRef": class, "requirements": []});
        lab.apply(&json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata, "spec": spec}))
            .await?;
        let definitions = lab.api("apiextensions.k8s.io/v1", "CustomResourceDefinition").await?;
        definitions.delete("nodeclaims.karpenter.sh", &Default::default()).await?;
        let is_going = |claim: &Value| claim["metadata"]["deletionTimestamp"].is_string();
        let has_begun = async || Ok(lab.list("karpenter.sh/v1", "NodeClaim").await?.iter().any(is_going));
        lab.wait_until("the claim to be deleted", has_begun).await?;
        assert!(answers(true).await?);
        Ok(())
    }
}
