//! Moves the pods off a node.

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::{NodeRecord, PodRecord};
use tenon_model::ObjectName;

use crate::{
    Request, Write,
    step::{Step, Subject},
};

/// Time alone can end a pod's protection, or show that it is stuck.
pub const RECHECK: SignedDuration = SignedDuration::from_secs(2);

/// Workloads leave before the daemons that serve them, and critical pods after all the others.
fn wave(pod: &PodRecord) -> (bool, bool) {
    (pod.is_critical(), pod.is_owned_by("DaemonSet"))
}

/// Returns whether no pod is left to wait for.
pub fn step(step: &mut Step, node: &NodeRecord, deadline: Option<Timestamp>) -> bool {
    let now = step.now;
    let pods = step.inventory.pods_on(&node.metadata.name);
    let pods: Vec<_> = pods.filter(|pod| !pod.is_finished() && pod.is_drainable(now)).collect();
    let Some(current) = pods.iter().map(|pod| wave(pod)).min() else { return true };
    for pod in pods {
        if deadline.is_some_and(|deadline| enforce(step, pod, deadline)) || wave(pod) != current {
            continue;
        }
        explain_protection(step, pod);
        if pod.is_evictable(now) {
            step.send(pod.target(), Request::Api(Write::Evict { uid: pod.uid.clone() }), None);
        } else if pod.is_protected(now) {
            step.warn(node, "FailedDraining", || format!("Pod {} has karpenter.sh/do-not-disrupt", pod.name));
        }
    }
    step.has_come(now + RECHECK);
    false
}

pub fn explain_protection(step: &mut Step, pod: &PodRecord) {
    if let Some(value) = pod.ignored_protection() {
        let message = || format!("karpenter.sh/do-not-disrupt is {value:?}; write \"true\" or a duration such as 30m");
        step.warn(pod, "InvalidDoNotDisruptAnnotation", message);
    }
    match pod.protection_end().filter(|_| pod.is_active()) {
        Some(end) if end > step.now => step.inform(pod, "DoNotDisruptUntil", || format!("Protected until {end}")),
        Some(end) => step.inform(pod, "DoNotDisruptGracePeriodElapsed", || format!("Its protection ended at {end}")),
        None => {}
    }
}

/// An eviction was granted. A move tells of its own, which it makes before it deletes the node.
pub fn evicted(step: &mut Step, pod: &ObjectName) {
    let Some(pod) = step.inventory.pod(pod) else { return };
    let node = pod.node.as_ref().and_then(|node| step.inventory.node(node));
    if node.is_some_and(|node| node.metadata.deletion_timestamp.is_some()) {
        step.inform(pod, "Evicted", || "Evicted, because its node is being deleted".to_owned());
    }
}

/// Deletes a pod whose grace period would otherwise outlast the deadline. Returns whether its time has come.
fn enforce(step: &mut Step, pod: &PodRecord, deadline: Timestamp) -> bool {
    let grace_seconds = deadline.duration_since(step.now).as_secs().max(1);
    let due = match pod.deletion_timestamp() {
        // Times on a pod are whole seconds, which leaves up to a second that cannot be taken off.
        Some(ends) => ends.duration_since(step.now).as_secs() > grace_seconds + 1,
        None => step.has_come(deadline.checked_sub(pod.grace_period()).unwrap_or(Timestamp::MIN)),
    };
    if due {
        let write = Write::Delete { uid: pod.uid.clone(), grace_seconds: Some(grace_seconds), version: None };
        step.send(pod.target(), Request::Api(write), None);
        step.inform(pod, "Disrupted", || format!("Deleted, because its node must be empty by {deadline}"));
    }
    due
}
