//! What one reconcile can see and do.
//!
//! Only `requeue…` and `wait…` functions, here and in the controllers, ask for another reconcile of the same key.

use std::mem::{Discriminant, discriminant};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tenon_api::{Condition, ConditionStatus, NodeClaim};
use tenon_inventory::Inventory;
use tenon_model::Text;

use crate::{
    config::Config,
    event::{Event, EventReason},
    key::{Queue, ReconcileKey, RequestKey},
    message::{ApiError, Output, Reply, Request, Write},
    objects::{ApiObject, ObjectRef, Version, cached_version, is_deleting},
    outputs::Outputs,
    runtime::{self, Availability, Wait},
    shared::Shared,
    telemetry::Telemetry,
};

pub type Requests = runtime::Requests<RequestKey, SentRequest>;

/// What is remembered of a request until its reply comes.
#[derive(Clone)]
pub struct SentRequest {
    pub sender: ReconcileKey,
    pub expected_reply: Discriminant<Reply>,
    /// The object's version when the request was made.
    pub version: Option<Version>,
    /// The UID of the pod, if it is an eviction.
    pub evicts: Option<Text>,
    pub on_success: Option<Telemetry>,
}

pub struct Context<'a> {
    pub key: ReconcileKey,
    pub now: Timestamp,
    pub config: &'a Config,
    pub inventory: &'a Inventory,
    /// Every watch is running, and no list is unfinished.
    pub is_synced: bool,
    pub are_pods_synced: bool,
    pub is_stopping: bool,
    pub shared: &'a mut Shared,
    pub queue: &'a mut Queue,
    pub requests: &'a mut Requests,
    pub outputs: &'a mut Outputs,
    /// The requests that this reconcile has sent or found in flight, for the debug log.
    pub awaits: Vec<RequestKey>,
}

impl Context<'_> {
    pub fn enqueue(&mut self, key: ReconcileKey) {
        self.queue.enqueue(key);
    }

    /// Reconciles the same key again, before time moves on.
    pub fn requeue(&mut self) {
        self.queue.enqueue(self.key.clone());
    }

    /// Does nothing if the time has passed.
    pub fn requeue_at(&mut self, time: Timestamp) {
        if time > self.now {
            self.queue.enqueue_at(self.key.clone(), time);
        }
    }

    pub fn requeue_after(&mut self, delay: SignedDuration) {
        self.requeue_at(self.now + delay);
    }

    pub fn wait_until(&mut self, time: Timestamp) -> Wait {
        self.requeue_at(time);
        Wait::over_if(time <= self.now)
    }

    /// For work that visits every node: `interval` up to 5,000 nodes, and longer in proportion above that.
    pub fn interval_for_fleet(&self, interval: SignedDuration) -> SignedDuration {
        const NODES: f64 = 5000.0;
        interval.mul_f64((self.inventory.nodes().len() as f64 / NODES).max(1.0))
    }

    /// For a decision that a stale cache must not make.
    pub fn wait_for_cache(&mut self) -> Wait {
        const POLL: SignedDuration = SignedDuration::from_secs(10);
        if !self.is_synced {
            self.requeue_after(POLL);
        }
        Wait::over_if(self.is_synced)
    }

    /// Waits for the reply to the last request with this key, and then for any back-off.
    pub fn wait_to_send(&mut self, key: impl Into<RequestKey>) -> Wait {
        let key = key.into();
        match self.requests.availability(&key, self.now) {
            Availability::Free => Wait::Over,
            Availability::BackingOff { until } => self.wait_until(until),
            Availability::InFlight => {
                self.awaits.push(key);
                Wait::Pending
            }
        }
    }

    /// Sends nothing while [`Self::wait_to_send`] is pending: the next reconcile decides afresh.
    pub fn send(&mut self, key: impl Into<RequestKey>, request: Request) {
        self.send_and_report(key.into(), request, None);
    }

    fn send_and_report(&mut self, key: RequestKey, request: Request, on_success: Option<Telemetry>) {
        if self.wait_to_send(key.clone()).is_pending() {
            return;
        }
        let sent = SentRequest {
            sender: self.key.clone(),
            expected_reply: discriminant(&request.failure(ApiError::default())),
            version: key.object().and_then(|object| cached_version(self.inventory, object)),
            evicts: if let Request::Write(_, Write::Evict { uid }) = &request { Some(uid.clone()) } else { None },
            on_success,
        };
        self.requests.start(key.clone(), sent);
        self.awaits.push(key.clone());
        self.outputs.push(Output::Request(key, request));
    }

    /// Like [`Self::send`], as are all the writes below.
    pub fn write(&mut self, object: ObjectRef, write: Write, on_success: Option<Telemetry>) {
        self.send_and_report(object.clone().into(), Request::Write(object, write), on_success);
    }

    /// Every patch carries the version that the reconciler saw, so a decision based on a stale cache is refused.
    fn with_version(&self, object: &ObjectRef, mut patch: Value) -> Value {
        let version = cached_version(self.inventory, object).unwrap_or_default();
        patch["metadata"]["resourceVersion"] = version.to_string().into();
        patch
    }

    pub fn patch(&mut self, object: ObjectRef, patch: Value) {
        self.patch_and_report(object, patch, None);
    }

    pub fn patch_and_report(&mut self, object: ObjectRef, patch: Value, on_success: Option<Telemetry>) {
        let write = Write::Patch(self.with_version(&object, patch));
        self.write(object, write, on_success);
    }

    pub fn patch_status(&mut self, object: ObjectRef, patch: Value) {
        let write = Write::PatchStatus(self.with_version(&object, patch));
        self.write(object, write, None);
    }

    pub fn evict(&mut self, pod: &impl ApiObject) {
        self.write(pod.object_ref(), Write::Evict { uid: pod.uid_text() }, None);
    }

    pub fn delete(&mut self, object: &impl ApiObject, on_success: Option<Telemetry>) {
        let write = Write::Delete { uid: object.uid_text(), grace_seconds: None, version: None };
        self.write(object.object_ref(), write, on_success);
    }

    /// For a choice that the next leader may undo: a request that is delayed until then is refused.
    pub fn delete_if_unchanged(&mut self, object: &impl ApiObject, on_success: Option<Telemetry>) {
        let version = cached_version(self.inventory, &object.object_ref());
        let write = Write::Delete { uid: object.uid_text(), grace_seconds: None, version };
        self.write(object.object_ref(), write, on_success);
    }

    pub fn is_in_flight(&self, object: &impl ApiObject) -> bool {
        self.requests.in_flight(&object.object_ref().into()).is_some()
    }

    /// The last request about the object was refused or went unanswered.
    pub fn has_failed(&self, object: &impl ApiObject) -> bool {
        self.requests.has_failed(&object.object_ref().into())
    }

    /// What the API server said when it refused a write to the object, until one succeeds.
    pub fn refusal(&self, object: &impl ApiObject) -> Option<String> {
        self.requests.refusal(&object.object_ref().into()).map(str::to_owned)
    }

    pub fn condition(&self, claim: &NodeClaim, type_: &str, status: ConditionStatus) -> Condition {
        Condition::new(type_, status, claim.metadata.generation, self.now)
    }

    /// Writes these conditions, unless the claim has them all. Returns whether it had.
    pub fn set_conditions(&mut self, claim: &NodeClaim, wanted: impl IntoIterator<Item = Condition>) -> bool {
        self.set_conditions_with(claim, wanted, json!({}), None)
    }

    /// The same, with other `fields` of the status in the same write.
    pub fn set_conditions_with(
        &mut self,
        claim: &NodeClaim,
        wanted: impl IntoIterator<Item = Condition>,
        mut fields: Value,
        on_success: Option<Telemetry>,
    ) -> bool {
        let mut conditions = claim.status.as_ref().map(|status| status.conditions.clone()).unwrap_or_default();
        let mut has_changed = false;
        for condition in wanted {
            has_changed |= conditions.set(condition);
        }
        // A restore from backup gives the claim another generation, and Ready needs its parts to have that one.
        let generation = claim.metadata.generation;
        let mut is_outdated = false;
        for part in conditions.0.iter_mut().filter(|it| NodeClaim::READY_PARTS.contains(&it.type_.as_str())) {
            is_outdated |= part.observed_generation != generation;
            part.observed_generation = generation;
        }
        // A deletion raises the generation too, which is not worth a write.
        if has_changed || (is_outdated && !is_deleting(claim)) {
            conditions.derive_ready(NodeClaim::READY_PARTS, generation, self.now);
            fields["conditions"] = json!(conditions);
            let write = Write::PatchStatus(self.with_version(&claim.object_ref(), json!({"status": fields})));
            self.write(claim.object_ref(), write, if has_changed { on_success } else { None });
        }
        !has_changed
    }

    pub fn event(&mut self, about: &impl ApiObject, reason: EventReason, message: impl FnOnce() -> String) {
        if self.outputs.has_room_for(&reason, self.now) {
            let event = Event { about: about.object_ref(), uid: about.uid_text(), reason, message: message() };
            self.outputs.record_event(event, self.now);
        }
    }

    pub fn report(&mut self, telemetry: Telemetry) {
        self.outputs.report(telemetry);
    }

    /// Has the pending pods planned once the batch closes.
    pub fn trigger_provisioning(&mut self) {
        self.shared.batch.trigger(self.queue, self.now);
    }

    /// For pods that have already waited for one batch.
    pub fn provision_now(&mut self) {
        self.shared.batch.close(self.queue);
    }
}
