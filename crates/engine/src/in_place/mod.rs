//! Brings a launched claim and its Node in line with the pool's template and the instance type.
//!
//! The Node is written first, so a claim that has its pool's hash has nothing left to do.

pub mod rollout;

use std::collections::BTreeMap;

use jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::json;
use tenon_api::{Condition, Effective, NodeClaim, keys};
use tenon_inventory::{DesiredMetadata, EVICTING, NodeRecord};
use tenon_model::{Taint, propagation::Tracked};

use crate::{
    node_class,
    step::{Step, Subject, has_reached, name_of},
};

/// A pod that is stuck in its deletion stops counting without any event.
const RECHECK: SignedDuration = SignedDuration::from_secs(30);

/// `None` if nothing about the claim changes in place.
pub fn outfit(step: &Step, claim: &NodeClaim, postponed: &[Taint]) -> Option<DesiredMetadata> {
    step.inventory.desired_metadata(claim, node_class::catalog_of(step, claim), postponed)
}

/// The claim has not yet recorded a taint that its Node may already have.
pub fn is_unrecorded(step: &Step, claim: &NodeClaim) -> bool {
    outfit(step, claim, &[]).is_some_and(|it| !it.effective.startup_taints().eq(Effective::of(claim).startup_taints()))
}

pub fn step(step: &mut Step, claim: &NodeClaim, node: Option<&NodeRecord>) {
    step.memory.rollout.forget(name_of(claim));
    if let Some(node) = node.filter(|node| node.is_evicting()) {
        end_eviction(step, node);
    }
    let Some(mut wanted) = outfit(step, claim, &[]).filter(|_| !node_class::is_awaited(step, claim)) else { return };
    // Registration gives any other Node all that it should have.
    if let Some(node) = node.filter(|node| node.label(keys::REGISTERED).is_some()) {
        let mut postponed = wanted.evictors(claim, node);
        if is_unused(step, claim, node, &postponed) {
            postponed.clear();
        }
        if !postponed.is_empty() {
            wanted = outfit(step, claim, &postponed).unwrap_or(wanted);
            rollout::enqueue(step, claim, postponed.clone());
        }
        if write_node(step, claim, node, &wanted, &postponed, None) {
            return;
        }
    }
    write_claim(step, claim, &wanted);
}

/// The node is still booting, and these taints would cost it no workload's pod.
fn is_unused(step: &Step, claim: &NodeClaim, node: &NodeRecord, taints: &[Taint]) -> bool {
    !has_reached(claim, Condition::INITIALIZED)
        && step.inventory.pods_evicted_by(node, taints, step.now).all(|pod| pod.is_tied_to_node())
}

fn end_eviction(step: &mut Step, node: &NodeRecord) {
    if step.inventory.pods_evicted_by(node, &node.evicting_taints(), step.now).next().is_some() {
        step.has_come(step.now + RECHECK);
    } else {
        step.patch(node.target(), json!({"metadata": {"annotations": {EVICTING: null}}}), None);
        rollout::hurry(step);
    }
}

/// One patch. Returns whether the Node needed it.
fn write_node(
    step: &mut Step,
    claim: &NodeClaim,
    node: &NodeRecord,
    wanted: &DesiredMetadata,
    postponed: &[Taint],
    evicting: Option<Tracked>,
) -> bool {
    let (taints, tracked) = wanted.taints(claim, node, postponed);
    let (labels, mut annotations) = (wanted.label_changes(node), wanted.annotation_changes(node));
    annotations.extend(wanted.ownership_changes(node, &tracked));
    annotations.extend(evicting.map(|taints| (EVICTING.to_owned(), Some(taints.to_string()))));
    let differs = taints != node.spec.taints || !labels.is_empty() || !annotations.is_empty();
    if differs {
        let patch = json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": {"taints": taints}});
        step.patch(node.target(), patch, None);
    }
    differs
}

/// Labels, effective values and hash in one write.
fn write_claim(step: &mut Step, claim: &NodeClaim, wanted: &DesiredMetadata) {
    let (labels, annotations) =
        (changes(claim.labels(), &wanted.labels), changes(claim.annotations(), &wanted.annotations));
    if !labels.is_empty() || !annotations.is_empty() {
        step.patch(claim.target(), json!({"metadata": {"labels": labels, "annotations": annotations}}), None);
    }
}

type Entries = BTreeMap<String, String>;

fn changes<'a>(old: &'a Entries, new: &'a Entries) -> BTreeMap<&'a String, Option<&'a String>> {
    old.keys().chain(new.keys()).map(|key| (key, new.get(key))).filter(|(key, it)| old.get(*key) != *it).collect()
}
