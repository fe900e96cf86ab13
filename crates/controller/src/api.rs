//! Sends the engine's writes and events to the API server.

use std::time::Duration;

use http::{Method, Request, header::CONTENT_TYPE};
use jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};
use tenon_engine::{ApiError, Event, ObjectRef, Reply, Write};
use tenon_inventory::{Kind, Resource};
use tenon_model::ObjectName;
use tokio::time::timeout;

use crate::wire;

/// The API server itself gives up on a write after 34 s.
const WRITE_TIMEOUT: Duration = Duration::from_secs(40);
pub const JSON: &str = "application/json";
pub const MERGE_PATCH: &str = "application/merge-patch+json";
/// Dashboards and alerts select events by this source.
const EVENT_SOURCE: &str = "karpenter";

pub fn collection_path(resource: &Resource, namespace: &str) -> String {
    let root = if resource.group.is_empty() { "api" } else { "apis" };
    match namespace {
        "" => format!("/{root}/{}/{}", resource.api_version(), resource.plural),
        _ => format!("/{root}/{}/namespaces/{namespace}/{}", resource.api_version(), resource.plural),
    }
}

#[derive(Clone)]
pub struct Api {
    pub client: Client,
    pub node_class: Resource,
}

impl Api {
    pub fn resource(&self, kind: Kind) -> Resource {
        kind.resource().unwrap_or(self.node_class)
    }

    pub async fn write(&self, target: &ObjectRef, write: Write) -> Reply {
        let returns_object = !matches!(write, Write::Delete { .. } | Write::Evict { .. });
        let request = request(&self.resource(target.kind), &target.name, write);
        let answer = send(&self.client, request).await;
        Reply::Write(answer.map(|text| if returns_object { target.kind.parse_json(&text).ok() } else { None }))
    }

    pub async fn patch_deployment(&self, ObjectName { namespace, name }: ObjectName, patch: Value) -> Reply {
        let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}");
        Reply::PatchDeployment(send(&self.client, build(Method::PATCH, path, MERGE_PATCH, patch)).await.map(drop))
    }

    pub async fn publish(&self, event: Event, now: Timestamp) {
        let (resource, name) = (self.resource(event.about.kind), &event.about.name);
        let namespace = if name.namespace.is_empty() { "default" } else { &name.namespace };
        let time = format!("{now:.0}");
        let body = json!({
            "metadata": {"generateName": format!("{}-", name.name)},
            "involvedObject": {
                "apiVersion": resource.api_version(),
                "kind": resource.kind,
                "namespace": name.namespace,
                "name": name.name,
                "uid": event.uid,
            },
            "type": if event.reason.is_warning() { "Warning" } else { "Normal" },
            "reason": event.reason.as_str(),
            "message": event.message,
            "source": {"component": EVENT_SOURCE},
            "reportingComponent": EVENT_SOURCE,
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        });
        let request = build(Method::POST, format!("/api/v1/namespaces/{namespace}/events"), JSON, body);
        if let Err(error) = send(&self.client, request).await {
            tracing::warn!(about = %event.about, reason = event.reason.as_str(), %error, "cannot record an event");
        }
    }
}

pub fn request(resource: &Resource, object: &ObjectName, write: Write) -> http::Result<Request<Vec<u8>>> {
    let (namespace, name) = (&object.namespace, &object.name);
    let collection = collection_path(resource, namespace);
    match write {
        Write::Create(object) => build(Method::POST, collection, JSON, object),
        Write::Patch(patch) => build(Method::PATCH, format!("{collection}/{name}"), MERGE_PATCH, patch),
        Write::PatchStatus(patch) => build(Method::PATCH, format!("{collection}/{name}/status"), MERGE_PATCH, patch),
        Write::Delete { uid, grace_seconds, version } => {
            let preconditions = json!({"uid": uid, "resourceVersion": version.map(|version| version.to_string())});
            let options = json!({"preconditions": preconditions, "gracePeriodSeconds": grace_seconds});
            build(Method::DELETE, format!("{collection}/{name}"), JSON, options)
        }
        Write::Evict { uid } => {
            let eviction = json!({
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"namespace": namespace, "name": name},
                "deleteOptions": {"preconditions": {"uid": uid}},
            });
            build(Method::POST, format!("{collection}/{name}/eviction"), JSON, eviction)
        }
    }
}

pub async fn send(client: &Client, request: http::Result<Request<Vec<u8>>>) -> Result<String, ApiError> {
    let unanswered = |message| ApiError { status: None, message };
    let request = request.map_err(|error| unanswered(error.to_string()))?;
    match timeout(WRITE_TIMEOUT, client.request_text(request)).await {
        Ok(Ok(text)) => Ok(text),
        Ok(Err(kube::Error::Api(status))) => Err(ApiError { status: Some(status.code), message: status.message }),
        Ok(Err(error)) => Err(unanswered(wire::describe(&error))),
        Err(_) => Err(unanswered("the API server did not answer in time".to_owned())),
    }
}

pub fn build(method: Method, path: String, content_type: &str, body: Value) -> http::Result<Request<Vec<u8>>> {
    let body = serde_json::to_vec(&body).expect("a JSON value always serializes");
    let uri = format!("{path}?fieldManager=tenon");
    Request::builder().method(method).uri(uri).header(CONTENT_TYPE, content_type).body(body)
}
