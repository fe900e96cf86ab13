//! Notices pods that do not run on the nodes planned for them, and backs off from buying more.
//!
//! It needs no cause. A plan can be wrong about a node's size, and knows nothing of some of kube-scheduler's filters.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_api::{NodeClaim, NodePool};
use tenon_inventory::{Inventory, NodeRecord, PodRecord, Refusal, Refusals};
use tenon_model::{ObjectName, Plan, Resources, Text, keys};

use crate::{
    agenda::Job,
    outbox::back_off,
    step::{Memory, Step, name_of},
};

/// Buying for a pod backs off once this many nodes have refused it.
const MOST_NODES: usize = 3;
const FIRST_BACK_OFF: SignedDuration = SignedDuration::from_mins(5);
const LONGEST_BACK_OFF: SignedDuration = SignedDuration::from_hours(6);
/// The cause of a refusal may pass, so the saving is tried again, but rarely.
const SHORTEST_STAY: SignedDuration = SignedDuration::from_hours(24);
/// While planned pods are being bound, or nodes boot, a pod may only be waiting for its turn or for its peers.
/// kube-scheduler tries every pod again after this long.
const PATIENCE_WHILE_BUSY: SignedDuration = SignedDuration::from_mins(5);
/// kube-scheduler has caught up once no node has opened and no planned pod has been bound for this long.
const QUIET: SignedDuration = SignedDuration::from_secs(15);

#[derive(Default)]
pub struct RefusedPods {
    pub refusals: Refusals,
    /// Since when each pending pod has been planned for an open node.
    waiting: BTreeMap<ObjectName, Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence {
    /// The node is open and seems to have room, and the pod stays pending.
    StaysPending,
    /// The node was bought while the pod waited, and has turned out not to suit it.
    Unsuitable,
}

impl RefusedPods {
    pub fn restore(inventory: &Inventory) -> Self {
        let mut refusals = Refusals::stored_in(inventory);
        refusals.0.retain(|name, it| {
            inventory.pod(name).is_some_and(|pod| pod.uid == it.uid && pod.node.is_some() == it.stays_until.is_some())
        });
        Self { refusals, waiting: BTreeMap::new() }
    }

    /// The nodes that took a pod which others refused, each with the time until which it is not consolidated.
    pub fn needed_nodes<'a>(&'a self, inventory: &'a Inventory) -> impl Iterator<Item = (&'a Text, Timestamp)> {
        self.refusals.0.iter().filter_map(|(pod, it)| Some((inventory.pod(pod)?.node.as_ref()?, it.stays_until?)))
    }

    /// As of the last plan.
    pub fn backed_off(&self) -> usize {
        self.refusals.0.values().filter(|refusal| refusal.until.is_some()).count()
    }
}

/// One pool stores every refusal, because a refusing node need not have a pool.
fn storing_pool<'a>(step: &Step<'a>) -> Option<&'a NodePool> {
    let mut pools = step.inventory.pools().map(|pool| &**pool);
    pools.find(|pool| step.config.serves(&pool.spec.template.spec.node_class_ref))
}

/// What the pool's [`Refusals::ANNOTATION`] should hold.
pub fn annotation(step: &Step, pool: &NodePool) -> Option<String> {
    let stores = storing_pool(step).is_some_and(|storing| name_of(storing) == name_of(pool));
    if stores { step.memory.refused.refusals.to_annotation() } else { None }
}

/// The pod has been bound or deleted.
pub fn stopped_waiting(inventory: &Inventory, memory: &mut Memory, name: &ObjectName, now: Timestamp) {
    memory.refused.waiting.remove(name);
    let Some(refusal) = memory.refused.refusals.0.remove(name) else { return };
    let node = inventory.pod(name).filter(|pod| pod.uid == refusal.uid).and_then(|pod| pod.node.as_ref());
    if refusal.needs_new_node && node.is_some_and(|node| !refusal.nodes.contains(node)) {
        let placed = Refusal { back_offs: 0, until: None, stays_until: Some(now + SHORTEST_STAY), ..refusal };
        memory.refused.refusals.0.insert(name.clone(), placed);
    }
    wake_pools(inventory, memory);
}

fn wake_pools(inventory: &Inventory, memory: &mut Memory) {
    for pool in inventory.pools() {
        memory.agenda.wake(Job::Pool(name_of(&**pool).into()));
    }
}

/// An edit of a pool or a NodeClass may be the fix, so each pod gets one more try.
pub fn end_back_offs(step: &mut Step) {
    if step.memory.refused.backed_off() > 0 {
        step.memory.refused.refusals.0.values_mut().for_each(|refusal| refusal.until = None);
        step.memory.batch.trigger(&mut step.memory.agenda, step.now);
        wake_pools(step.inventory, step.memory);
    }
}

/// Returns whether buying for the pod now backs off.
fn record(step: &mut Step, pod: &PodRecord, node: &NodeRecord, evidence: Evidence) -> bool {
    let refusals = &mut step.memory.refused.refusals.0;
    let refusal = refusals.entry(pod.name.clone()).or_insert(Refusal { uid: pod.uid.clone(), ..Refusal::default() });
    let was_last_try = refusal.needs_new_node || refusal.back_offs > 0;
    refusal.needs_new_node |= evidence == Evidence::StaysPending;
    if refusal.nodes.contains(node.name()) {
        return false;
    }
    if refusal.nodes.len() >= MOST_NODES {
        refusal.nodes.remove(0);
    }
    refusal.nodes.push(node.name().clone());
    let backs_off = was_last_try || refusal.nodes.len() >= MOST_NODES;
    if backs_off {
        refusal.back_offs = refusal.back_offs.saturating_add(1);
        refusal.until = Some(step.now + back_off(refusal.back_offs, FIRST_BACK_OFF, LONGEST_BACK_OFF));
    }
    wake_pools(step.inventory, step.memory);
    step.warn(pod, "RefusedByNode", || {
        let message = pod.scheduler_message().unwrap_or("nothing");
        format!("The pod was planned for node {}, and does not run there. The scheduler says: {message}", node.name())
    });
    backs_off
}

fn planned_node<'a>(step: &Step<'a>, pod: &ObjectName) -> Option<&'a NodeRecord> {
    let (inventory, home) = (step.inventory, step.memory.assignments.home_of(pod)?);
    inventory.claim(home).map_or_else(|| inventory.node(home), |claim| inventory.node_of(claim))
}

/// Runs before each plan: ends the back-offs that are over, and finds the pods that an open node keeps refusing.
pub fn check_open_nodes(step: &mut Step) {
    for refusal in step.memory.refused.refusals.0.values_mut() {
        refusal.until = refusal.backs_off_until(step.now);
    }
    let (mut waiting, mut is_busy) = (Vec::new(), step.memory.backlog.exists);
    for pod in step.inventory.pending_pods() {
        match planned_node(step, &pod.name).filter(|node| step.inventory.open_since(node, step.now).is_some()) {
            Some(node) => waiting.push((pod, node)),
            None => is_busy |= step.memory.assignments.home_of(&pod.name).is_some(),
        }
    }
    is_busy |= step.now.duration_since(step.memory.settling.last_activity()) < QUIET;
    let patience = if is_busy { PATIENCE_WHILE_BUSY } else { Refusal::PATIENCE };
    let earlier = std::mem::take(&mut step.memory.refused.waiting);
    for (pod, node) in waiting {
        let since = earlier.get(&pod.name).copied().unwrap_or(step.now);
        let opened = step.inventory.open_since(node, step.now).unwrap_or(step.now);
        if step.now.duration_since(since) >= patience && step.now.duration_since(opened) >= Refusal::PATIENCE {
            record(step, pod, node, Evidence::StaysPending);
        } else {
            step.memory.refused.waiting.insert(pod.name.clone(), since);
        }
    }
}

/// Looks at the pods that the plan takes off their nodes. Returns whether it buys for one that now backs off.
pub fn check_plan(step: &mut Step, plan: &Plan) -> bool {
    for placement in &plan.place {
        for pod in &placement.pods {
            if planned_node(step, pod).is_some_and(|node| *node.name() != placement.node) {
                check_departure(step, pod);
            }
        }
    }
    for unschedulable in &plan.unschedulable {
        check_departure(step, &unschedulable.pod);
    }
    let mut is_void = false;
    for pod in plan.launch.iter().flat_map(|launch| &launch.pods) {
        is_void |= check_departure(step, pod);
    }
    is_void
}

/// A node that is removed as empty can be gone before the next plan takes its pods off it.
pub fn check_deleted_claim(step: &mut Step, claim: &NodeClaim) {
    if step.inventory.node_of(claim).is_some_and(|node| !node.is_held()) {
        let pods: Vec<_> = step.memory.assignments.pods_of(name_of(claim)).cloned().collect();
        for pod in &pods {
            check_departure(step, pod);
        }
    }
}

/// The node never became usable.
pub fn record_failed_node(step: &mut Step, claim: &NodeClaim, node: &NodeRecord) {
    let pods: Vec<_> =
        step.memory.assignments.waiting(name_of(claim), step.inventory).map(|pod| pod.name.clone()).collect();
    for pod in pods.iter().filter_map(|name| step.inventory.pod(name)) {
        record(step, pod, node, Evidence::Unsuitable);
    }
}

/// Returns whether buying for the pod now backs off.
fn check_departure(step: &mut Step, pod: &ObjectName) -> bool {
    let inventory = step.inventory;
    let Some(node) = planned_node(step, pod).filter(|node| node.is_ready()) else { return false };
    let Some(pod) = inventory.pod(pod).filter(|pod| pod.is_provisionable()) else { return false };
    let claim = inventory.claim_with_provider_id(&node.spec.provider_id);
    let bought = claim.and_then(|claim| claim.metadata.creation_timestamp.as_ref());
    let was_bought_for_it = bought.is_some_and(|time| Some(time.0) >= pod.creation_timestamp);
    let was_its_last_try = step.memory.refused.refusals.of(pod).is_some_and(|refusal| refusal.needs_new_node);
    was_bought_for_it
        && (was_its_last_try || !has_lost_its_place(inventory, pod, node))
        && record(step, pod, node, Evidence::Unsuitable)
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
        && needed.fits_in(&node.allocatable)
        && node.is_selected_by(pod.spec())
}
