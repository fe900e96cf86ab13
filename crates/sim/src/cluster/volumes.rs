//! One claim for a local volume, its provisioner, and an operator who gives up on a volume whose node is gone.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tenon_api::keys;
use tenon_inventory::Kind;

use crate::{
    clock::{Timer, seconds},
    server::{Record, Server, text},
};

/// Names the claim, its class and its volume.
pub const LOCAL: &str = "local";
const OPERATORS_DELAY: SignedDuration = seconds(90);

pub fn create_claim(server: &mut Server, now: Timestamp) {
    let class = json!({"provisioner": "example.com/local", "volumeBindingMode": "WaitForFirstConsumer"});
    server.create(Kind::StorageClass, LOCAL, &class, now);
    let spec = json!({"storageClassName": LOCAL, "accessModes": ["ReadWriteOnce"]});
    server.create(Kind::PersistentVolumeClaim, LOCAL, &json!({"spec": spec}), now);
}

pub fn delete_claim(server: &mut Server, now: Timestamp) {
    for object in [Kind::PersistentVolumeClaim, Kind::PersistentVolume].map(|kind| server.list(kind)).concat() {
        server.delete(&object, None, now);
    }
}

pub fn is_mounted_by(pod: &Record) -> bool {
    !pod.spec("volumes").is_null()
}

/// The node that has the volume's data.
pub fn node_of(volume: &Record) -> &str {
    text(&volume.spec("nodeAffinity")["required"]["nodeSelectorTerms"][0]["matchExpressions"][0]["values"][0])
}

/// Makes the volume on the node that its pod is about to be bound to, unless it exists.
pub fn provision(server: &mut Server, node: &str, now: Timestamp) {
    let term = json!({"matchExpressions": [{"key": keys::HOSTNAME, "operator": "In", "values": [node]}]});
    let spec = json!({
        "local": {"path": "/data"},
        "claimRef": {"namespace": "default", "name": LOCAL},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    });
    server.create(Kind::PersistentVolume, LOCAL, &json!({"spec": spec}), now);
    server.edit(Kind::PersistentVolume, LOCAL, &json!({"status": {"phase": "Bound"}}));
    let metadata = json!({"annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
    let bound = json!({"metadata": metadata, "spec": {"volumeName": LOCAL}, "status": {"phase": "Bound"}});
    server.edit(Kind::PersistentVolumeClaim, LOCAL, &bound);
}

pub fn replace_lost(server: &mut Server, timer: &mut Timer) {
    let Some(volume) = server.get(Kind::PersistentVolume, LOCAL) else { return };
    let waiting = server.all(Kind::Pod).find(|pod| is_mounted_by(pod) && pod.node().is_empty()).cloned();
    if let Some(pod) = waiting
        && server.get(Kind::Node, node_of(volume)).is_none()
        && timer.has_come(pod.created() + OPERATORS_DELAY)
    {
        server.delete(&pod, None, timer.now);
        delete_claim(server, timer.now);
        create_claim(server, timer.now);
    }
}
