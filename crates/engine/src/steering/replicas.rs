//! Notices a node that would undo its plan's separation of replicas by opening first.

use std::collections::BTreeMap;

use tenon_inventory::{NodeRecord, PodRecord};
use tenon_model::Resources;

use crate::step::Step;

/// All of some workload's other replicas wait for other nodes, and kube-scheduler could bind them all here instead.
pub fn could_gather(step: &Step, claim: &str, node: &NodeRecord) -> bool {
    let (inventory, assignments) = (step.inventory, &step.memory.assignments);
    let (mut taken, mut workloads) = (Resources::default(), BTreeMap::new());
    for pod in inventory.pods_on(node.name()).chain(assignments.waiting(claim, inventory)) {
        taken.add(&pod.spec().requests);
        if let Some(workload) = pod.workload().filter(|it| it.needs_ready_replica() && !keeps_itself_apart(pod)) {
            workloads.insert(workload, pod);
        }
    }
    workloads.into_iter().any(|(workload, pod)| {
        let (mut needed, mut has_others) = (taken.clone(), false);
        for other in inventory.other_replicas(&workload, pod) {
            match assignments.home_of(&other.name) {
                Some(home) if home == claim => continue,
                Some(_) if other.awaits_node() => needed.add(&other.spec().requests),
                _ => return false,
            }
            if !needed.fits_in(&node.allocatable) {
                return false;
            }
            has_others = true;
        }
        has_others
    })
}

fn keeps_itself_apart(pod: &PodRecord) -> bool {
    !pod.spec().anti_affinity.is_empty() || pod.spec().spreads.iter().any(|spread| spread.required)
}
