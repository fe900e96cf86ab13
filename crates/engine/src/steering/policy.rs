//! When held nodes open, and which pods are nominated. Only cost and delay depend on this file.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::PodRecord;
use tenon_model::{Text, keys::HOSTNAME};

/// A node opens this long after it registered, whatever its state. Most are Ready within a minute.
pub const LONGEST_HOLD: SignedDuration = SignedDuration::from_mins(3);
/// Each node that opens makes kube-scheduler retry pending pods, which then take room that was meant for others.
/// So a ready node waits for the rest of its plan, but no longer than users would notice beside a boot.
const SIBLING_WAIT: SignedDuration = SignedDuration::from_secs(8);
/// A daemon's pod is bound within a second or two, unless something keeps it from existing at all.
const DAEMON_WAIT: SignedDuration = SignedDuration::from_secs(15);
/// A group opens this long after its first nomination, so well before that one is cleared.
pub const LONGEST_NOMINATING: SignedDuration = SignedDuration::from_secs(15);
/// Ten seconds of writes at the default rate.
const MOST_PODS_IN_GROUP: usize = 2000;
/// Each failed scheduling attempt wipes a nomination; a pod that keeps losing its own is left to the scheduler.
const MOST_ATTEMPTS: u32 = 5;

/// A claim whose node is held, or is expected to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Candidate {
    /// The same for the claims of one plan.
    pub plan: u64,
    /// Since when the node has been Ready and rid of its startup taints.
    pub booted: Option<Timestamp>,
    pub daemons_bound: bool,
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
    let mut plans = BTreeMap::<u64, Vec<(&Text, Option<Timestamp>)>>::new();
    for (claim, candidate) in candidates {
        plans.entry(candidate.plan).or_default().push((claim, candidate.ready_at()));
    }
    let opens_at = |siblings: &[(&Text, Option<Timestamp>)]| {
        let first = siblings.iter().filter_map(|(_, ready_at)| *ready_at).min()?;
        let last = siblings.iter().map(|(_, ready_at)| ready_at.unwrap_or(Timestamp::MAX)).max()?;
        Some(last.min(first + SIBLING_WAIT))
    };
    match plans.values().filter_map(|siblings| Some((opens_at(siblings)?, siblings))).min() {
        Some((time, siblings)) if time <= now => {
            let ready = siblings.iter().filter(|(_, ready_at)| ready_at.is_some_and(|time| time <= now));
            let mut pods = 0;
            let group = ready.map(|(claim, _)| (*claim).clone()).take_while(|claim| {
                let has_room = pods < MOST_PODS_IN_GROUP;
                pods += pods_of(claim);
                has_room
            });
            Decision::Open(group.collect())
        }
        next => Decision::Wait(next.map(|(time, _)| time)),
    }
}

/// Whether to nominate an unbound, unnominated pod whose node is about to open, after this many earlier attempts.
///
/// kube-scheduler counts the pods nominated for a node as if they ran there. So replicas that spread over zones
/// shut each other out of their node if more of them are nominated for it than the skew allows.
pub fn should_nominate<'a>(pod: &PodRecord, attempts: u32, planned: impl Iterator<Item = &'a PodRecord>) -> bool {
    let across_nodes = pod.spec().spreads.iter().filter(|each| each.required && each.topology_key != HOSTNAME);
    let is_replica = |other: &&PodRecord| other.name.namespace == pod.name.namespace && other.spec() == pod.spec();
    let earlier_replicas = || planned.take_while(|other| other.name != pod.name).filter(is_replica).count();
    let skew = across_nodes.map(|spread| spread.max_skew as usize).min();
    attempts < MOST_ATTEMPTS && skew.is_none_or(|skew| earlier_replicas() < skew)
}
