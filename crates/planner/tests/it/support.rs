//! The one way that tests get a plan, and terse questions about it.

use std::{collections::BTreeSet, ops::Deref};

pub use tenon_checker::{Progress, apply, build::*};
use tenon_model::{ClaimSpec, ObjectName, Plan, Snapshot};
pub use tenon_model::{Effect::*, NodeStage, Operator::*, Reason, Spread, keys::*};

#[derive(Debug, PartialEq)]
pub struct Checked(Plan);

#[track_caller]
pub fn plan(snapshot: &Snapshot) -> Checked {
    let plan = tenon_planner::plan(snapshot);
    if let Err(violation) = tenon_checker::check(snapshot, &plan) {
        panic!("invalid plan: {violation}");
    }
    Checked(plan)
}

/// A plan that leaves no pod out.
#[track_caller]
pub fn full_plan(snapshot: &Snapshot) -> Checked {
    let plan = plan(snapshot);
    assert_eq!(plan.unschedulable, []);
    plan
}

/// Types of 2, 4, 8 and 16 CPUs; the larger cost slightly less for each CPU, so that no packing ties.
pub fn sizes() -> [TypeBuilder; 4] {
    [shape(2, 0.20), shape(4, 0.39), shape(8, 0.77), shape(16, 1.53)]
}

pub fn general() -> PoolBuilder {
    pool("general", sizes())
}

/// A pool whose nodes each hold one [`big`] pod.
pub fn uniform() -> PoolBuilder {
    pool("uniform", [shape(4, 0.4)])
}

pub fn big(name: &str) -> PodBuilder {
    pod(name, 3000)
}

pub fn web() -> PodBuilder {
    pod("web", 1000)
}

/// A node of [`general`] that has no CPU left.
pub fn full_node(name: &str, zone: &str) -> NodeBuilder {
    node(name, &general(), "c2", zone).runs(1, pod("filler", 2000))
}

impl Deref for Checked {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.0
    }
}

impl Checked {
    fn each_launch(&self, field: impl Fn(&ClaimSpec) -> &str) -> Vec<&str> {
        let mut values: Vec<_> = self.launch.iter().map(|launch| field(&launch.claim)).collect();
        values.sort_unstable();
        values
    }

    pub fn types(&self) -> Vec<&str> {
        self.each_launch(|claim| &claim.instance_type)
    }

    pub fn zones(&self) -> Vec<&str> {
        self.each_launch(|claim| &claim.zone)
    }

    pub fn pools(&self) -> Vec<&str> {
        self.each_launch(|claim| &claim.pool)
    }

    pub fn capacity_types(&self) -> Vec<&str> {
        self.each_launch(|claim| &claim.capacity_type)
    }

    /// How many pods go to new nodes in zones a, b and c.
    pub fn pods_by_zone(&self) -> [usize; 3] {
        let launches = |zone| self.launch.iter().filter(move |launch| launch.claim.zone == zone);
        ZONES.map(|zone| launches(zone).map(|launch| launch.pods.len()).sum())
    }

    /// Existing nodes, with the number of pods that each gets.
    pub fn placed(&self) -> Vec<(&str, usize)> {
        self.place.iter().map(|placement| (placement.node.as_str(), placement.pods.len())).collect()
    }

    pub fn scheduled(&self) -> BTreeSet<&ObjectName> {
        let launched = self.launch.iter().flat_map(|launch| &launch.pods);
        launched.chain(self.place.iter().flat_map(|placement| &placement.pods)).collect()
    }

    pub fn left_out(&self) -> Vec<&str> {
        self.unschedulable.iter().map(|entry| entry.pod.name.as_str()).collect()
    }

    /// The claim of the only launch.
    #[track_caller]
    pub fn claim(&self) -> &ClaimSpec {
        assert_eq!(self.launch.len(), 1, "{self:?}");
        &self.launch[0].claim
    }

    /// Which of these values the only launch allows for a key.
    #[track_caller]
    pub fn allowed<'a>(&self, key: &str, values: &[&'a str]) -> Vec<&'a str> {
        let requirements = self.claim().requirements.iter().map(|stated| &stated.requirement);
        let on_key: Vec<_> = requirements.filter(|requirement| requirement.key == key).collect();
        values.iter().copied().filter(|value| on_key.iter().all(|rule| rule.allows(Some(value)))).collect()
    }

    /// The reason that every unschedulable pod shares.
    #[track_caller]
    pub fn reason(&self) -> Reason {
        let first = &self.unschedulable.first().expect("a pod is unschedulable").reason;
        assert!(self.unschedulable.iter().all(|entry| entry.reason == *first), "{:?}", self.unschedulable);
        Reason::clone(first)
    }
}
