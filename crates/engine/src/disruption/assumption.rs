//! Shows the planner the cluster as the moves under way will leave it.

use rustc_hash::FxHashMap;
use tenon_model::{NodeStage, Snapshot, Text};

use super::underway::Stage;
use crate::step::Step;

/// The moves' pods count as bound where they are going, so they neither get new nodes nor lose their room.
pub fn assume_moved(step: &Step, snapshot: &mut Snapshot) {
    let state = &step.memory.disruption;
    if state.moves.is_empty() {
        return;
    }
    let places = places(snapshot);
    let mut own = rustc_hash::FxHashSet::default();
    for underway in state.moves.iter().filter(|each| each.stage != Stage::RollingBack) {
        let renewal = underway.replacements.first().filter(|_| underway.is_renewal);
        for source in &underway.sources {
            let Some(&place) = places.get(&source.node) else { continue };
            own.insert(&source.node);
            snapshot.nodes[place].stage = NodeStage::Leaving;
            if source.is_left_out && !underway.is_renewal {
                continue;
            }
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
    let node_of = |pod| step.inventory.pod(pod).and_then(|pod| pod.node.as_ref());
    let is_moving: Vec<_> =
        snapshot.pending.iter().map(|pod| node_of(&pod.name).is_some_and(|node| own.contains(node))).collect();
    let mut is_moving = is_moving.into_iter();
    snapshot.pending.retain(|_| is_moving.next() != Some(true));
    // No other move may count on a replacement, which could be rolled back.
    for place in state.moves.iter().flat_map(|each| &each.replacements).filter_map(|claim| places.get(claim)) {
        let stage = &mut snapshot.nodes[*place].stage;
        if *stage == NodeStage::Running {
            *stage = NodeStage::Booting;
        }
    }
}

/// Where each node is in the snapshot, by its own name and by its claim's.
pub fn places(snapshot: &Snapshot) -> FxHashMap<Text, usize> {
    let nodes = || snapshot.nodes.iter().enumerate();
    let claims = nodes().filter_map(|(place, node)| Some((node.claim.clone()?, place)));
    claims.chain(nodes().map(|(place, node)| (node.name.clone(), place))).collect()
}
