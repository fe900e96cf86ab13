//! The fleet before anything is planned.

use std::{collections::BTreeSet, sync::Arc};

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use tenon_model::{Node, Pod};

use super::{
    fleet::{Fleet, Host, HostId},
    separation::Separation,
    tally::Tally,
};
use crate::{
    amounts::Amounts, demand::counters::CounterId, occupancy::Occupancy, owners::ReplicaCounts, pack::Effort,
    problem::Problem,
};

impl<'p> Fleet<'p> {
    pub fn new(problem: &'p Problem<'p>) -> Self {
        let classes = &problem.demand.classes;
        let mut fleet = Self {
            problem,
            hosts: Vec::with_capacity(problem.nodes.len()),
            tally: Tally::new(problem),
            budget: problem.market.meters.budget(),
            sparing: false,
            effort: Effort::Thorough { seed: problem.snapshot.seed },
            uses_parcels: false,
            closed_lanes: FixedBitSet::new(),
            narrow_lanes: Default::default(),
            waiting: classes.iter().map(|class| class.pods.len() as u32).collect(),
            levels: vec![0; classes.len()],
            kept: Vec::new(),
            separation: Separation::Pending,
            caps: Default::default(),
            replicas: ReplicaCounts::new(&problem.owners),
        };
        let mut counting = FxHashMap::default();
        for (host, existing) in problem.nodes.iter().enumerate() {
            let mut occupancy = Occupancy::new(free_room(problem, existing.node));
            fleet.tally.inhabit(existing.locus, 0..problem.demand.counters.axes.len());
            for pod in existing.node.pods.iter().filter(|_| problem.demand.counters.iter().len() > 0) {
                let shared = (Arc::as_ptr(&pod.spec), Arc::as_ptr(&pod.labels), pod.volumes.as_ref().map(Arc::as_ptr));
                let counters = counting.entry((shared, &pod.name.namespace, pod.terminating));
                for &counter in &*counters.or_insert_with(|| counters_of(problem, pod)) {
                    fleet.tally.record(counter, existing.locus, 1);
                    if problem.demand.counters[counter].axis.is_none() {
                        occupancy.mark(counter, 1);
                    }
                }
            }
            add_awaited_daemons(problem, host, &mut occupancy, &mut fleet.tally);
            fleet.hosts.push(Host { shape: None, locus: existing.locus, occupancy, tenants: Vec::new() });
        }
        fleet
    }
}

fn counters_of<'p>(problem: &Problem<'p>, pod: &'p Pod) -> Vec<CounterId> {
    let selectors = &problem.demand.selectors;
    problem.demand.counters.counting(pod, &selectors.picking(pod), selectors)
}

fn free_room(problem: &Problem, node: &Node) -> Amounts {
    let dimensions = &problem.demand.dimensions;
    let mut free = dimensions.of_node(&node.allocatable, &node.volume_limits);
    node.pods.iter().for_each(|pod| free.add(&dimensions.of_pod(&pod.spec), -1));
    if dimensions.limits_volumes() {
        let volumes = node.pods.iter().filter_map(|pod| pod.volumes.as_ref()).flat_map(|each| &each.attachments);
        for volume in volumes.collect::<BTreeSet<_>>() {
            dimensions.of_driver(&volume.driver).into_iter().for_each(|dimension| free[dimension] -= 1);
        }
    }
    free
}

fn add_awaited_daemons(problem: &Problem, host: HostId, occupancy: &mut Occupancy, tally: &mut Tally) {
    let pods = &problem.nodes[host].node.pods;
    let present: Vec<_> =
        pods.iter().filter_map(|pod| Some((&pod.name.namespace, pod.spec.daemon_set.as_ref()?))).collect();
    for daemon in &problem.demand.daemons {
        let name = &daemon.set.name;
        if !present.contains(&(&name.namespace, &name.name)) && problem.passing(daemon.filter).contains(host) {
            occupancy.free.add(&daemon.requests, -1);
            for &counter in &daemon.counters {
                tally.record(counter, problem.nodes[host].locus, 1);
                if problem.demand.counters[counter].axis.is_none() {
                    occupancy.mark(counter, 1);
                }
            }
        }
    }
}
