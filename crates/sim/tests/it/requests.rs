//! Generates writes of the sorts that the engine sends, right and wrong.

use rand::{RngExt, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tenon_engine::{ObjectRef, Write};
use tenon_inventory::Kind;
use tenon_sim::target;

/// Stand for what each server has stored.
const VERSION: &str = "CURRENT-VERSION";
const UID: &str = "CURRENT-UID";
pub const WRONG_UID: &str = "another";

fn any(random: &mut ChaCha8Rng, choices: &Value) -> Value {
    choices.as_array().unwrap().choose(random).unwrap().clone()
}

pub fn generate(random: &mut ChaCha8Rng) -> (ObjectRef, Write) {
    let kind = *[Kind::Node, Kind::NodeClaim, Kind::Pod, Kind::Pod, Kind::PodDisruptionBudget].choose(random).unwrap();
    let uid = if random.random_bool(0.8) { UID } else { WRONG_UID }.into();
    // Far longer than the test, so that its pace does not matter.
    let grace_seconds = *[None, Some(0), Some(3000), Some(9000)].choose(random).unwrap();
    let write = match (random.random_range(0..12), kind) {
        (0..3, _) => Write::Create(object(random, kind)),
        (3..5, _) => Write::Patch(patch(random, kind, false)),
        (5..8, _) | (_, Kind::PodDisruptionBudget) => Write::PatchStatus(patch(random, kind, true)),
        (8..11, Kind::Pod) => Write::Evict { uid },
        (8..10, _) => Write::Patch(patch(random, kind, false)),
        _ => Write::Delete { uid, grace_seconds, version: None },
    };
    (target(kind, "only"), write)
}

fn object(random: &mut ChaCha8Rng, kind: Kind) -> Value {
    let class = json!({"group": "example.com", "kind": "Class", "name": "class"});
    let spec = match kind {
        Kind::Node => json!({"taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]}),
        Kind::NodeClaim => json!({"nodeClassRef": class, "requirements": [], "expireAfter": "Never"}),
        Kind::Pod => json!({
            "nodeName": any(random, &json!(["node", "node", null])),
            "containers": [{"name": "main", "image": "pause"}],
            "terminationGracePeriodSeconds": 6000,
        }),
        _ => json!({"selector": {"matchLabels": {"app": "web"}}, "minAvailable": 1}),
    };
    let finalizers = any(random, &json!([["example.com/one"], null]));
    json!({
        "apiVersion": kind.resource().unwrap().api_version(),
        "kind": kind.as_str(),
        "metadata": {"name": "only", "labels": {"app": "web"}, "finalizers": finalizers},
        "spec": spec,
        "status": status(random, kind),
    })
}

fn status(random: &mut ChaCha8Rng, kind: Kind) -> Value {
    let conditions = json!([{"type": "Ready", "status": any(random, &json!(["True", "True", "False"]))}]);
    match kind {
        Kind::Node => json!({"conditions": conditions}),
        Kind::NodeClaim => json!({"providerID": any(random, &json!(["one", "two", null]))}),
        Kind::Pod => json!({"phase": "Running", "conditions": conditions}),
        _ => json!({
            "observedGeneration": random.random_range(1..3),
            "currentHealthy": random.random_range(0..3),
            "desiredHealthy": random.random_range(0..2),
            "disruptionsAllowed": random.random_range(0..2),
        }),
    }
}

fn patch(random: &mut ChaCha8Rng, kind: Kind, is_status: bool) -> Value {
    let note = any(random, &json!(["one", "two", null]));
    let mut patch = json!({"metadata": {"annotations": {"example.com/note": note}}, "status": status(random, kind)});
    if random.random_bool(0.8) {
        patch["metadata"]["resourceVersion"] = any(random, &json!([VERSION, VERSION, VERSION, "999999"]));
    }
    if !is_status && random.random_bool(0.6) {
        patch["metadata"]["finalizers"] = any(random, &json!([[], [], ["example.com/one"], ["example.com/two"]]));
    }
    let taint = json!({"key": "example.com/busy", "effect": "NoSchedule"});
    let spec = match kind {
        Kind::Node => json!({
            "taints": any(random, &json!([[], [taint], [taint], [taint, taint]])),
            "unschedulable": any(random, &json!([true, null])),
        }),
        Kind::NodeClaim if random.random_bool(0.2) => json!({"expireAfter": "1h"}),
        Kind::PodDisruptionBudget if random.random_bool(0.1) => json!({"minAvailable": 2}),
        _ => json!({}),
    };
    patch["spec"] = spec;
    patch
}

/// Fills in the version and the UID of the object as one server has it.
pub fn address(write: &Write, stored: &Value) -> Write {
    let field = |name: &str| stored["metadata"][name].as_str().unwrap_or("1");
    let mut write = write.clone();
    match &mut write {
        Write::Patch(patch) | Write::PatchStatus(patch) if patch["metadata"]["resourceVersion"] == VERSION => {
            patch["metadata"]["resourceVersion"] = field("resourceVersion").into();
        }
        Write::Delete { uid, .. } | Write::Evict { uid } if uid == UID => *uid = field("uid").into(),
        _ => {}
    }
    write
}
