//! Steers pods to the nodes that were planned for them.
//!
//! A new node is held, so that it stays empty. Once it could run pods, they are nominated for it and it is opened.
//! kube-scheduler tries a nominated node first and keeps the last word.

mod devices;
mod held_node;
mod nomination;
mod policy;
mod replicas;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tenon_api::{Condition, NodeClaim};
use tenon_inventory::{NodeRecord, PodRecord};
use tenon_model::{ObjectName, Text, unsteerable};

use self::{
    nomination::Nominations,
    policy::{Candidate, NextGroup},
};
use crate::{
    actions::hold,
    context::Context,
    key::ReconcileKey,
    objects::{
        ApiObject,
        claim::{has_reached, node_of},
        is_deleting, name_of,
        node::boot_obstacle,
    },
    runtime::Wait,
};

/// Enough to keep every connection busy. More would only queue, grow stale and delay other writes.
const NOMINATIONS_IN_FLIGHT: usize = 32;

#[derive(Default)]
pub struct SteeringController {
    plans: u64,
    /// By claim.
    candidates: BTreeMap<Text, Candidate>,
    group: Option<Group>,
    nominations: Nominations,
}

/// Claims whose pods are being nominated, and whose nodes then open together.
struct Group {
    claims: BTreeSet<Text>,
    /// Their pods that may still need a nomination.
    awaited: BTreeSet<ObjectName>,
    unsteerable: BTreeSet<ObjectName>,
    attempts: BTreeMap<ObjectName, u32>,
    deadline: Timestamp,
}

impl SteeringController {
    /// These claims come from one plan, so their nodes wait for each other.
    pub fn expect_plan(&mut self, claims: Vec<Text>) {
        self.plans += 1;
        for claim in claims {
            self.candidates.insert(claim, Candidate::of_plan(self.plans));
        }
    }

    pub fn has_nominated(&self, pod: &ObjectName) -> bool {
        self.nominations.contains(pod)
    }

    /// For a change to a pod that is planned on this claim. Returns whether steering must look at it.
    pub fn pod_changed(&mut self, pod: &ObjectName, claim: &Text) -> bool {
        let Some(group) = self.group.as_mut().filter(|group| group.claims.contains(claim)) else { return false };
        group.awaited.insert(pod.clone());
        true
    }

    pub fn reconcile_nomination(&mut self, cx: &mut Context, pod: &ObjectName) {
        self.nominations.reconcile(cx, pod);
    }

    /// Part of the claim's reconcile: opens its node if that is due, and otherwise notes what it waits for.
    pub fn follow_claim(
        &mut self,
        cx: &mut Context,
        name: &Text,
        claim: Option<&NodeClaim>,
        node: Option<&NodeRecord>,
    ) {
        let known = self.candidates.get(name).copied();
        let steers = cx.config.steering && !cx.is_stopping;
        let live_claim = claim.filter(|claim| !is_deleting(*claim));
        let candidate = match (node.filter(|node| node.is_held()), live_claim) {
            (Some(node), _) if !steers || cx.shared.holds.is_opening(name) || held_node::is_overruled(node) => {
                hold::open(cx, node);
                None
            }
            (Some(node), Some(claim)) => held_candidate(cx, claim, node, &self.candidates),
            // Termination replaces the hold with its own taint.
            (Some(node), None) => {
                if held_node::wait_for_deadline(cx, node).is_over() {
                    hold::open(cx, node);
                }
                None
            }
            (None, claim) => {
                cx.shared.holds.finish_opening(name);
                let is_expected = steers && claim.is_some_and(|claim| !has_reached(claim, Condition::REGISTERED));
                if is_expected { known } else { None }
            }
        };
        if candidate != known {
            match candidate {
                Some(candidate) => self.candidates.insert(name.clone(), candidate),
                None => self.candidates.remove(name),
            };
            cx.enqueue(ReconcileKey::Steering);
        }
    }

    /// Opens one group after another.
    pub fn reconcile(&mut self, cx: &mut Context) {
        let Some(mut group) = self.group.take().or_else(|| self.wait_for_group(cx)) else { return };
        if cx.wait_until(group.deadline).is_pending() && self.nominate_and_wait(cx, &mut group).is_pending() {
            self.group = Some(group);
            return;
        }
        for claim in group.claims {
            self.candidates.remove(&claim);
            cx.shared.holds.start_opening(claim.clone());
            cx.shared.settling.node_opened(claim.clone(), cx.now);
            cx.enqueue(ReconcileKey::NodeClaim(claim));
        }
        cx.requeue();
    }

    fn wait_for_group(&self, cx: &mut Context) -> Option<Group> {
        let assignments = &cx.shared.assignments;
        match policy::next_group(&self.candidates, |claim| assignments.pods_of(claim).count(), cx.now) {
            NextGroup::Now(claims) => Some(Group {
                awaited: claims.iter().flat_map(|claim| assignments.pods_of(claim)).cloned().collect(),
                unsteerable: claims.iter().flat_map(|claim| unsteerable_on(cx, claim)).cloned().collect(),
                claims: claims.into_iter().collect(),
                attempts: BTreeMap::new(),
                deadline: cx.now + policy::LONGEST_NOMINATING,
            }),
            NextGroup::At(time) => {
                cx.requeue_at(time);
                None
            }
            NextGroup::Unknown => None,
        }
    }

    /// Waits until every pod of the group has been dealt with.
    fn nominate_and_wait(&mut self, cx: &mut Context, group: &mut Group) -> Wait {
        let mut in_flight = Vec::new();
        while in_flight.len() < NOMINATIONS_IN_FLIGHT
            && let Some(name) = group.awaited.pop_first()
        {
            let Some(pod) = cx.inventory.pod(&name).filter(|pod| pod.awaits_node()) else { continue };
            // A refusal, such as a missing permission, must not keep nodes held.
            if cx.has_failed(pod) {
                continue;
            }
            if cx.wait_to_send(pod.object_ref()).is_over() {
                let Some(node) = group.node_to_nominate(cx, pod) else { continue };
                *group.attempts.entry(name.clone()).or_default() += 1;
                self.nominations.nominate(cx, pod, node);
            }
            in_flight.push(name);
        }
        group.awaited.extend(in_flight);
        Wait::over_if(group.awaited.is_empty())
    }
}

impl Group {
    fn node_to_nominate<'a>(&self, cx: &Context<'a>, pod: &PodRecord) -> Option<&'a NodeRecord> {
        let attempts = self.attempts.get(&pod.name).copied().unwrap_or(0);
        if pod.nominated_node().is_some() || attempts >= policy::MOST_ATTEMPTS || self.unsteerable.contains(&pod.name) {
            return None;
        }
        let claim = cx.shared.assignments.planned_node(&pod.name).filter(|claim| self.claims.contains(*claim))?;
        node_of(cx.inventory, claim).filter(|node| node.is_held())
    }
}

/// `None` while a move or a gang decides when the node opens.
fn held_candidate(
    cx: &mut Context,
    claim: &NodeClaim,
    node: &NodeRecord,
    candidates: &BTreeMap<Text, Candidate>,
) -> Option<Candidate> {
    let name = name_of(claim);
    let known = candidates.get(name).copied().unwrap_or_default();
    let is_due = known.is_due || held_node::maintain_and_wait(cx, claim, node).is_over();
    if !is_due && cx.shared.holds.is_kept(name) {
        return None;
    }
    let has_booted = boot_obstacle(cx.inventory, claim, node).is_none();
    let booting =
        candidates.iter().filter(|(other, it)| *other != name && it.is_booting(cx.now)).map(|(other, _)| other);
    let could_lose_devices = has_booted && devices::could_lose_devices(cx, name, node, booting);
    if could_lose_devices {
        cx.requeue_after(policy::DEVICE_POLL);
    }
    let is_early = has_booted && known.is_of_plan() && are_all_far_back(cx, name);
    if is_early {
        cx.requeue_after(policy::QUEUE_POLL);
    }
    Some(Candidate {
        could_lose_devices,
        is_early,
        plan: known.plan,
        booted_at: has_booted.then(|| known.booted_at.unwrap_or(cx.now)),
        daemons_bound: has_booted && hold::daemons_are_bound(cx, node),
        has_unsteerable_pods: !unsteerable_on(cx, name).is_empty(),
        could_gather_replicas: has_booted && replicas::could_gather(cx, name, node),
        is_due,
    })
}

/// Its planned pods include any that a drain is about to evict.
fn are_all_far_back(cx: &mut Context, claim: &str) -> bool {
    cx.shared.backlog.measure_front(cx.inventory, cx.now);
    let mut pods = cx.shared.assignments.pods_of(claim).filter_map(|pod| cx.inventory.pod(pod)).peekable();
    pods.peek().is_some() && pods.all(|pod| cx.shared.backlog.is_far_back(pod, cx.now))
}

fn unsteerable_on<'a>(cx: &'a Context, claim: &str) -> Vec<&'a ObjectName> {
    unsteerable(cx.shared.assignments.waiting(claim, cx.inventory).map(|pod| (&pod.name, pod.spec())))
}
