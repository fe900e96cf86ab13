//! Shows the planner the cluster as the moves under way will leave it.

use jiff::SignedDuration;
use rustc_hash::{FxHashMap, FxHashSet};
use tenon_api::keys;
use tenon_inventory::NodeRecord;
use tenon_model::{NodeStage, ObjectName, Snapshot, Text};

use super::{ending, is_marked, underway::Stage};
use crate::step::Step;

/// A review often follows a scale-down at once. If the pods that are going kept their room in it, it would propose
/// to replace nodes that only need filling. Validation sees them as they are.
pub fn assume_terminated(step: &Step, snapshot: &mut Snapshot) {
    /// Kubernetes' default grace period.
    const SOON: SignedDuration = SignedDuration::from_secs(30);
    let is_nearly_gone = |name: &ObjectName| {
        let deadline = step.inventory.pod(name).and_then(|pod| pod.deletion_timestamp());
        deadline.is_some_and(|deadline| deadline.duration_since(step.now).abs() <= SOON)
    };
    for node in &mut snapshot.nodes {
        node.pods.retain(|pod| !pod.terminating || !is_nearly_gone(&pod.name));
    }
}

/// The moves' pods count as bound where they are going, so they neither get new nodes nor lose their room.
pub fn assume_moved(step: &Step, snapshot: &mut Snapshot) {
    assume_unmarked(step, snapshot);
    let state = &step.memory.disruption;
    if state.moves.is_empty() {
        return;
    }
    let places = places(snapshot);
    let mut own = FxHashSet::default();
    for underway in state.moves.iter().filter(|each| each.stage != Stage::RollingBack) {
        let renewal = underway.replacements.first().filter(|_| underway.is_renewal);
        for source in &underway.sources {
            let Some(&place) = places.get(&source.node) else { continue };
            own.insert(&source.node);
            if ending::stays(underway, source) {
                // It takes pods again once the move ends.
                snapshot.nodes[place].stage = NodeStage::Booting;
                snapshot.nodes[place].taints.retain(|taint| taint.key != keys::DISRUPTED_TAINT);
                continue;
            }
            snapshot.nodes[place].stage = NodeStage::Leaving;
            for mut pod in snapshot.nodes[place].pods.clone() {
                let home = underway.homes.get(&pod.name).or(renewal).and_then(|home| places.get(home));
                if let Some(&home) = home
                    && step.inventory.pod(&pod.name).is_some_and(|pod| pod.is_reschedulable())
                {
                    pod.terminating = false;
                    snapshot.nodes[home].pods.push(pod);
                }
            }
        }
    }
    snapshot.pending.retain(|pod| {
        step.inventory.pod(&pod.name).and_then(|pod| pod.node.as_ref()).is_none_or(|node| !own.contains(node))
    });
    // No other move may count on a replacement, which could be rolled back.
    for place in state.moves.iter().flat_map(|each| &each.replacements).filter_map(|claim| places.get(claim)) {
        let stage = &mut snapshot.nodes[*place].stage;
        if *stage == NodeStage::Running {
            *stage = NodeStage::Booting;
        }
    }
}

/// A taint outlasts its move for a moment, after a rollback or a restart. That node's pods need no new one.
fn assume_unmarked(step: &Step, snapshot: &mut Snapshot) {
    let state = &step.memory.disruption;
    let mut staying = FxHashSet::default();
    for node in snapshot.nodes.iter_mut().filter(|node| node.stage == NodeStage::Leaving) {
        let is_released = |claim: &Text| !state.marked.contains_key(claim) && !state.draining.contains_key(claim);
        let lingers = |record: &NodeRecord| step.config.manages(record) && is_marked(step.inventory, record);
        if node.claim.as_ref().is_some_and(is_released) && step.inventory.node(&node.name).is_some_and(lingers) {
            node.stage = NodeStage::Booting;
            node.taints.retain(|taint| taint.key != keys::DISRUPTED_TAINT);
            staying.insert(node.name.clone());
        }
    }
    if !staying.is_empty() {
        let node_of = |pod: &ObjectName| step.inventory.pod(pod)?.node.as_ref();
        snapshot.pending.retain(|pod| node_of(&pod.name).is_none_or(|node| !staying.contains(node)));
    }
}

/// Where each node is in the snapshot, by its own name and by its claim's.
pub fn places(snapshot: &Snapshot) -> FxHashMap<Text, usize> {
    let nodes = || snapshot.nodes.iter().enumerate();
    let claims = nodes().filter_map(|(place, node)| Some((node.claim.clone()?, place)));
    claims.chain(nodes().map(|(place, node)| (node.name.clone(), place))).collect()
}
