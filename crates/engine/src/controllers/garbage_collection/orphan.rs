//! Drains a Node that has no claim, as termination does for one that has.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tenon_api::keys;
use tenon_inventory::NodeRecord;

use crate::{
    actions::drain,
    context::Context,
    event::EventReason,
    key::RequestKey,
    message::{PodIdentity, Read, Request},
    objects::{
        ApiObject,
        node::{disrupted_taint, has_pods_in_cache, has_taint},
    },
    runtime::Wait,
};

/// Between two listings; Karpenter's pace.
pub const INTERVAL: SignedDuration = SignedDuration::from_mins(2);
/// A kubelet that restarts, or loses the API server for a moment, still has its pods running.
const DEAD_AFTER: SignedDuration = SignedDuration::from_mins(5);

/// Crashes leak instances one or two at a time. More than three, and more than one in five, are no leak.
pub fn is_too_many(unclaimed: usize, all: usize) -> bool {
    unclaimed > 3 && unclaimed * 5 > all
}

/// Pods may be running on it.
pub fn is_alive(node: &NodeRecord, now: Timestamp) -> bool {
    let changed = node.condition("Ready").and_then(|ready| ready.last_transition_time);
    node.is_ready() || node.is_unreadable() || changed.is_some_and(|time| now.duration_since(time) < DEAD_AFTER)
}

pub enum Drain {
    Tainting,
    Evicting {
        since: Timestamp,
    },
    /// A consistent read found these pods on the node. If the cache lacks one, evicting goes on.
    Confirming(Vec<PodIdentity>),
}

impl Drain {
    /// Waits until the instance may go.
    pub fn advance_and_wait(&mut self, cx: &mut Context, node: &NodeRecord) -> Wait {
        if !check_losses(cx, node) {
            return Wait::Pending;
        }
        cx.event(node, EventReason::NodeClaimMissing, || "It has no NodeClaim, so it is drained and terminated".into());
        // Changes to a Node or its pods do not enqueue garbage collection.
        cx.requeue_after(drain::POLL);
        if taint_and_wait(cx, node).is_pending() {
            *self = Self::Tainting;
            return Wait::Pending;
        }
        let is_empty = drain::evict_and_wait(cx, node, None).is_over()
            && cx.inventory.volumes_to_detach(node.name(), cx.now).next().is_none();
        match self {
            Self::Evicting { since } => {
                if is_empty && cx.wait_until(*since + drain::SHORTEST).is_over() {
                    let key = RequestKey::PodsOfOrphan(node.spec.provider_id.clone());
                    cx.send(key, Request::Read(Read::PodsOn(node.name().clone())));
                }
            }
            Self::Confirming(pods)
                if is_empty && has_pods_in_cache(cx.inventory, node, pods.iter().map(|it| &it.uid)) =>
            {
                return Wait::Over;
            }
            Self::Tainting | Self::Confirming(_) => *self = Self::Evicting { since: cx.now },
        }
        Wait::Pending
    }
}

/// Returns whether a drain would save all that the node has. If not, tells users.
pub fn check_losses(cx: &mut Context, node: &NodeRecord) -> bool {
    let Some(why) = cx.inventory.why_kept(node) else { return true };
    cx.event(node, EventReason::NodeClaimMissing, || format!("It has no NodeClaim, and is left running because {why}"));
    false
}

/// Waits until the node repels pods. It stays in load balancers, since its claim may yet be restored.
pub fn taint_and_wait(cx: &mut Context, node: &NodeRecord) -> Wait {
    if has_taint(node, keys::DISRUPTED_TAINT) || has_taint(node, keys::UNREGISTERED_TAINT) {
        return Wait::Over;
    }
    let mut taints = node.spec.taints.clone();
    taints.push(disrupted_taint());
    cx.patch(node.object_ref(), json!({"spec": {"taints": taints}}));
    Wait::Pending
}
