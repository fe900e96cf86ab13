//! A move's steps: that they name its pods, and that kube-scheduler could follow them.

use std::collections::BTreeSet;

use tenon_model::{EvictionStep, Move, Node, ObjectName, Pod};

use crate::{Rule, Violation, machine::Machine, order, topology::View};

/// `from` and `to` are positions among the machines.
struct Eviction<'a> {
    pod: &'a Pod,
    from: usize,
    to: usize,
}

/// Pods leave one at a time, each counting where it is until its turn. From some step on they may leave together.
pub(super) fn check(each: &Move, sources: &[&Node], machines: &[Machine]) -> Result<(), Violation> {
    let evictions: Vec<_> = eviction_order(each)?.into_iter().map(|pod| locate(pod, sources, machines)).collect();
    let singly = (0..evictions.len()).take_while(|at| passes_in_turn(&evictions, *at, machines)).count();
    let finish_from = |at: usize| finish_together(&evictions[..at], machines);
    finish_from(singly).or_else(|stuck| (0..singly).rev().find_map(|at| finish_from(at).ok()).ok_or(stuck))
}

/// The pods in the order of eviction.
fn eviction_order(each: &Move) -> Result<Vec<&ObjectName>, Violation> {
    let launched = each.launch.iter().map(|launch| (&launch.name, &launch.pods));
    let destinations = launched.chain(each.place.iter().map(|placement| (&placement.node, &placement.pods)));
    let mut planned: BTreeSet<_> =
        destinations.flat_map(|(node, pods)| pods.iter().map(move |pod| (pod, node))).collect();
    let mut closed: BTreeSet<_> = each.launch.iter().map(|launch| &launch.name).collect();
    let mut pods = Vec::new();
    for step in &each.steps {
        let is_due = match step {
            EvictionStep::Open(node) => closed.remove(node),
            EvictionStep::Evict { pod, node } => {
                pods.push(pod);
                planned.remove(&(pod, node)) && !closed.contains(node)
            }
        };
        Rule::Steps.demands(is_due, || format!("{step:?} is repeated, early or not in the move"))?;
    }
    Rule::Steps.demands(planned.is_empty(), || format!("no step evicts {planned:?}"))?;
    Ok(pods)
}

fn locate<'a>(name: &ObjectName, sources: &[&'a Node], machines: &[Machine]) -> Eviction<'a> {
    let mut pods = sources.iter().flat_map(|node| node.pods.iter().map(move |pod| (node, pod)));
    let (source, pod) = pods.find(|(_, pod)| pod.name == *name).expect("the names are checked");
    let from = machines.iter().position(|machine| machine.name == source.name);
    let to = machines.iter().position(|machine| machine.newcomers.iter().any(|pod| pod.name == *name));
    Eviction { pod, from: from.expect("the source runs"), to: to.expect("the pod is placed") }
}

fn passes_in_turn(evictions: &[Eviction], at: usize, machines: &[Machine]) -> bool {
    let mut view = View::new(evictions[at].pod, machines);
    for earlier in &evictions[..at] {
        view.count(earlier.pod, &machines[earlier.to], 1);
    }
    for later in &evictions[at + 1..] {
        view.count(later.pod, &machines[later.from], 1);
    }
    view.objection(&machines[evictions[at].to]).is_none()
}

fn finish_together(done: &[Eviction], machines: &[Machine]) -> Result<(), Violation> {
    let mut residents: Vec<_> = machines.iter().map(|machine| machine.residents.to_vec()).collect();
    for eviction in done {
        residents[eviction.to].push(eviction.pod.clone());
    }
    let mut machines = machines.to_vec();
    for (machine, residents) in machines.iter_mut().zip(&residents) {
        machine.newcomers.retain(|pod| done.iter().all(|eviction| eviction.pod.name != pod.name));
        machine.residents = residents;
    }
    order::find(&machines).map(drop)
}
