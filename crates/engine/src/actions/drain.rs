//! Moves the pods off a node.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tenon_api::{Condition, NodeClaim, keys};
use tenon_inventory::{NodeRecord, PodRecord, Workload};
use tenon_model::ObjectName;

use crate::{
    context::Context,
    event::EventReason,
    message::Write,
    objects::{
        ApiObject,
        claim::{claim_of, has_reached},
        name_of,
    },
    runtime::Wait,
};

/// Time alone can end a pod's protection, or show that it is stuck.
pub const POLL: SignedDuration = SignedDuration::from_secs(2);
/// A pod that was bound just before the taint must get the time to appear in the watch.
pub const SHORTEST: SignedDuration = SignedDuration::from_secs(5);

/// Workloads leave before the daemons that serve them, and critical pods after all the others.
fn eviction_group(pod: &PodRecord) -> (bool, bool) {
    (pod.is_critical(), pod.is_owned_by("DaemonSet"))
}

/// Evicts the pods whose turn it is, and waits until none is left.
pub fn evict_and_wait(cx: &mut Context, node: &NodeRecord, deadline: Option<Timestamp>) -> Wait {
    let now = cx.now;
    let pods = cx.inventory.pods_on(node.name());
    let pods: Vec<_> = pods.filter(|pod| !pod.is_finished() && pod.is_drainable(now)).collect();
    let Some(current) = pods.iter().map(|pod| eviction_group(pod)).min() else { return Wait::Over };
    let claim = claim_of(cx.inventory, node.name());
    // A stale cache may lack a pod's do-not-disrupt. An interrupted node has no time to wait for it.
    let is_interrupted = claim.is_some_and(|it| cx.shared.interrupted.has(name_of(it)));
    let may_evict = cx.are_pods_synced || is_interrupted;
    // A move leaves pods to the drain only if that has a deadline. Until then, the move's promise still holds.
    let is_moved = claim.is_some_and(|it| has_reached(it, Condition::DISRUPTION_REASON));
    let keeps_replicas = is_moved && deadline.is_some() && !is_interrupted;
    if !may_evict {
        cx.event(node, EventReason::FailedDraining, || {
            "Evictions wait until the watch of pods has caught up".to_owned()
        });
    }
    for pod in pods {
        if let Some(deadline) = deadline
            && wait_to_force(cx, pod, deadline).is_over()
        {
            force(cx, pod, deadline);
        } else if may_evict && eviction_group(pod) == current {
            explain_protection(cx, pod);
            if pod.is_evictable(now) {
                if !(keeps_replicas && is_last_ready(cx, pod)) {
                    cx.evict(pod);
                }
            } else if pod.is_protected(now) {
                let message = || format!("Pod {} has karpenter.sh/do-not-disrupt", pod.name);
                cx.event(node, EventReason::FailedDraining, message);
            }
        }
    }
    cx.requeue_after(POLL);
    Wait::Pending
}

/// Unlike a move, a drain counts on replicas on the same node: nothing keeps it from evicting them one by one.
fn is_last_ready(cx: &Context, pod: &PodRecord) -> bool {
    let inventory = cx.inventory;
    let Some(workload) = pod.workload().filter(Workload::needs_ready_replica) else { return false };
    let may_be_leaving = |pod: &PodRecord| cx.is_in_flight(pod) || cx.shared.evictions.has(&pod.uid, cx.now);
    // One that is terminating shows that there are several, before its successor exists.
    let others = || inventory.pods_of(&workload).filter(|other| other.name != pod.name && !other.is_finished());
    pod.is_active_and_ready()
        && inventory.gang_of(pod).is_none()
        && others().next().is_some()
        && !others().any(|other| other.is_active_and_ready() && !may_be_leaving(other))
}

fn grace_seconds(deadline: Timestamp, now: Timestamp) -> i64 {
    deadline.duration_since(now).as_secs().max(1)
}

/// Waits until the pod's grace period would outlast the deadline.
fn wait_to_force(cx: &mut Context, pod: &PodRecord, deadline: Timestamp) -> Wait {
    match pod.deletion_timestamp() {
        // Times on a pod are whole seconds, which leaves up to a second that cannot be taken off.
        Some(ends) => Wait::over_if(ends.duration_since(cx.now).as_secs() > grace_seconds(deadline, cx.now) + 1),
        None => cx.wait_until(deadline.checked_sub(pod.grace_period()).unwrap_or(Timestamp::MIN)),
    }
}

fn force(cx: &mut Context, pod: &PodRecord, deadline: Timestamp) {
    let grace_seconds = Some(grace_seconds(deadline, cx.now));
    cx.write(pod.object_ref(), Write::Delete { uid: pod.uid.clone(), grace_seconds, version: None }, None);
    cx.shared.evictions.record(pod.uid.clone(), cx.now);
    cx.event(pod, EventReason::Disrupted, || format!("Deleted, because its node must be empty by {deadline}"));
}

/// An eviction was granted. A move reports its own, which it makes before it deletes the node.
pub fn report_eviction(cx: &mut Context, pod: &ObjectName) {
    let Some(pod) = cx.inventory.pod(pod) else { return };
    let node = pod.node.as_ref().and_then(|node| cx.inventory.node(node));
    if node.is_some_and(|node| node.metadata.deletion_timestamp.is_some()) {
        cx.event(pod, EventReason::Evicted, || "Evicted, because its node is being deleted".to_owned());
    }
}

pub fn report_refused_eviction(cx: &mut Context, pod: &ObjectName, answer: &str) {
    if let Some(node) = cx.inventory.pod(pod).and_then(|pod| cx.inventory.node(pod.node.as_ref()?)) {
        cx.event(node, EventReason::FailedDraining, || format!("Cannot evict Pod {pod}: {answer}"));
    }
}

/// Tells users how the pod's `do-not-disrupt` is understood.
pub fn explain_protection(cx: &mut Context, pod: &PodRecord) {
    if let Some(value) = pod.ignored_protection() {
        let message = || format!("karpenter.sh/do-not-disrupt is {value:?}; write \"true\" or a duration such as 30m");
        cx.event(pod, EventReason::InvalidDoNotDisruptAnnotation, message);
    }
    if pod.is_active()
        && let Some(end) = pod.protection_end()
    {
        if end > cx.now {
            cx.event(pod, EventReason::DoNotDisruptUntil, || format!("Protected until {end}"));
        } else {
            cx.event(pod, EventReason::DoNotDisruptGracePeriodElapsed, || format!("Its protection ended at {end}"));
        }
    }
}

/// When the drain must be over. It is on the claim, where anyone may bring it forward.
pub fn write_deadline(cx: &mut Context, claim: &NodeClaim, deadline: Timestamp) {
    let annotations = json!({keys::TERMINATION_TIMESTAMP: format!("{deadline:.0}")});
    cx.patch(claim.object_ref(), json!({"metadata": {"annotations": annotations}}));
}

pub fn is_past_deadline(claim: &NodeClaim, now: Timestamp) -> bool {
    let written = claim.annotations().get(keys::TERMINATION_TIMESTAMP);
    written.and_then(|text| text.parse().ok()).is_some_and(|time: Timestamp| time <= now)
}
