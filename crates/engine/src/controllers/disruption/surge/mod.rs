//! Moves a Deployment's only replica by restarting its rollout, which starts the new pod before it stops the old.
//!
//! The pod's node is tainted by then, so the new pod is bound elsewhere.

mod deployment;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tenon_inventory::{PodRecord, SURGE, SURGE_FAILED};
use tenon_model::{ObjectName, Text};

use self::deployment::Action;
use super::{
    DisruptionController,
    active_move::Stage,
    last_ready::{LastReady, Removal},
};
use crate::{
    context::Context,
    event::EventReason,
    key::RequestKey,
    message::{ApiError, Read, Request},
    objects::ApiObject,
};

const TIMEOUT: SignedDuration = SignedDuration::from_mins(5);
/// How long a pod whose surge failed keeps its node out of moves.
const BACK_OFF: SignedDuration = SignedDuration::from_hours(1);
/// Deployments are not watched.
const POLL: SignedDuration = SignedDuration::from_secs(2);
/// How long a failed move waits for the failure to be noted on its pods.
const LONGEST_NOTING: SignedDuration = SignedDuration::from_secs(5);
const SUCCESSOR_UNAVAILABLE: &str = "its successor is not available";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Waiting,
    Done,
    Failed,
}

/// One move's surges.
#[derive(Default)]
pub struct Surges {
    progress: Progress,
    /// By the pod's UID.
    by_pod: BTreeMap<Text, Surge>,
}

#[derive(Clone, Copy, Default)]
enum Progress {
    #[default]
    NotStarted,
    Running {
        deadline: Timestamp,
    },
    Failed {
        at: Timestamp,
    },
}

struct Surge {
    pod: ObjectName,
    phase: Phase,
    /// What it last waited for, in words.
    obstacle: String,
}

enum Phase {
    /// The Deployment is read at this time, and then judged.
    Unread {
        read_at: Timestamp,
    },
    Reading,
    /// This Deployment can be restarted, once every other pod's has been judged too.
    Restartable(Value),
    Restarting,
    /// Until the rollout stops the pod.
    Rolling,
    /// It needs no surge. After its eviction is sent, the Deployment is read again.
    Evictable {
        read_at: Timestamp,
    },
    Refused(String),
}

pub enum DeploymentReply {
    Read(Result<Value, ApiError>),
    Patched(Result<(), ApiError>),
}

impl DisruptionController {
    pub fn deployment_answered(&mut self, cx: &mut Context, pod_uid: &Text, reply: DeploymentReply) {
        cx.requeue();
        let surges = self.moves.iter_mut().find_map(|active| match &mut active.stage {
            Stage::Surging(surges) if surges.by_pod.contains_key(pod_uid) => Some(surges),
            _ => None,
        });
        // A move may end before its replies come.
        if let Some(surges) = surges {
            surges.answered(cx, pod_uid, reply);
        }
    }
}

impl Surges {
    /// `Done` once these nodes have no pod left that wants a surge. A rollout stops a pod only when its successor is
    /// available.
    pub fn reconcile(&mut self, cx: &mut Context, nodes: &[Text], last_ready: &mut LastReady) -> Outcome {
        let pods = nodes.iter().flat_map(|node| cx.inventory.pods_on(node));
        let pods: Vec<_> = pods.filter(|pod| pod.is_evictable(cx.now) && cx.inventory.wants_surge(pod)).collect();
        let deadline = match self.progress {
            Progress::Failed { at } => return self.note_failures(cx, &pods, at),
            _ if pods.is_empty() => return Outcome::Done,
            Progress::NotStarted => cx.now + TIMEOUT,
            Progress::Running { deadline } => deadline,
        };
        self.progress = Progress::Running { deadline };
        let is_late = cx.wait_until(deadline).is_over();
        for pod in &pods {
            let surge = self.by_pod.entry(pod.uid.clone()).or_insert_with(|| Surge::new(pod, cx.now));
            surge.read_if_due(cx, pod);
            if is_late && !matches!(surge.phase, Phase::Restartable(_) | Phase::Refused(_)) {
                surge.phase = Phase::Refused(format!("after {TIMEOUT:#}, {}", surge.obstacle));
            }
        }
        let phases = || pods.iter().filter_map(|pod| Some(&self.by_pod.get(&pod.uid)?.phase));
        if phases().any(|phase| matches!(phase, Phase::Refused(_))) {
            self.progress = Progress::Failed { at: cx.now };
            return self.note_failures(cx, &pods, cx.now);
        }
        // Nothing is restarted for a move that another pod may yet fail.
        let may_restart = !phases().any(|phase| matches!(phase, Phase::Unread { .. } | Phase::Reading));
        for pod in pods {
            if let Some(surge) = self.by_pod.get_mut(&pod.uid) {
                surge.act(cx, pod, may_restart, last_ready);
            }
        }
        cx.requeue_after(POLL);
        Outcome::Waiting
    }

    /// Notes each failure on its pod, where reviews see it.
    fn note_failures(&self, cx: &mut Context, pods: &[&PodRecord], failed_at: Timestamp) -> Outcome {
        let mut are_noted = true;
        for &pod in pods {
            let Some(Surge { phase: Phase::Refused(why), .. }) = self.by_pod.get(&pod.uid) else { continue };
            cx.event(pod, EventReason::SurgeFailed, || {
                format!("Its node stays, because {why}; fix that, or annotate the pod with {SURGE}: \"false\" to have it evicted")
            });
            if cx.inventory.surge_obstacle(pod, cx.now).is_none() {
                are_noted = false;
                let annotations = json!({SURGE_FAILED: format!("{:.0} {why}", failed_at + BACK_OFF)});
                cx.patch(pod.object_ref(), json!({"metadata": {"annotations": annotations}}));
            }
        }
        if are_noted || cx.wait_until(failed_at + LONGEST_NOTING).is_over() {
            return Outcome::Failed;
        }
        cx.requeue_after(POLL / 4);
        Outcome::Waiting
    }

    fn answered(&mut self, cx: &mut Context, pod_uid: &Text, reply: DeploymentReply) {
        let Some(surge) = self.by_pod.get_mut(pod_uid) else { return };
        let Some(pod) = cx.inventory.pod(&surge.pod).filter(|pod| pod.uid == *pod_uid) else { return };
        if matches!(surge.phase, Phase::Reading | Phase::Restarting) {
            surge.phase = surge.phase_after(cx, pod, reply);
        }
    }
}

impl Surge {
    fn new(pod: &PodRecord, now: Timestamp) -> Self {
        let obstacle = "its Deployment could not be read".to_owned();
        Self { pod: pod.name.clone(), phase: Phase::Unread { read_at: now }, obstacle }
    }

    fn read_if_due(&mut self, cx: &mut Context, pod: &PodRecord) {
        let key = RequestKey::Deployment(pod.uid.clone());
        if let Phase::Unread { read_at } = self.phase
            && cx.wait_until(read_at).is_over()
            && cx.wait_to_send(key.clone()).is_over()
        {
            let replica_set = pod.owner().map(|owner| owner.name.clone()).unwrap_or_default();
            cx.send(key, Request::Read(Read::DeploymentOf(ObjectName::new(pod.name.namespace.clone(), replica_set))));
            self.phase = Phase::Reading;
        }
    }

    fn phase_after(&mut self, cx: &mut Context, pod: &PodRecord, reply: DeploymentReply) -> Phase {
        let read_at = cx.now + POLL;
        let (phase, obstacle) = match reply {
            DeploymentReply::Read(Ok(deployment)) => match deployment::judge(&deployment, pod) {
                Action::Evict => (Phase::Evictable { read_at }, "it could not be evicted"),
                Action::Refuse(why) => return Phase::Refused(why),
                Action::AwaitOwnRollout => (Phase::Rolling, SUCCESSOR_UNAVAILABLE),
                Action::AwaitOtherRollout => (Phase::Unread { read_at }, "its Deployment is still in another rollout"),
                Action::Restart => match cx.inventory.surge_obstacle(pod, cx.now) {
                    Some(why) => return Phase::Refused(why.to_string()),
                    None => return Phase::Restartable(deployment),
                },
            },
            DeploymentReply::Patched(Ok(())) => {
                cx.event(pod, EventReason::Surging, || "Restarted its Deployment, to move it without a gap".to_owned());
                (Phase::Rolling, SUCCESSOR_UNAVAILABLE)
            }
            DeploymentReply::Read(Err(error)) | DeploymentReply::Patched(Err(error)) => {
                if matches!(error.status, Some(400 | 403 | 422)) {
                    return Phase::Refused(error.message);
                }
                // A patch may have been applied all the same, which the next read shows.
                self.obstacle = format!("requests for its Deployment still fail: {error}");
                return Phase::Unread { read_at };
            }
        };
        obstacle.clone_into(&mut self.obstacle);
        phase
    }

    fn act(&mut self, cx: &mut Context, pod: &PodRecord, may_restart: bool, last_ready: &mut LastReady) {
        match self.phase {
            Phase::Restartable(ref deployment) => {
                let key = RequestKey::Deployment(pod.uid.clone());
                if may_restart && cx.wait_to_send(key.clone()).is_over() {
                    cx.send(key, deployment::restart(deployment, pod));
                    self.phase = Phase::Restarting;
                }
            }
            // Should the eviction have to wait, the pod may be the only replica by the next try.
            Phase::Evictable { read_at } => {
                if !last_ready.check_removal(cx.inventory, pod, Removal::Pod, cx.now) {
                    self.phase = Phase::Unread { read_at };
                } else if cx.wait_to_send(pod.object_ref()).is_over() {
                    last_ready.record_leaving(pod, cx.now);
                    cx.evict(pod);
                    self.phase = Phase::Unread { read_at };
                }
            }
            Phase::Unread { .. } | Phase::Reading | Phase::Restarting | Phase::Rolling | Phase::Refused(_) => {}
        }
    }
}
