//! The engine's consistent reads. They take only the fields they need, so that no odd object can fail them.

use std::time::Duration;

use kube::{Client, api::ListParams, core::Request};
use serde_json::Value;
use tenon_engine::{ClaimIdentity, Read, Reply};
use tokio::time::timeout;

use crate::list::{Failure, other};

/// Small, because each page is read whole.
const PAGE: u32 = 100;
/// The API server gives up on a request after a minute.
const TIMEOUT: Duration = Duration::from_secs(70);

pub async fn answer(client: &Client, read: Read) -> Reply {
    let reply = match read {
        Read::ClaimDefinition => definition(client).await,
        Read::Claims => claims(client).await,
        Read::PodsOn(node) => pods_on(client, &node).await,
    };
    reply.unwrap_or_else(|failure| Reply::Failed { status: None, message: failure.to_string() })
}

/// A list, because Karpenter's role may list CRDs but not get one.
async fn definition(client: &Client) -> Result<Reply, Failure> {
    let definitions = Request::new("/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
    let params = ListParams::default().fields("metadata.name=nodeclaims.karpenter.sh");
    let request = definitions.list_metadata(&params).map_err(other)?;
    let list: Value = timeout(TIMEOUT, client.request(request)).await.map_err(other)??;
    let metadata = &list["items"][0]["metadata"];
    Ok(Reply::Definition { deleting: metadata.is_null() || metadata["deletionTimestamp"].is_string() })
}

/// A node holds a few hundred pods at most, so their metadata needs no pages.
async fn pods_on(client: &Client, node: &str) -> Result<Reply, Failure> {
    let params = ListParams::default().fields(&format!("spec.nodeName={node}"));
    let request = Request::new("/api/v1/pods").list_metadata(&params).map_err(other)?;
    let list: Value = timeout(TIMEOUT, client.request(request)).await.map_err(other)??;
    let pods = list["items"].as_array().into_iter().flatten();
    Ok(Reply::Pods(pods.filter_map(|pod| pod["metadata"]["uid"].as_str()).map(Into::into).collect()))
}

async fn claims(client: &Client) -> Result<Reply, Failure> {
    let (mut claims, mut params) = (Vec::new(), ListParams::default().limit(PAGE));
    loop {
        let request = Request::new("/apis/karpenter.sh/v1/nodeclaims").list(&params).map_err(other)?;
        let page: Value = timeout(TIMEOUT, client.request(request)).await.map_err(other)??;
        let items = page["items"].as_array().ok_or_else(|| Failure::Other("the answer is not a list".into()))?;
        claims.extend(items.iter().map(|claim| ClaimIdentity {
            uid: claim["metadata"]["uid"].as_str().unwrap_or_default().into(),
            provider_id: claim["status"]["providerID"].as_str().map(Into::into),
        }));
        match page["metadata"]["continue"].as_str() {
            None | Some("") => return Ok(Reply::Claims(claims)),
            Some(token) => params = params.continue_token(token),
        }
    }
}
