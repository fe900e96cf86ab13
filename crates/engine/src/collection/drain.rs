//! Drains a Node that has no claim, as termination does for one that has.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tenon_api::{NodeTaint, keys};
use tenon_inventory::NodeRecord;
use tenon_model::{Effect, Text};

use crate::{
    ObjectRef, Read, Request, inquiry,
    lifecycle::{self, SHORTEST_DRAIN},
    step::{Step, Subject},
};

/// A kubelet that restarts, or loses the API server for a moment, still has its pods running.
const DEAD_AFTER: SignedDuration = SignedDuration::from_mins(5);
const TOPIC: &str = "pods-of-instance";

#[derive(Default)]
pub enum Drain {
    #[default]
    Tainting,
    Evicting {
        since: Timestamp,
    },
    /// A consistent read found these pods on the node.
    Read(Vec<Text>),
}

/// Pods may be running on it.
pub fn is_alive(node: &NodeRecord, now: Timestamp) -> bool {
    let changed = node.condition("Ready").and_then(|ready| ready.last_transition_time);
    node.is_ready() || node.is_unreadable() || changed.is_some_and(|time| now.duration_since(time) < DEAD_AFTER)
}

/// The instance that a read of pods is about.
pub fn instance_of(target: &ObjectRef) -> Option<&Text> {
    (target.name.namespace == TOPIC).then_some(&target.name.name)
}

impl Drain {
    /// Returns whether the instance may go.
    pub fn step(&mut self, step: &mut Step, node: &NodeRecord) -> bool {
        if is_kept(step, node) {
            return false;
        }
        step.warn(node, "NodeClaimMissing", || "It has no NodeClaim, so it is drained and terminated".to_owned());
        // Changes to a Node or its pods do not wake the collection.
        step.has_come(step.now + lifecycle::DRAIN_RECHECK);
        if !taint(step, node) {
            *self = Self::Tainting;
            return false;
        }
        let is_empty = lifecycle::drain(step, node, None)
            && step.inventory.volumes_to_detach(node.name(), step.now).next().is_none();
        match self {
            Self::Tainting => *self = Self::Evicting { since: step.now },
            Self::Evicting { since } => {
                if is_empty && step.has_come(*since + SHORTEST_DRAIN) {
                    let target = inquiry::target(TOPIC, &node.spec.provider_id);
                    step.send(target, Request::Read(Read::PodsOn(node.name().clone())), None);
                }
            }
            Self::Read(pods) => {
                let seen: Vec<_> = step.inventory.pods_on(node.name()).map(|pod| &pod.uid).collect();
                if is_empty && pods.iter().all(|pod| seen.contains(&pod)) {
                    return true;
                }
                *self = Self::Evicting { since: step.now };
            }
        }
        false
    }
}

/// Whether the node has something that no drain would save. If so, tells users.
pub fn is_kept(step: &mut Step, node: &NodeRecord) -> bool {
    let Some(why) = step.inventory.why_kept(node) else { return false };
    step.warn(node, "NodeClaimMissing", || format!("It has no NodeClaim, and is left running because {why}"));
    true
}

/// Returns whether the node already repels pods. It stays in load balancers, since its claim may yet be restored.
pub fn taint(step: &mut Step, node: &NodeRecord) -> bool {
    if node.spec.taints.iter().any(|taint| [keys::DISRUPTED_TAINT, keys::UNREGISTERED_TAINT].contains(&&*taint.key)) {
        return true;
    }
    let mut taints = node.spec.taints.clone();
    taints.push(NodeTaint {
        key: keys::DISRUPTED_TAINT.into(),
        value: None,
        effect: Effect::NoSchedule,
        time_added: None,
    });
    step.patch(node.target(), json!({"spec": {"taints": taints}}), None);
    false
}
