//! When held nodes open.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_model::Text;

use crate::actions::hold::DAEMON_WAIT;

/// Each node that opens makes kube-scheduler retry pending pods, which then take room that was meant for others.
/// So a ready node waits for the rest of its plan, but no longer than users would notice beside a boot.
const PLAN_WAIT: SignedDuration = SignedDuration::from_secs(8);
/// Fewer waiting pods than this take little room that was meant for others, so their nodes open once they are ready.
const SMALL_PLAN: usize = 60;
/// A node with unsteerable pods waits longer, and for the nodes of every plan: their pods would take that room.
const FLEET_WAIT: SignedDuration = SignedDuration::from_secs(20);
/// A node that could take all of a workload's replicas waits longer still: no later move would part them.
const REPLICA_WAIT: SignedDuration = SignedDuration::from_secs(45);
/// A node waits longest for those whose pods could take its devices: a wrong pod there may cost a second such node.
const DEVICE_WAIT: SignedDuration = SignedDuration::from_mins(2);
/// Their progress does not enqueue it.
pub const DEVICE_POLL: SignedDuration = SignedDuration::from_secs(2);
/// kube-scheduler's progress through its queue enqueues no claim.
pub const QUEUE_POLL: SignedDuration = SignedDuration::from_secs(5);
/// A group opens this long after its first nomination, so well before that one is cleared.
pub const LONGEST_NOMINATING: SignedDuration = SignedDuration::from_secs(20);
/// Five seconds of writes at the default rate, and few enough for a busy API server.
const MOST_PODS_IN_GROUP: usize = 1000;
/// Each failed scheduling attempt wipes a nomination; a pod that keeps losing its own is left to the scheduler.
pub const MOST_ATTEMPTS: u32 = 5;

/// A claim whose node is held, or is expected to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Candidate {
    /// The same for the claims of one plan.
    pub(super) plan: u64,
    /// Since when the node has been Ready and rid of its startup taints.
    pub(super) booted_at: Option<Timestamp>,
    pub(super) daemons_bound: bool,
    /// Some of its pods cannot be nominated, so any pending pod could take their room.
    pub(super) has_unsteerable_pods: bool,
    /// It has room for the replicas that its plan put on other nodes.
    pub(super) could_gather_replicas: bool,
    /// The pods of nodes that still boot could take its devices.
    pub(super) could_lose_devices: bool,
    /// Its pods are all far back in kube-scheduler's queue. Each nomination slows every try of a pod that has none.
    pub(super) is_early: bool,
    /// Its hold must end, so it waits for nothing but its nominations.
    pub(super) is_due: bool,
}

impl Candidate {
    pub fn of_plan(plan: u64) -> Self {
        Self { plan, ..Self::default() }
    }

    /// Unlike a move's replacement, or a claim of an earlier process.
    pub fn is_of_plan(&self) -> bool {
        self.plan != Self::default().plan
    }

    pub fn is_booting(&self, now: Timestamp) -> bool {
        self.booted_at.is_none_or(|booted| !self.daemons_bound && now < booted + DAEMON_WAIT)
    }

    fn ready_at(&self) -> Option<Timestamp> {
        let wait = match (self.could_lose_devices, self.daemons_bound) {
            (true, _) => DEVICE_WAIT,
            (false, false) => DAEMON_WAIT,
            (false, true) => SignedDuration::ZERO,
        };
        self.booted_at.map(|booted| booted + wait)
    }

    /// The plan whose nodes it waits for, or `None` for those of every plan.
    fn waits_for(&self) -> Option<u64> {
        if self.has_unsteerable_pods { None } else { Some(self.plan) }
    }

    fn longest_wait(&self) -> SignedDuration {
        if self.could_gather_replicas {
            REPLICA_WAIT
        } else if self.has_unsteerable_pods {
            FLEET_WAIT
        } else {
            PLAN_WAIT
        }
    }
}

pub enum NextGroup {
    /// Nominate these claims' pods, then open their nodes together.
    Now(Vec<Text>),
    At(Timestamp),
    /// Not until a candidate changes.
    Unknown,
}

/// Asked whenever no group is being opened. `pods_of` counts the pods that wait for a claim.
pub fn next_group(
    candidates: &BTreeMap<Text, Candidate>,
    pods_of: impl Fn(&str) -> usize,
    now: Timestamp,
) -> NextGroup {
    // By what is waited for: when the first waiting node was ready, and when the last awaited one will be.
    let mut spans = BTreeMap::<Option<u64>, (Timestamp, Timestamp)>::new();
    for candidate in candidates.values().filter(|candidate| !candidate.is_early) {
        let ready_at = candidate.ready_at().unwrap_or(Timestamp::MAX);
        for awaited in [None, Some(candidate.plan)] {
            let (first, last) = spans.entry(awaited).or_insert((Timestamp::MAX, Timestamp::MIN));
            *last = ready_at.max(*last);
            if awaited == candidate.waits_for() {
                *first = ready_at.min(*first);
            }
        }
    }
    let is_small = candidates.keys().map(|claim| pods_of(claim)).sum::<usize>() < SMALL_PLAN;
    let opens_at = |candidate: &Candidate| {
        if candidate.is_due {
            return Some(now);
        }
        if candidate.is_early {
            return None;
        }
        if is_small && !candidate.could_gather_replicas {
            return candidate.ready_at();
        }
        let (first, last) = spans[&candidate.waits_for()];
        Some(candidate.ready_at()?.max(last.min(first + candidate.longest_wait())))
    };
    let mut due: Vec<_> = candidates.iter().filter(|(_, it)| opens_at(it).is_some_and(|time| time <= now)).collect();
    if due.is_empty() {
        return candidates.values().filter_map(opens_at).min().map_or(NextGroup::Unknown, NextGroup::At);
    }
    // kube-scheduler tries the pods of earlier plans first.
    due.sort_by_key(|(_, candidate)| candidate.plan);
    let mut group = Vec::new();
    let mut pods = 0;
    for (claim, _) in due {
        if pods >= MOST_PODS_IN_GROUP {
            break;
        }
        pods += pods_of(claim);
        group.push(claim.clone());
    }
    NextGroup::Now(group)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_with_unsteerable_pods_waits_for_every_plan_but_not_for_ever() {
        let start = Timestamp::UNIX_EPOCH;
        let ready = Candidate { booted_at: Some(start), daemons_bound: true, ..Candidate::of_plan(1) };
        let exposed = Candidate { has_unsteerable_pods: true, ..ready };
        let mut candidates = BTreeMap::from([("full".into(), ready), ("exposed".into(), exposed)]);
        let opened = |candidates: &_, now| match next_group(candidates, |_| SMALL_PLAN, now) {
            NextGroup::Now(claims) => claims,
            NextGroup::At(_) | NextGroup::Unknown => Vec::new(),
        };
        assert_eq!(opened(&candidates, start), ["exposed", "full"]);

        candidates.insert("booting".into(), Candidate::of_plan(2));
        assert_eq!(opened(&candidates, start + PLAN_WAIT), ["full"]);
        assert_eq!(opened(&candidates, start + FLEET_WAIT), ["exposed", "full"]);
    }
}
