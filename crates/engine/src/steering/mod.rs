//! Steers pods to the nodes that were planned for them.
//!
//! A new node is held, so that it stays empty. Once it could run pods, they are nominated for it and it is opened.
//! kube-scheduler tries a nominated node first and keeps the last word.

mod hold;
mod nomination;
mod policy;
mod release;
mod replicas;
mod tolerations;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tenon_api::{Condition, NodeClaim};
use tenon_inventory::{NodeRecord, PodRecord};
use tenon_model::{DaemonSet, ObjectName, Text};

pub use hold::{hold_if_wanted, is_open, open, without_hold};
pub use nomination::{is_marked, tidy};
use policy::{Candidate, Decision};
pub use policy::{DAEMON_WAIT, unsteerable};
pub use release::release;
pub use tolerations::daemons_are_bound;

use crate::{
    agenda::Job,
    lifecycle,
    step::{Step, Subject, has_reached, name_of},
};

/// Enough to keep every connection busy. More would only queue, grow stale and delay other writes.
const NOMINATIONS_IN_FLIGHT: usize = 32;

#[derive(Default)]
pub struct Steering {
    /// As of the last plan or review.
    pub daemon_sets: Vec<DaemonSet>,
    plans: u64,
    candidates: BTreeMap<Text, Candidate>,
    group: Option<Group>,
    /// Claims whose turn has come, until their nodes are seen to be open.
    opening: BTreeSet<Text>,
    /// When this process last nominated each pod that is still unbound.
    nominated: BTreeMap<ObjectName, Timestamp>,
}

/// Claims whose pods are being nominated.
struct Group {
    claims: BTreeSet<Text>,
    /// Their pods that may still need a nomination.
    awaited: BTreeSet<ObjectName>,
    unsteerable: BTreeSet<ObjectName>,
    attempts: BTreeMap<ObjectName, u32>,
    deadline: Timestamp,
}

impl Steering {
    pub fn expect_siblings<'a>(&mut self, claims: impl Iterator<Item = &'a str>) {
        self.plans += 1;
        self.candidates
            .extend(claims.map(|claim| (claim.into(), Candidate { plan: self.plans, ..Candidate::default() })));
    }

    pub fn open_now(&mut self, claim: Text) {
        self.opening.insert(claim);
    }

    pub fn has_nominated(&self, pod: &ObjectName) -> bool {
        self.nominated.contains_key(pod)
    }

    /// Notes a change to a pod with this home. Returns whether [`step`] must look at it.
    pub fn pod_changed(&mut self, pod: &ObjectName, home: &Text) -> bool {
        let group = self.group.as_mut().filter(|group| group.claims.contains(home));
        group.map(|group| group.awaited.insert(pod.clone())).is_some()
    }
}

/// Follows one claim: whether it waits to be opened, and whether it must open at once.
pub fn track(step: &mut Step, name: &Text, claim: Option<&NodeClaim>, node: Option<&NodeRecord>) {
    let known = step.memory.steering.candidates.get(name).copied();
    let steers = step.config.steering && !step.memory.stopping;
    let live = claim.filter(|claim| claim.metadata.deletion_timestamp.is_none());
    let candidate = match node.filter(|node| node.is_held()) {
        Some(node) if !steers || step.memory.steering.opening.contains(name) || hold::is_overruled(node) => {
            open(step, node);
            None
        }
        Some(node) => match live {
            Some(claim) => held_candidate(step, claim, node, known.unwrap_or_default()),
            // Termination replaces the hold with its own taint.
            None => {
                if hold::deadline(step, node).is_none() {
                    open(step, node);
                }
                None
            }
        },
        None => {
            step.memory.steering.opening.remove(name);
            known.filter(|_| steers && live.is_some_and(|claim| !has_reached(claim, Condition::REGISTERED)))
        }
    };
    if candidate != known {
        let candidates = &mut step.memory.steering.candidates;
        match candidate {
            Some(candidate) => candidates.insert(name.clone(), candidate),
            None => candidates.remove(name),
        };
        step.memory.agenda.wake(Job::Steering);
    }
}

/// `None` while a move decides when the node opens.
fn held_candidate(step: &mut Step, claim: &NodeClaim, node: &NodeRecord, known: Candidate) -> Option<Candidate> {
    let is_due = known.is_due || !hold::maintain(step, claim, node);
    if !is_due && step.memory.disruption.keeps_shut(name_of(claim)) {
        return None;
    }
    let booted = lifecycle::obstacle(step.inventory, claim, node).is_none().then(|| known.booted.unwrap_or(step.now));
    Some(Candidate {
        plan: known.plan,
        booted,
        daemons_bound: booted.is_some() && daemons_are_bound(step, node),
        has_unreserved_room: !unsteerable_on(step, name_of(claim)).is_empty(),
        could_gather_replicas: booted.is_some() && replicas::could_gather(step, name_of(claim), node),
        is_due,
    })
}

fn unsteerable_on<'a>(step: &'a Step, claim: &str) -> Vec<&'a ObjectName> {
    unsteerable(step.memory.assignments.waiting(claim, step.inventory))
}

/// Opens one group after another.
pub fn step(step: &mut Step) {
    let Some(mut group) = step.memory.steering.group.take().or_else(|| next_group(step)) else { return };
    if step.has_come(group.deadline) || nominate_some(step, &mut group) {
        for claim in group.claims {
            step.memory.steering.candidates.remove(&claim);
            step.memory.steering.opening.insert(claim.clone());
            step.memory.settling.opened(claim.clone(), step.now);
            step.memory.agenda.wake(Job::Claim(claim));
        }
        step.memory.agenda.wake(Job::Steering);
    } else {
        step.memory.steering.group = Some(group);
    }
}

fn next_group(step: &mut Step) -> Option<Group> {
    let assignments = &step.memory.assignments;
    let pods_of = |claim: &str| assignments.pods_of(claim).count();
    match policy::next_group(&step.memory.steering.candidates, pods_of, step.now) {
        Decision::Open(claims) => Some(Group {
            awaited: claims.iter().flat_map(|claim| assignments.pods_of(claim)).cloned().collect(),
            unsteerable: claims.iter().flat_map(|claim| unsteerable_on(step, claim)).cloned().collect(),
            claims: claims.into_iter().collect(),
            attempts: BTreeMap::new(),
            deadline: step.now + policy::LONGEST_NOMINATING,
        }),
        Decision::Wait(Some(time)) => {
            step.has_come(time);
            None
        }
        _ => None,
    }
}

/// Returns whether every pod of the group has been dealt with.
fn nominate_some(step: &mut Step, group: &mut Group) -> bool {
    let mut waiting = Vec::new();
    while waiting.len() < NOMINATIONS_IN_FLIGHT
        && let Some(name) = group.awaited.pop_first()
    {
        let Some(pod) = step.inventory.pod(&name).filter(|pod| pod.awaits_node()) else { continue };
        // A refusal, such as a missing permission, must not keep nodes shut.
        if step.memory.outbox.has_failed(&pod.target()) {
            continue;
        }
        if step.can_send(&pod.target()) {
            let Some(node) = node_to_nominate(step, group, pod) else { continue };
            *group.attempts.entry(name.clone()).or_default() += 1;
            nomination::nominate(step, pod, node);
        }
        waiting.push(name);
    }
    group.awaited.extend(waiting);
    group.awaited.is_empty()
}

fn node_to_nominate<'a>(step: &Step<'a>, group: &Group, pod: &PodRecord) -> Option<&'a NodeRecord> {
    let attempts = group.attempts.get(&pod.name).copied().unwrap_or(0);
    let claim = step.memory.assignments.home_of(&pod.name).filter(|claim| group.claims.contains(*claim))?;
    let node = step.inventory.node_of(step.inventory.claim(claim)?).filter(|node| node.is_held())?;
    (pod.nominated_node().is_none() && attempts < policy::MOST_ATTEMPTS && !group.unsteerable.contains(&pod.name))
        .then_some(node)
}
