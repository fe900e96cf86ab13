//! Lets the nodes that cannot be steered wait for the rest of a burst before they are bought.
//!
//! kube-scheduler deals their pods into whatever room is open. Room that was cut for several batches comes in several
//! proportions, and dealing strands much of it; room from one plan is alike, and takes the pods in any order.

use std::collections::BTreeMap;

use tenon_inventory::{Inventory, PodRecord};
use tenon_model::{Launch, Plan, Text};

use crate::{Fact, steering::unsteerable, step::Step};

/// A node below this share of the price holds the ends of the batch, which the next one can fit in among its own.
const SMALL_SHARE: f64 = 0.5;

/// Takes out of the plan the launches that should be planned again with the next batch.
pub fn postpone(step: &mut Step, plan: &mut Plan) {
    let may_wait = step.config.steering && step.memory.batch.may_postpone(step.now);
    let postponed = if may_wait { take_unsteerable(&mut plan.launch, step.inventory) } else { Vec::new() };
    step.memory.batch.note_postponement(!postponed.is_empty(), &mut step.memory.agenda, step.now);
    if !postponed.is_empty() {
        postponed.iter().flat_map(|launch| &launch.pods).for_each(|pod| step.memory.assignments.forget(pod));
        step.memory.outbox.report(Fact::LaunchesPostponed { nodes: postponed.len() });
    }
}

/// With them go the small nodes of their pools, and the nodes whose pods may have to be near theirs.
fn take_unsteerable(launches: &mut Vec<Launch>, inventory: &Inventory) -> Vec<Launch> {
    let has_unreserved_room =
        |launch: &mut Launch| pending_pods(launch, inventory).is_some_and(|pods| !unsteerable(pods).is_empty());
    let mut taken: Vec<_> = launches.extract_if(.., has_unreserved_room).collect();
    let mut dearest = BTreeMap::<Text, f64>::new();
    for Launch { claim, .. } in &taken {
        let price = dearest.entry(claim.pool.clone()).or_default();
        *price = price.max(claim.price);
    }
    let goes_with_them = |launch: &mut Launch| {
        let is_small = dearest.get(&launch.claim.pool).is_some_and(|price| launch.claim.price < SMALL_SHARE * price);
        let may_follow = |pod: &&PodRecord| !dearest.is_empty() && !pod.spec().affinity.is_empty();
        pending_pods(launch, inventory).is_some_and(|pods| is_small || pods.iter().any(may_follow))
    };
    taken.extend(launches.extract_if(.., goes_with_them));
    taken
}

/// `None` if the node is also for a buffer, or for a pod of a leaving node, whose time may be short.
fn pending_pods<'a>(launch: &Launch, inventory: &'a Inventory) -> Option<Vec<&'a PodRecord>> {
    launch.pods.iter().map(|name| inventory.pod(name).filter(|pod| pod.awaits_node())).collect()
}
