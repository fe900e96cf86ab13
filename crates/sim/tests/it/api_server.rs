//! The simulated API server answers as kube-apiserver does.

use std::collections::{BTreeMap, BTreeSet};

use http::{Method, Request};
use jiff::Timestamp;
use kube::Client;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tenon_engine::{ObjectRef, Write};
use tenon_inventory::Kind;
use tenon_lab::{Lab, Options};
use tenon_sim::Server;

use crate::requests::{WRONG_UID, address, generate};

const REQUESTS: usize = 600;

fn collection(target: &ObjectRef) -> String {
    let resource = target.kind.resource().unwrap();
    let root = if resource.group.is_empty() { "api" } else { "apis" };
    let namespace = if target.kind.is_namespaced() { "namespaces/default/" } else { "" };
    format!("/{root}/{}/{namespace}{}", resource.api_version(), resource.plural)
}

async fn send(client: &Client, method: Method, path: String, body: &Value) -> Result<Value, u16> {
    let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
    let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
    let request = Request::builder().method(method).uri(path).header("content-type", content_type).body(body);
    client.request(request.unwrap()).await.map_err(|error| match error {
        kube::Error::Api(status) => status.code,
        other => panic!("{other}"),
    })
}

async fn write(client: &Client, target: &ObjectRef, write: &Write) -> Result<Value, u16> {
    let path = format!("{}/{}", collection(target), target.name.name);
    match write {
        Write::Create(object) => send(client, Method::POST, collection(target), object).await,
        Write::Patch(patch) => send(client, Method::PATCH, path, patch).await,
        Write::PatchStatus(patch) => send(client, Method::PATCH, path + "/status", patch).await,
        Write::Delete { uid, grace_seconds, .. } => {
            let options = json!({"preconditions": {"uid": uid}, "gracePeriodSeconds": grace_seconds});
            send(client, Method::DELETE, path, &options).await
        }
        Write::Evict { uid } => {
            let eviction = json!({
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": target.name.name},
                "deleteOptions": {"preconditions": {"uid": uid}},
            });
            send(client, Method::POST, path + "/eviction", &eviction).await
        }
    }
}

async fn read(client: &Client, target: &ObjectRef) -> Value {
    let path = format!("{}/{}", collection(target), target.name.name);
    match send(client, Method::GET, path, &Value::Null).await {
        Err(404) => Value::Null,
        answer => answer.unwrap(),
    }
}

/// The fields that the requests touch, without the real server's defaults.
fn outline(kind: Kind, object: &Value) -> Value {
    let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
    let ready = status["conditions"].as_array().and_then(|all| all.iter().find(|one| one["type"] == "Ready"));
    let budget =
        ["currentHealthy", "desiredHealthy", "disruptionsAllowed"].map(|name| status[name].as_i64().unwrap_or(0));
    json!({
        "name": metadata["name"],
        "labels": metadata["labels"],
        "note": metadata["annotations"]["example.com/note"],
        "finalizers": metadata["finalizers"],
        "deleting": metadata["deletionTimestamp"].is_string(),
        "grace": metadata["deletionGracePeriodSeconds"],
        "generation": metadata.get("generation").filter(|_| kind != Kind::Pod),
        "spec": [spec["taints"], spec["unschedulable"], spec["nodeName"], spec["expireAfter"], spec["minAvailable"]],
        "status": [status["phase"], status["providerID"], ready.map(|ready| &ready["status"]), budget],
    })
}

fn verb(write: &Write) -> &'static str {
    match write {
        Write::Create(_) => "create",
        Write::Patch(_) => "patch",
        Write::PatchStatus(_) => "status",
        Write::Delete { .. } => "delete",
        Write::Evict { .. } => "evict",
    }
}

#[tokio::test]
async fn the_simulated_api_server_agrees_with_the_real_one() {
    let lab = Lab::start(Options::api_server_only()).await.unwrap();
    lab.apply_all(tenon_api::core_crds()).await.unwrap();
    let (client, mut server, mut random) = (lab.client(), Server::default(), ChaCha8Rng::seed_from_u64(0));
    let (mut real_objects, mut seen) = (BTreeMap::new(), BTreeSet::new());
    let stored = |server: &Server, target: &ObjectRef| {
        server.get(target.kind, &target.name.name).map_or(Value::Null, |record| record.json.clone())
    };
    for number in 0..REQUESTS {
        let (target, request) = generate(&mut random);
        // kube-apiserver retries such an eviction for ten seconds before it answers.
        if matches!(&request, Write::Evict { uid } if uid == WRONG_UID) && seen.contains(&("evict", 409)) {
            continue;
        }
        let before = [real_objects.get(&target).cloned().unwrap_or_default(), stored(&server, &target)];
        let context = format!("request {number} to {target}: {request:?}\nbefore: {}", before[0]);
        let real = write(&client, &target, &address(&request, &before[0])).await;
        let simulated = server.write(&target, &address(&request, &before[1]), Timestamp::UNIX_EPOCH);
        assert_eq!(simulated.as_ref().err(), real.as_ref().err(), "{context}");
        seen.insert((verb(&request), *real.as_ref().err().unwrap_or(&200)));
        if let (Ok(Some(simulated)), Ok(real)) = (simulated, real) {
            assert_eq!(outline(target.kind, &simulated.json), outline(target.kind, &real), "the reply to {context}");
            let is_new =
                |reply: &Value, old: &Value| reply["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"];
            assert!(is_new(&real, &before[0]) || !is_new(&simulated.json, &before[1]), "a new version: {context}");
        }
        let budget =
            matches!(request, Write::Evict { .. }).then(|| tenon_sim::target(Kind::PodDisruptionBudget, "only"));
        for target in budget.into_iter().chain([target]) {
            let real = read(&client, &target).await;
            assert_eq!(outline(target.kind, &stored(&server, &target)), outline(target.kind, &real), "{context}");
            real_objects.insert(target, real);
        }
    }
    let expected = [
        ("create", &[200, 409][..]),
        ("patch", &[200, 404, 409, 422]),
        ("status", &[200, 404, 409]),
        ("delete", &[200, 404, 409]),
        ("evict", &[200, 404, 409, 429]),
    ];
    for (verb, status) in expected.iter().flat_map(|(verb, codes)| codes.iter().map(move |code| (*verb, *code))) {
        assert!(seen.contains(&(verb, status)), "no {verb} was answered with {status}");
    }
}
