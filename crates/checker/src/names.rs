//! The names in a plan.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{NodeStage, ObjectName, Plan, Pod, Snapshot};

use crate::{Rule, Violation, all_launches};

pub(crate) struct Pending<'a>(BTreeMap<&'a ObjectName, &'a Pod>);

impl<'a> Pending<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self(snapshot.pending.iter().map(|pod| (&pod.name, pod)).collect())
    }

    pub fn named(&self, names: &[ObjectName]) -> Vec<&'a Pod> {
        names.iter().map(|name| self.0[name]).collect()
    }
}

pub(crate) fn check(snapshot: &Snapshot, plan: &Plan) -> Result<(), Violation> {
    check_pods(snapshot, plan)?;
    Rule::Postponed.demands(snapshot.may_postpone || plan.postponed.is_empty(), || {
        format!("{} launches are postponed, and none may be", plan.postponed.len())
    })?;

    let mut taken: BTreeSet<_> = snapshot.nodes.iter().flat_map(|node| node.claim.iter().chain([&node.name])).collect();
    for launch in all_launches(plan) {
        Rule::Names.demands(taken.insert(&launch.name), || format!("the name {} is taken", launch.name))?;
        Rule::EmptyLaunch.demands(!launch.pods.is_empty(), || format!("{} has no pods", launch.name))?;
    }

    let mut nodes: BTreeMap<_, _> = snapshot.nodes.iter().map(|node| (&node.name, node)).collect();
    for name in plan.place.iter().map(|placement| &placement.node) {
        let node = nodes.remove(name).ok_or_else(|| Rule::Names.broken(format!("{name} is unknown or repeated")))?;
        Rule::LeavingNode.demands(node.stage != NodeStage::Leaving, || format!("{name} is leaving"))?;
    }
    Ok(())
}

fn check_pods(snapshot: &Snapshot, plan: &Plan) -> Result<(), Violation> {
    for ignored in &snapshot.ignored {
        Rule::EachPodOnce
            .demands(plan.unschedulable.contains(ignored), || format!("{} is not repeated as ignored", ignored.pod))?;
    }
    let ignored = snapshot.ignored.iter().map(|ignored| &ignored.pod);
    let mut awaited: BTreeSet<_> = snapshot.pending.iter().map(|pod| &pod.name).chain(ignored).collect();
    let launched = all_launches(plan).flat_map(|launch| &launch.pods);
    let placed = plan.place.iter().flat_map(|placement| &placement.pods);
    for name in launched.chain(placed).chain(plan.unschedulable.iter().map(|entry| &entry.pod)) {
        Rule::EachPodOnce.demands(awaited.remove(name), || format!("{name} is unknown or repeated"))?;
    }
    Rule::EachPodOnce.demands(awaited.is_empty(), || format!("the plan leaves out {awaited:?}"))
}
