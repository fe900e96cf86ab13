//! What a job can see and do.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::{Value, json};
use tenon_api::{Condition, ConditionStatus, NodeClaim, NodePool};
use tenon_inventory::{Inventory, Kind, NodeRecord, Observations, PodRecord};
use tenon_model::Text;

use crate::{
    Config, Event, Fact, ObjectRef, Output, Request, Write,
    agenda::{Agenda, Job},
    buffer::Buffers,
    collection::Collection,
    definition::Definition,
    disruption::{Disruptions, surge},
    events::EventFilter,
    in_place::rollout::Rollout,
    interruption::Interruptions,
    lifecycle::{Calls, JudgedPools, Rounds},
    mirror::stored_version,
    node_class::CatalogState,
    notes::Notes,
    outbox::{Availability, Outbox},
    pool::Registrations,
    provision::{Assignments, Backlog, Batch, RefusedPods, Requested, Settling},
    resolution::ClassState,
    roll_call::RollCall,
    static_pool::StaticPools,
    steering::Steering,
};

/// What the engine knows that no API object records. Losing it costs time or money, never safety.
#[derive(Default)]
pub struct Memory {
    pub agenda: Agenda,
    pub outbox: Outbox,
    pub events: EventFilter,
    pub batch: Batch,
    pub assignments: Assignments,
    pub steering: Steering,
    pub settling: Settling,
    pub backlog: Backlog,
    pub refused: RefusedPods,
    pub disruption: Disruptions,
    pub surges: surge::mailbox::Mailbox,
    pub rollout: Rollout,
    pub notes: Notes,
    pub buffers: Buffers,
    pub static_pools: StaticPools,
    pub collection: Collection,
    pub definition: Definition,
    pub roll_call: RollCall,
    pub verdicts: Rounds,
    pub updates: Rounds,
    pub interruptions: Interruptions,
    pub judged_pools: JudgedPools,
    /// These are by the name of the claim, the pool or the NodeClass.
    pub requested: BTreeMap<Text, Requested>,
    pub calls: BTreeMap<Text, Calls>,
    pub registrations: BTreeMap<Text, Registrations>,
    pub observed: BTreeMap<Text, Observations>,
    pub catalogs: BTreeMap<Text, CatalogState>,
    pub classes: BTreeMap<Text, ClassState>,
    pub stopping: bool,
    /// Every watch is running, and no list is unfinished.
    pub is_synced: bool,
}

/// One run of one job.
pub struct Step<'a> {
    pub job: Job,
    pub now: Timestamp,
    pub config: &'a Config,
    pub inventory: &'a Inventory,
    pub memory: &'a mut Memory,
}

/// An object that a job can write to or tell users about.
pub trait Subject {
    fn target(&self) -> ObjectRef;
    fn uid_text(&self) -> Text;
}

impl Subject for NodeClaim {
    fn target(&self) -> ObjectRef {
        ObjectRef::cluster_wide(Kind::NodeClaim, name_of(self))
    }

    fn uid_text(&self) -> Text {
        self.metadata.uid.as_deref().unwrap_or_default().into()
    }
}

impl Subject for NodePool {
    fn target(&self) -> ObjectRef {
        ObjectRef::cluster_wide(Kind::NodePool, name_of(self))
    }

    fn uid_text(&self) -> Text {
        self.metadata.uid.as_deref().unwrap_or_default().into()
    }
}

impl Subject for NodeRecord {
    fn target(&self) -> ObjectRef {
        ObjectRef::cluster_wide(Kind::Node, &self.metadata.name)
    }

    fn uid_text(&self) -> Text {
        self.metadata.uid.clone()
    }
}

impl Subject for PodRecord {
    fn target(&self) -> ObjectRef {
        ObjectRef::pod(&self.name)
    }

    fn uid_text(&self) -> Text {
        self.uid.clone()
    }
}

pub fn name_of(object: &impl kube::Resource) -> &str {
    object.meta().name.as_deref().unwrap_or_default()
}

/// Empty if the claim lacks the label.
pub fn label_of(claim: &NodeClaim, key: &str) -> Text {
    claim.labels().get(key).map(Text::from).unwrap_or_default()
}

pub fn condition_of<'a>(claim: &'a NodeClaim, type_: &str) -> Option<&'a Condition> {
    claim.status.as_ref()?.conditions.get(type_)
}

pub fn has_reached(claim: &NodeClaim, type_: &str) -> bool {
    condition_of(claim, type_).is_some_and(|condition| condition.status == ConditionStatus::True)
}

/// An API server would refuse the whole status for a condition's reason of another form.
pub fn as_reason(reason: Text, otherwise: &'static str) -> Text {
    const LONGEST: usize = 1024;
    let is_word =
        reason.starts_with(|c: char| c.is_ascii_alphabetic()) && reason.chars().all(|c| c.is_ascii_alphanumeric());
    if is_word && reason.len() <= LONGEST { reason } else { Text::new_static(otherwise) }
}

impl Step<'_> {
    /// Whether `time` has come. If not, the job runs again when it does.
    pub fn has_come(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.memory.agenda.wake_at(self.job.clone(), time);
        }
        time <= self.now
    }

    /// Whether a node may be judged by what the cache holds. If not, the job runs again soon.
    pub fn cache_is_synced(&mut self) -> bool {
        const REQUEUE: SignedDuration = SignedDuration::from_secs(10);
        self.memory.is_synced || self.has_come(self.now + REQUEUE)
    }

    /// Whether a request for the object would go out now. If not, the job runs again when it would.
    pub fn can_send(&mut self, target: &ObjectRef) -> bool {
        match self.memory.outbox.availability(target, self.now) {
            Availability::Free => true,
            Availability::InFlight => false,
            Availability::Until(time) => self.has_come(time),
        }
    }

    /// Does nothing unless [`Self::can_send`]; the job will decide afresh then.
    pub fn send(&mut self, target: ObjectRef, request: Request, fact: Option<Fact>) {
        if self.can_send(&target) {
            let version = stored_version(self.inventory, &target);
            self.memory.outbox.send(target, request, version, fact);
        }
    }

    /// Every patch carries the version that the job saw, so a decision based on a stale view is refused.
    fn guarded(&self, target: &ObjectRef, mut patch: Value) -> Value {
        let version = stored_version(self.inventory, target).unwrap_or_default();
        patch["metadata"]["resourceVersion"] = version.to_string().into();
        patch
    }

    pub fn patch(&mut self, target: ObjectRef, patch: Value, fact: Option<Fact>) {
        let write = Write::Patch(self.guarded(&target, patch));
        self.send(target, Request::Api(write), fact);
    }

    pub fn patch_status(&mut self, target: ObjectRef, patch: Value, fact: Option<Fact>) {
        let write = Write::PatchStatus(self.guarded(&target, patch));
        self.send(target, Request::Api(write), fact);
    }

    pub fn delete(&mut self, object: &impl Subject, fact: Option<Fact>) {
        let write = Write::Delete { uid: object.uid_text(), grace_seconds: None, version: None };
        self.send(object.target(), Request::Api(write), fact);
    }

    /// For a choice that a successor may undo: a request that is delayed until then is refused.
    pub fn delete_as_seen(&mut self, object: &impl Subject, fact: Option<Fact>) {
        let version = stored_version(self.inventory, &object.target());
        let write = Write::Delete { uid: object.uid_text(), grace_seconds: None, version };
        self.send(object.target(), Request::Api(write), fact);
    }

    pub fn condition(&self, claim: &NodeClaim, type_: &str, status: ConditionStatus) -> Condition {
        Condition::new(type_, status, claim.metadata.generation, self.now)
    }

    /// Writes these conditions, and with them `fields`, unless the claim has them all. Returns whether it had.
    pub fn ensure_conditions(
        &mut self,
        claim: &NodeClaim,
        wanted: impl IntoIterator<Item = Condition>,
        mut fields: Value,
        fact: Option<Fact>,
    ) -> bool {
        let mut conditions = claim.status.as_ref().map(|status| status.conditions.clone()).unwrap_or_default();
        let changes = wanted.into_iter().filter(|condition| conditions.set(condition.clone())).count();
        // A stage stays reached, but a restore from backup gives the claim another generation.
        let (generation, mut is_outdated) = (claim.metadata.generation, false);
        for stage in conditions.0.iter_mut().filter(|it| NodeClaim::READY_PARTS.contains(&it.type_.as_str())) {
            is_outdated |= std::mem::replace(&mut stage.observed_generation, generation) != generation;
        }
        // So does its deletion, which is not worth a write.
        if changes > 0 || (is_outdated && claim.metadata.deletion_timestamp.is_none()) {
            conditions.derive_ready(NodeClaim::READY_PARTS, generation, self.now);
            fields["conditions"] = json!(conditions);
            self.patch_status(claim.target(), json!({"status": fields}), fact.filter(|_| changes > 0));
        }
        changes == 0
    }

    pub fn inform(&mut self, about: &impl Subject, reason: &'static str, message: impl FnOnce() -> String) {
        self.publish(about, false, reason, message);
    }

    pub fn warn(&mut self, about: &impl Subject, reason: &'static str, message: impl FnOnce() -> String) {
        self.publish(about, true, reason, message);
    }

    pub fn publish(
        &mut self,
        about: &impl Subject,
        warning: bool,
        reason: &'static str,
        message: impl FnOnce() -> String,
    ) {
        if self.memory.events.has_room(reason, self.now) {
            let reason = Text::new_static(reason);
            let event = Event { about: about.target(), uid: about.uid_text(), warning, reason, message: message() };
            if self.memory.events.admit(&event, self.now) {
                self.memory.outbox.outputs.push(Output::Event(event));
            }
        }
    }
}
