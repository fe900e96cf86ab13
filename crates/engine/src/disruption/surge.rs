//! Moves a Deployment's only replica by restarting its rollout, which starts the new pod before it stops the old.
//!
//! The pod's node is tainted by then, so the new pod lands elsewhere.

pub mod mailbox;
mod rollout;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tenon_inventory::{Inventory, PodRecord, SURGE, SURGE_FAILED};
use tenon_model::{ObjectName, Text};

use self::rollout::Verdict;
use super::last_ready::{Removal, is_last_ready};
use crate::{
    Read, Reply, Request, Write,
    step::{Step, Subject},
};

const TIMEOUT: SignedDuration = SignedDuration::from_mins(5);
/// How long a pod whose surge failed keeps its node out of moves.
const REST: SignedDuration = SignedDuration::from_hours(1);
/// Deployments are not watched.
const POLL: SignedDuration = SignedDuration::from_secs(2);
/// How long a failed move waits for its pods to be marked.
const MARKING: SignedDuration = SignedDuration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Waiting,
    Done,
    Failed,
}

/// One move's surges.
#[derive(Default)]
pub struct State {
    deadline: Option<Timestamp>,
    failed_at: Option<Timestamp>,
    /// By the pod's UID.
    surges: BTreeMap<Text, Surge>,
}

#[derive(Default)]
struct Surge {
    stage: Stage,
    next_read: Timestamp,
    /// What it last waited for.
    hitch: Option<String>,
}

#[derive(Default)]
enum Stage {
    #[default]
    Unread,
    Reading,
    /// This Deployment can be restarted.
    Cleared(Value),
    Restarting,
    Rolling,
    Evicting,
    Refused(String),
}

/// Whether [`step`] removes the pod, so that a move must not evict it.
pub fn handles(inventory: &Inventory, pod: &PodRecord) -> bool {
    inventory.wants_surge(pod)
}

/// `Done` once these nodes have no pod left that it [`handles`]. A rollout stops a pod only when its successor is
/// available.
pub fn step(step: &mut Step, state: &mut State, nodes: &[Text]) -> Outcome {
    let (inventory, now) = (step.inventory, step.now);
    let pods = nodes.iter().flat_map(|node| inventory.pods_on(node));
    let pods: Vec<_> = pods.filter(|pod| pod.is_evictable(now) && handles(inventory, pod)).collect();
    if pods.is_empty() && state.failed_at.is_none() {
        return Outcome::Done;
    }
    if state.failed_at.is_none() {
        advance(step, state, &pods);
    }
    let Some(failed_at) = state.failed_at else {
        step.has_come(now + POLL);
        return Outcome::Waiting;
    };
    let mut are_marked = true;
    for pod in pods {
        if let Some(Surge { stage: Stage::Refused(why), .. }) = state.surges.get(&pod.uid) {
            are_marked &= mark(step, pod, why, failed_at + REST);
        }
    }
    if are_marked || step.has_come(failed_at + MARKING) {
        return Outcome::Failed;
    }
    step.has_come(now + POLL / 4);
    Outcome::Waiting
}

fn advance(step: &mut Step, state: &mut State, pods: &[&PodRecord]) {
    let is_late = step.has_come(*state.deadline.get_or_insert(step.now + TIMEOUT));
    let mut are_cleared = true;
    for pod in pods {
        let surge = state.surges.entry(pod.uid.clone()).or_default();
        surge.inquire(step, pod);
        if is_late && !matches!(surge.stage, Stage::Cleared(_) | Stage::Refused(_)) {
            let hitch = surge.hitch.as_deref().unwrap_or("its Deployment could not be read");
            surge.stage = Stage::Refused(format!("after {TIMEOUT:#}, {hitch}"));
        }
        match surge.stage {
            Stage::Refused(_) => state.failed_at = Some(step.now),
            Stage::Unread | Stage::Reading => are_cleared = false,
            _ => {}
        }
    }
    if state.failed_at.is_none() {
        for pod in pods {
            state.surges.entry(pod.uid.clone()).or_default().act(step, pod, are_cleared);
        }
    }
}

impl Surge {
    fn inquire(&mut self, step: &mut Step, pod: &PodRecord) {
        if matches!(self.stage, Stage::Reading | Stage::Restarting)
            && let Some(reply) = mailbox::take_reply(step, pod)
        {
            self.next_read = step.now + POLL;
            self.stage = self.stage_after(reply, step, pod);
        }
        if matches!(self.stage, Stage::Unread) && step.has_come(self.next_read) {
            let owner = pod.owner().map(|owner| owner.name.clone()).unwrap_or_default();
            let read = Read::DeploymentOf(ObjectName::new(pod.name.namespace.clone(), owner));
            if mailbox::ask(step, pod, Request::Read(read)) {
                self.stage = Stage::Reading;
            }
        }
    }

    fn stage_after(&mut self, reply: Reply, step: &mut Step, pod: &PodRecord) -> Stage {
        let unready = "its successor is not available";
        let (stage, hitch) = match reply {
            Reply::Deployment(deployment) => match rollout::judge(&deployment, pod) {
                Verdict::Evict => (Stage::Evicting, "it could not be evicted"),
                Verdict::Refuse(why) => return Stage::Refused(why),
                Verdict::Restarted => (Stage::Rolling, unready),
                Verdict::Busy => (Stage::Unread, "its Deployment is still in another rollout"),
                Verdict::Restart => match step.inventory.surge_obstacle(pod, step.now) {
                    Some(why) => return Stage::Refused(why.into()),
                    None => return Stage::Cleared(deployment),
                },
            },
            Reply::Failed { status: Some(400 | 403 | 422), message } => return Stage::Refused(message),
            // A patch may have been applied all the same, which the next read shows.
            Reply::Failed { message, .. } => {
                self.hitch = Some(format!("requests for its Deployment still fail: {message}"));
                return Stage::Unread;
            }
            _ => {
                step.inform(pod, "Surging", || "Restarted its Deployment, to move it without a gap".to_owned());
                (Stage::Rolling, unready)
            }
        };
        self.hitch = Some(hitch.to_owned());
        stage
    }

    /// Nothing is restarted for a move that another pod may yet fail.
    fn act(&mut self, step: &mut Step, pod: &PodRecord, are_cleared: bool) {
        match &self.stage {
            Stage::Cleared(deployment) if are_cleared && mailbox::ask(step, pod, rollout::restart(deployment, pod)) => {
                self.stage = Stage::Restarting;
            }
            Stage::Evicting if is_last_ready(step, pod, Removal::Pod) => self.stage = Stage::Unread,
            Stage::Evicting if step.can_send(&pod.target()) => {
                step.memory.disruption.replicas.note_leaving(pod, step.now);
                step.send(pod.target(), Request::Api(Write::Evict { uid: pod.uid.clone() }), None);
                // Should a budget refuse, the pod may be the only one by the next try.
                self.stage = Stage::Unread;
            }
            _ => {}
        }
    }
}

/// Notes the failure on the pod, where reviews see it. Returns whether they do.
fn mark(step: &mut Step, pod: &PodRecord, why: &str, until: Timestamp) -> bool {
    let advice = format!("mend that, or annotate the pod with {SURGE}: \"false\" to have it evicted");
    step.warn(pod, "SurgeFailed", || format!("Its node stays, because {why}; {advice}"));
    let is_marked = step.inventory.surge_obstacle(pod, step.now).is_some();
    if !is_marked {
        let annotations = json!({SURGE_FAILED: format!("{until:.0} {why}")});
        step.patch(pod.target(), json!({"metadata": {"annotations": annotations}}), None);
    }
    is_marked
}
