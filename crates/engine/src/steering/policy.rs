//! When held nodes open, and which pods are nominated.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::PodRecord;
use tenon_model::{ObjectName, Text, keys::HOSTNAME};

/// A node opens this long after its hold was set or renewed, whatever its state. Most are Ready within a minute.
pub const LONGEST_HOLD: SignedDuration = SignedDuration::from_mins(3);
/// A hold is renewed this long before its deadline, so a node that then boots has time for the waits below.
pub const RENEWAL_LEAD: SignedDuration = SignedDuration::from_mins(1);
/// No hold is renewed past this age of the Node, in case it waits for a pod that Tenon does not know it needs.
pub const LONGEST_BOOT: SignedDuration = SignedDuration::from_mins(15);
/// As often as plans repeat, which is when DaemonSets are read.
pub const RECHECK: SignedDuration = SignedDuration::from_secs(10);
/// Each node that opens makes kube-scheduler retry pending pods, which then take room that was meant for others.
/// So a ready node waits for the rest of its plan, but no longer than users would notice beside a boot.
const SIBLING_WAIT: SignedDuration = SignedDuration::from_secs(8);
/// A node with unreserved room waits longer, and for the nodes of every plan: their pods would take that room.
const FLEET_WAIT: SignedDuration = SignedDuration::from_secs(20);
/// A node that could take all of a workload's replicas waits longer still: no later move would part them.
const REPLICA_WAIT: SignedDuration = SignedDuration::from_secs(45);
/// A daemon's pod is bound within a second or two, unless something keeps it from existing at all.
pub const DAEMON_WAIT: SignedDuration = SignedDuration::from_secs(15);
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
    pub plan: u64,
    /// Since when the node has been Ready and rid of its startup taints.
    pub booted: Option<Timestamp>,
    pub daemons_bound: bool,
    /// Some of its pods cannot be nominated, so any pending pod could take their room.
    pub has_unreserved_room: bool,
    /// It has room for the replicas that its plan put on other nodes.
    pub could_gather_replicas: bool,
    /// Its hold must end, so it waits for nothing but its nominations.
    pub is_due: bool,
}

impl Candidate {
    fn ready_at(&self) -> Option<Timestamp> {
        self.booted.map(|booted| if self.daemons_bound { booted } else { booted + DAEMON_WAIT })
    }
}

pub enum Decision {
    /// Nominate these claims' pods, then open their nodes together.
    Open(Vec<Text>),
    /// Nothing to do until this time, or until a candidate changes.
    Wait(Option<Timestamp>),
}

/// Asked whenever no group is being opened. `pods_of` counts the pods that wait for a claim.
pub fn next_group(candidates: &BTreeMap<Text, Candidate>, pods_of: impl Fn(&str) -> usize, now: Timestamp) -> Decision {
    // By plan, and under `None` over all plans: when the first node was ready, and when the last will be.
    let mut spans = BTreeMap::<Option<u64>, (Timestamp, Timestamp)>::new();
    for candidate in candidates.values() {
        let ready_at = candidate.ready_at().unwrap_or(Timestamp::MAX);
        for key in [None, Some(candidate.plan)] {
            let (first, last) = spans.entry(key).or_insert((Timestamp::MAX, Timestamp::MIN));
            *last = ready_at.max(*last);
            if key.is_none() == candidate.has_unreserved_room {
                *first = ready_at.min(*first);
            }
        }
    }
    let opens_at = |candidate: &Candidate| {
        if candidate.is_due {
            return Some(now);
        }
        let (first, last, wait) = match (candidate.has_unreserved_room, spans[&None], spans[&Some(candidate.plan)]) {
            (true, (first, last), _) => (first, last, FLEET_WAIT),
            (false, _, (first, last)) => (first, last, SIBLING_WAIT),
        };
        let wait = if candidate.could_gather_replicas { REPLICA_WAIT } else { wait };
        candidate.ready_at().map(|ready_at| ready_at.max(last.min(first + wait)))
    };
    let times = candidates.iter().filter_map(|(claim, candidate)| Some((claim, opens_at(candidate)?)));
    let mut pods = 0;
    let mut due: Vec<_> = times.clone().filter(|(_, time)| *time <= now).map(|(claim, _)| claim.clone()).collect();
    // kube-scheduler tries the pods of earlier plans first.
    due.sort_by_key(|claim| candidates[claim].plan);
    let group: Vec<_> = due
        .into_iter()
        .take_while(|claim| {
            let has_room = pods < MOST_PODS_IN_GROUP;
            pods += pods_of(claim);
            has_room
        })
        .collect();
    if group.is_empty() { Decision::Wait(times.map(|(_, time)| time).min()) } else { Decision::Open(group) }
}

/// Those of a node's planned pods that cannot be nominated.
///
/// kube-scheduler counts the pods nominated for a node as if they ran there. So replicas that spread over zones
/// shut each other out if more of them are nominated for one node than the skew allows.
pub fn unsteerable<'a>(planned: impl IntoIterator<Item = &'a PodRecord>) -> Vec<&'a ObjectName> {
    let mut replicas = BTreeMap::<_, Vec<_>>::new();
    for pod in planned {
        let across_nodes = pod.spec().spreads.iter().filter(|each| each.required && each.topology_key != HOSTNAME);
        if let Some(tightest) = across_nodes.min_by_key(|spread| spread.max_skew) {
            replicas.entry(tightest).or_default().push(&pod.name);
        }
    }
    replicas
        .into_iter()
        .filter(|(spread, pods)| pods.len() > spread.max_skew as usize)
        .flat_map(|(_, pods)| pods)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_with_unreserved_room_waits_for_every_plan_but_not_for_ever() {
        let start = Timestamp::UNIX_EPOCH;
        let ready = Candidate { plan: 1, booted: Some(start), daemons_bound: true, ..Candidate::default() };
        let exposed = Candidate { has_unreserved_room: true, ..ready };
        let mut candidates = BTreeMap::from([("full".into(), ready), ("exposed".into(), exposed)]);
        let opened = |candidates: &_, now| match next_group(candidates, |_| 1, now) {
            Decision::Open(claims) => claims,
            Decision::Wait(_) => Vec::new(),
        };
        assert_eq!(opened(&candidates, start), ["exposed", "full"]);

        candidates.insert("booting".into(), Candidate { plan: 2, ..Candidate::default() });
        assert_eq!(opened(&candidates, start + SIBLING_WAIT), ["full"]);
        assert_eq!(opened(&candidates, start + FLEET_WAIT), ["exposed", "full"]);
    }
}
