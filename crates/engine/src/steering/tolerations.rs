//! Which pods a held node would take but for its hold.

use tenon_api::{Effective, NodeClaim, NodeTaint};
use tenon_inventory::{CORDON, HOLD_TAINT, NodeRecord, PodRecord, hold_taint};
use tenon_model::{DaemonSet, Effect, PodSpec, Taint, Text};

use crate::step::Step;

const NOT_READY: Taint = Taint {
    key: Text::new_static("node.kubernetes.io/not-ready"),
    value: Text::new_static(""),
    effect: Effect::NoSchedule,
};

/// Those that keep pods away, other than the hold. The not-ready taint may lag behind the condition.
fn other_taints(node: &NodeRecord) -> impl Iterator<Item = Taint> {
    let repels =
        |taint: &&NodeTaint| taint.effect != Effect::PreferNoSchedule && taint.key != HOLD_TAINT && taint.key != CORDON;
    let not_ready = if node.is_ready() { None } else { Some(NOT_READY) };
    node.spec.taints.iter().filter(repels).map(NodeTaint::to_model).chain(not_ready)
}

fn tolerates(spec: &PodSpec, taint: &Taint) -> bool {
    spec.tolerations.iter().any(|toleration| toleration.tolerates(taint))
}

fn suits(spec: &PodSpec, node: &NodeRecord) -> bool {
    other_taints(node).all(|taint| tolerates(spec, &taint)) && node.is_selected_by(spec)
}

/// Only the hold keeps the pod off the node.
pub fn could_run(pod: &PodRecord, node: &NodeRecord) -> bool {
    let spec = pod.spec();
    suits(spec, node) && !tolerates(spec, &hold_taint()) && spec.requests.fits_in(&node.allocatable)
}

/// The pod tolerates taints that the node has only while it boots, as a network operator does, so the node may be
/// waiting for it.
pub fn may_help_boot(pod: &PodRecord, claim: &NodeClaim, node: &NodeRecord) -> bool {
    could_run(pod, node) && {
        let lasting = Effective::of(claim).model_taints();
        other_taints(node).any(|taint| !lasting.contains(&taint))
    }
}

/// The DaemonSets that suit the node as it is now, and have no pod on it.
fn missing_daemons<'a>(step: &'a Step, node: &'a NodeRecord) -> impl Iterator<Item = &'a DaemonSet> {
    step.memory.steering.daemon_sets.iter().filter(move |DaemonSet { name, spec, .. }| {
        let is_its = |pod: &PodRecord| {
            pod.name.namespace == name.namespace && pod.spec().daemon_set.as_ref() == Some(&name.name)
        };
        suits(spec, node) && !step.inventory.pods_on(node.name()).any(is_its)
    })
}

/// Otherwise a steered pod could take a daemon's room, and be preempted for it.
pub fn daemons_are_bound(step: &Step, node: &NodeRecord) -> bool {
    missing_daemons(step, node).next().is_none()
}

pub fn taint_blocks_a_daemon(step: &Step, node: &NodeRecord) -> bool {
    missing_daemons(step, node).any(|daemon_set| !tolerates(&daemon_set.spec, &hold_taint()))
}
