//! What a Deployment's rollout would do to its pod.

use serde_json::{Value, json};
use tenon_inventory::PodRecord;
use tenon_model::ObjectName;

use crate::message::Request;

/// On the pod template: the UID of the pod to replace. Writing it twice starts one rollout.
const REPLACES: &str = "internal.tenon.sh/replaces";

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    /// It is no lone replica, or is down already.
    Evict,
    Restart,
    /// The restart has been made, perhaps by an earlier process.
    AwaitOwnRollout,
    AwaitOtherRollout,
    Refuse(String),
}

/// `deployment` is null if the pod has none.
pub fn judge(deployment: &Value, pod: &PodRecord) -> Action {
    let (metadata, spec, status) = (&deployment["metadata"], &deployment["spec"], &deployment["status"]);
    let count = |field: &str| status[field].as_u64().unwrap_or(0);
    let refuse = |what| Action::Refuse(format!("Deployment {} {what}", metadata["name"].as_str().unwrap_or_default()));
    let rolling = &spec["strategy"]["rollingUpdate"];
    if spec["replicas"] != 1 || (pod.ready != Some(true) && count("readyReplicas") == 0) {
        Action::Evict
    } else if spec["paused"] == true {
        refuse("is paused")
    } else if spec["strategy"]["type"] != "RollingUpdate" {
        refuse("does not have spec.strategy.type RollingUpdate")
    } else if of_one(&rolling["maxSurge"], u64::div_ceil).is_none_or(|pods| pods == 0) {
        refuse("has a maxSurge of 0")
    } else if of_one(&rolling["maxUnavailable"], |percent, whole| percent / whole) != Some(0) {
        refuse("has a maxUnavailable above 0")
    } else if spec["template"]["metadata"]["annotations"][REPLACES] == pod.uid.as_str() {
        Action::AwaitOwnRollout
    } else if status["observedGeneration"] == metadata["generation"]
        && ["replicas", "updatedReplicas", "availableReplicas"].into_iter().all(|field| count(field) == 1)
    {
        Action::Restart
    } else {
        Action::AwaitOtherRollout
    }
}

/// A number of pods, or a percentage of one replica.
fn of_one(amount: &Value, divide: fn(u64, u64) -> u64) -> Option<u64> {
    amount.as_u64().or_else(|| Some(divide(amount.as_str()?.strip_suffix('%')?.parse().ok()?, 100)))
}

pub fn restart(deployment: &Value, pod: &PodRecord) -> Request {
    let metadata = &deployment["metadata"];
    let name = ObjectName::new(pod.name.namespace.clone(), metadata["name"].as_str().unwrap_or_default());
    let template = json!({"metadata": {"annotations": {REPLACES: pod.uid}}});
    let patch = json!({"metadata": {"resourceVersion": metadata["resourceVersion"]}, "spec": {"template": template}});
    Request::PatchDeployment(name, patch)
}
