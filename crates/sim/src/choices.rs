//! What the engine may not choose to remove. Each request is judged as it is sent, by what its sender has been told.

use std::rc::Rc;

use jiff::SignedDuration;
use tenon_engine::{Request, Target, Write};
use tenon_inventory::Kind;

use crate::{
    Rule, Violation,
    cluster::volumes,
    invariants::require,
    process::Id,
    server::{Change, Record, text},
    world::World,
};

/// How long a move waits for another replica to become Ready.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(2);

fn serves(pod: &Record) -> bool {
    pod.is_ready() && !pod.is_deleting()
}

impl World {
    pub fn note_readiness(&mut self, change: &Change) {
        if let (Kind::Pod, Some(pod)) = (change.target.kind, &change.before)
            && serves(pod)
            && !change.after.as_deref().is_some_and(serves)
            && self.server.healthy_pods(pod.app()) <= 1
        {
            self.audit.lost_redundancy.insert(pod.app().to_owned(), self.now);
        }
    }

    pub fn check_choice(&self, id: Id, target: &Target, request: &Request) -> Result<(), Violation> {
        let Some(object) = self.server.get(target.kind, &target.name.name).filter(|it| !it.is_deleting()) else {
            return Ok(());
        };
        match (target.kind, request) {
            (Kind::NodeClaim, Request::Api(Write::Delete { .. })) if self.is_moved(object) => {
                self.check_nothing_lost(id, object)
            }
            (Kind::Pod, Request::Api(Write::Evict { .. })) => {
                let claim = self.machine_named(object.node()).and_then(|machine| self.claim_of(machine));
                let Some(claim) = claim.filter(|claim| self.is_moved(claim)) else { return Ok(()) };
                if !claim.is_deleting() {
                    self.check_nothing_lost(id, claim)?;
                }
                self.check_stays_ready(id, object)
            }
            _ => Ok(()),
        }
    }

    /// A move has the claim, and nothing else forces its node to go.
    fn is_moved(&self, claim: &Record) -> bool {
        let machine = self.cloud.machine(text(claim.status("providerID")));
        let node = self.server.get(Kind::Node, text(claim.status("nodeName")));
        claim.condition("DisruptionReason") == "True"
            && claim.expiry().is_none_or(|expiry| self.now < expiry)
            && machine.is_some_and(|machine| machine.stopped.is_none())
            && node.is_some_and(|node| claim.is_deleting() || !node.is_deleting())
            && (!claim.is_deleting() || self.audit.removed.contains(claim.uid()))
    }

    fn seen(&self, id: Id, kind: Kind) -> impl Iterator<Item = &Rc<Record>> {
        self.processes[&id].watches[&kind].seen.values()
    }

    fn check_nothing_lost(&self, id: Id, claim: &Record) -> Result<(), Violation> {
        let node = text(claim.status("nodeName"));
        let is_seen = |it: &Record| self.seen(id, it.target.kind).any(|seen| seen.uid() == it.uid());
        let knows_volume = self.server.all(Kind::PersistentVolume).any(|volume| is_seen(volume))
            && self.seen(id, Kind::PersistentVolumeClaim).any(|it| it.spec("volumeName").is_string());
        for pod in self.seen(id, Kind::Pod).filter(|pod| pod.node() == node) {
            let runs =
                self.server.get(Kind::Pod, pod.name()).is_some_and(|it| it.uid() == pod.uid() && !it.is_deleting());
            let is_lost = pod.owner().is_null() || (volumes::is_mounted_by(pod) && knows_volume);
            require(!(runs && is_lost), Rule::NothingLost, || {
                format!("a move takes {node}, which has {}", pod.target)
            })?;
        }
        Ok(())
    }

    fn check_stays_ready(&self, id: Id, pod: &Record) -> Result<(), Violation> {
        let Some(workload) = self.cluster.workloads.iter().find(|workload| workload.name == pod.app()) else {
            return Ok(());
        };
        let is_last = !workload.ready_after.is_zero()
            && workload.replicas > 1
            && serves(pod)
            && self.server.healthy_pods(pod.app()) == 1;
        let seen = || self.seen(id, Kind::Pod).filter(|other| other.app() == pod.app());
        let is_known = seen().any(|it| it.uid() == pod.uid() && serves(it))
            && seen().all(|other| other.uid() == pod.uid() || !serves(other) || self.was_evicted_by(id, other));
        let since = self.audit.lost_redundancy.get(pod.app());
        let must_wait = since.is_some_and(|since| self.now < *since + LONGEST_WAIT);
        require(!(is_last && is_known && must_wait), Rule::StaysReady, || {
            format!("a move evicts {}, the last Ready pod of {}", pod.target, workload.replicas)
        })
    }

    fn was_evicted_by(&self, id: Id, pod: &Record) -> bool {
        self.audit.evicted.get(pod.uid()) == Some(&id)
    }
}
