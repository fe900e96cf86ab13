//! The faults that last: how real nodes and pods differ from what the catalog and their specs say.

use jiff::{SignedDuration, Timestamp};
use tenon_api::keys;
use tenon_inventory::Kind;
use tenon_provider::Claim;

use crate::{
    Fault,
    clock::seconds,
    cloud::Boot,
    cluster::{Refusal, Workload, gangs::GANG_POOL, volumes},
    scenario::{Action, CALM},
    settled::QUIET,
    world::{Event, SETTLING, World},
};

/// A gang that fails at a node's deadline waits 15 minutes, doubled for each of up to three earlier failures.
const LATE_GANG_BACK_OFF: SignedDuration = SignedDuration::from_hours(2);
/// How long the engine waits for a node to initialize.
pub const INITIALIZATION_DEADLINE: SignedDuration = SignedDuration::from_mins(30);

const OWNERLESS: &str = "ownerless";
const DATABASE: &str = "database";

impl World {
    pub fn set_up_conditions(&mut self) {
        if self.strikes(Fault::SmallNodes) {
            self.cluster.withheld_millicores = self.script.one_of([50, 300]);
        }
        if self.strikes(Fault::LateDaemon) {
            let delay = if self.script.chance(0.7) { seconds(0) } else { self.script.seconds(20..200) };
            self.after(delay, Event::Act(Action::CreateLateDaemon));
        }
        if self.strikes(Fault::SlowPods) {
            for workload in &mut self.cluster.workloads {
                workload.ready_after = seconds(self.script.one_of([5, 20, 60]));
            }
        }
        if self.strikes(Fault::FlappingPod) {
            // Moves must finish even beside a pod that never stops, so some flap until the engine has to be quiet.
            self.cluster.workloads[0].flaps_until = self.script.one_of([CALM, CALM + SETTLING - QUIET]);
        }
        if self.strikes(Fault::RefusedPods) {
            let end = CALM + SignedDuration::from_mins(self.script.one_of([0, 10, 25]));
            let nodes_before = self.script.one_of([self.now + seconds(60), end, end]);
            let refusal = Refusal { workload: "store", nodes_before };
            self.note(|| format!("{refusal:?}"));
            self.cluster.refusal = Some(refusal);
            self.end_at(end, Action::EndRefusal);
            // A back-off that doubles can outlast its cause by twice as long as that has lasted.
            self.faults_end = end + end.duration_since(self.now) * 2;
        }
        // These two outlast the other protections, so that moves get their chance to take them.
        if self.strikes(Fault::LocalVolume) {
            volumes::create_claim(&mut self.server, self.now);
            self.cluster.database =
                Some(Workload { reuses_names: true, claim: Some(volumes::LOCAL), ..one_replica(DATABASE) });
            if self.script.chance(0.3) {
                let delay = self.script.seconds(60..250);
                self.after(delay, Event::Act(Action::StopDatabase));
            }
            self.end_at(CALM + SignedDuration::from_mins(5), Action::DeleteDatabase);
        }
        if self.strikes(Fault::OwnerlessPod) {
            let delay = self.script.seconds(0..150);
            self.after(delay, Event::Act(Action::CreateOwnerlessPod));
            self.end_at(CALM + SignedDuration::from_mins(5), Action::DeleteOwnerlessPod);
        }
    }

    fn end_at(&mut self, end: Timestamp, action: Action) {
        self.faults_end = self.faults_end.max(end);
        self.after(end.duration_since(self.now), Event::Act(action));
    }

    /// May hold up the boot of the newest instance.
    pub fn hinder_boot(&mut self, claim: &Claim) {
        let (mut boot, mut delay) = (Boot::USUAL, seconds(0));
        if self.strikes(Fault::NodeNeverInitializes) {
            let has_startup_taint = !claim.startup_taints.is_empty();
            boot = if has_startup_taint { Boot { started: None, ..boot } } else { Boot { ready: None, ..boot } };
            let is_for_gangs = claim.labels.get(keys::NODE_POOL).is_some_and(|pool| pool == GANG_POOL);
            let back_off = if is_for_gangs { LATE_GANG_BACK_OFF } else { seconds(0) };
            self.faults_end = self.faults_end.max(self.now + INITIALIZATION_DEADLINE + back_off);
        } else if self.strikes(Fault::SlowBoot) {
            // Some outlast the hold.
            let ready = self.dice.seconds(10..220);
            boot = Boot { ready: Some(ready), started: Some(ready + seconds(5)) };
            delay = self.dice.seconds(0..60);
        }
        let machine = self.cloud.machines.last_mut().expect("an instance was launched");
        (machine.boot, machine.joins) = (boot, machine.joins.map(|joins| joins + delay));
    }

    pub fn create_ownerless_pod(&mut self) {
        let mut pod = one_replica(OWNERLESS).pod();
        pod["metadata"]["ownerReferences"].take();
        self.server.create(Kind::Pod, OWNERLESS, &pod, self.now);
    }

    pub fn delete_ownerless_pod(&mut self) {
        self.delete_pods(OWNERLESS);
    }

    pub fn delete_database(&mut self) {
        self.cluster.database = None;
        self.delete_pods(DATABASE);
        volumes::delete_claim(&mut self.server, self.now);
    }

    fn delete_pods(&mut self, app: &str) {
        for pod in self.server.list(Kind::Pod).iter().filter(|pod| pod.app() == app) {
            self.server.delete(pod, Some(0), self.now);
        }
    }
}

fn one_replica(name: &str) -> Workload {
    Workload { name: name.to_owned(), replicas: 1, cpus: 1, grace_seconds: 5, ..Workload::default() }
}
