//! Judges whether a node has refused a pod that was planned for it.

use tenon_inventory::{Inventory, NodeRecord, PodRecord};
use tenon_model::{ObjectName, Resources, keys};

use super::devices;
use crate::{
    context::Context,
    event::EventReason,
    key::{Queue, ReconcileKey},
    objects::name_of,
    shared::refusals::{Evidence, Recorded},
};

/// One of the pools stores the refusals.
pub fn enqueue_pools(inventory: &Inventory, queue: &mut Queue) {
    for pool in inventory.pools() {
        queue.enqueue(ReconcileKey::NodePool(name_of(&**pool).into()));
    }
}

pub fn planned_node<'a>(cx: &Context<'a>, pod: &ObjectName) -> Option<&'a NodeRecord> {
    let name = cx.shared.assignments.planned_node(pod)?;
    match cx.inventory.claim(name) {
        Some(claim) => cx.inventory.node_of(claim),
        None => cx.inventory.node(name),
    }
}

/// Returns whether buying for the pod now backs off.
pub fn record(cx: &mut Context, pod: &PodRecord, node: &NodeRecord, evidence: Evidence) -> bool {
    if cx.shared.gangs.is_gathering(cx.inventory, pod) {
        return false;
    }
    let recorded = cx.shared.refusals.record(pod, node.name(), evidence, cx.now);
    if recorded != Recorded::AlreadyKnown {
        enqueue_pools(cx.inventory, cx.queue);
        cx.event(pod, EventReason::RefusedByNode, || {
            let message = pod.scheduler_message().unwrap_or("nothing");
            let node = node.name();
            format!("The pod was planned for node {node}, and does not run there. The scheduler says: {message}")
        });
    }
    recorded == Recorded::BacksOff
}

/// For a pod that will not run on its planned node. Returns whether that changes what to buy for it.
pub fn record_if_unsuitable(cx: &mut Context, pod: &ObjectName) -> bool {
    let inventory = cx.inventory;
    let Some(node) = planned_node(cx, pod) else { return false };
    let Some(pod) = inventory.pod(pod).filter(|pod| pod.is_provisionable()) else { return false };
    let claim = inventory.claim_with_provider_id(&node.spec.provider_id);
    let bought = claim.and_then(|claim| claim.metadata.creation_timestamp.as_ref());
    let was_bought_for_it = bought.is_some_and(|time| Some(time.0) >= pod.creation_timestamp);
    let was_its_last_try = cx.shared.refusals.all().of(pod).is_some_and(|refusal| refusal.needs_new_node);
    if !was_bought_for_it {
        return false;
    }
    let has_corrected_type = devices::record_if_refused(cx, node, pod);
    // A refused pod that runs here shows that the purchase was of use, even if it was another one's last try.
    let runs_refused_pod = || cx.shared.refusals.needed_nodes(inventory).any(|(name, _)| name == node.name());
    let may_try_again = !was_its_last_try || runs_refused_pod();
    if !node.is_ready() || (may_try_again && has_lost_its_place(inventory, pod, node)) {
        return has_corrected_type;
    }
    record(cx, pod, node, Evidence::Unsuitable) || has_corrected_type
}

/// The node would suit the pod, but other pods got there first. Buying again then wastes nothing.
fn has_lost_its_place(inventory: &Inventory, pod: &PodRecord, node: &NodeRecord) -> bool {
    let running = || inventory.pods_on(node.name()).filter(|other| !other.is_finished());
    let mut needed = Resources::default();
    for each in running().filter(|other| other.is_tied_to_node()).chain([pod]) {
        needed.add(&each.spec().requests);
        needed.set(keys::PODS, needed.get(keys::PODS) + 1);
    }
    running().any(|other| !other.is_tied_to_node())
        && inventory.is_large_enough(node, &needed)
        && inventory.devices_suit(node, pod)
        && node.is_selected_by(pod.spec())
}
