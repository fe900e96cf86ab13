//! A claim's way from creation to removal. Each stage asks for at most its next write.

mod drain;
mod expiry;
mod initialization;
mod launch;
mod loss;
mod registration;
mod repair;
mod rounds;
mod standing;
mod stragglers;
mod termination;
pub mod updates;
mod upkeep;
pub mod verdicts;
mod volumes;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::json;
use tenon_api::{Condition, ConditionStatus, Effective, NodeClaim, NodeTaint, keys};
use tenon_inventory::{Inventory, NodeRecord};
use tenon_model::{Labels, Text};
use tenon_provider::{Claim, Error, Instance};

pub use drain::{RECHECK as DRAIN_RECHECK, evicted, explain_protection, step as drain};

pub use initialization::{missing_resource, obstacle};
pub use loss::suspect as suspect_loss;
pub use repair::is_held as is_repair_held;
pub use rounds::Rounds;
pub use standing::{JudgedPools, follow_pool};
pub use stragglers::doubt_inherited_launches;
pub use termination::{SHORTEST_DRAIN, end_drain, release_unclaimed};
pub use upkeep::note_pod_event;

use crate::{
    Fact, ProviderCall, Reply, Request,
    definition::Ticket,
    disruption, in_place, interruption, notes, observed,
    outbox::back_off,
    pool, provision, roll_call, steering,
    step::{Memory, Step, Subject, condition_of, has_reached, label_of, name_of},
};

/// What is known about one claim beside its object, mostly from the provider. After a restart it is asked again.
#[derive(Default)]
pub struct Calls {
    uid: Text,
    launched: Option<Result<Box<Instance>, Error>>,
    launch_failures: u32,
    /// A launch went unanswered, and may take effect until then.
    launch_lands_by: Option<Timestamp>,
    /// A search by the claim's UID found no instance.
    sought_in_vain: bool,
    /// The finalizer comes before any launch, so no earlier process has bought it an instance.
    came_without_finalizer: bool,
    /// How long a deleted claim's instance waits for its provider ID to be recorded.
    records_until: Option<Timestamp>,
    /// While stopping: how long the engine stays to record a launch that is under way.
    stays_until: Option<Timestamp>,
    /// A launch error that is not yet in the pool's notes.
    unnoted: Option<Error>,
    /// The instance was missing from a listing, and has not been looked up since.
    unlisted: bool,
    /// The last look-up found no instance.
    not_found: bool,
    /// When this process first saw the Node that it is to register.
    node_seen: Option<Timestamp>,
    repair_held_until: Option<Timestamp>,
    /// A pod event that the status does not yet show.
    pod_event: Option<Timestamp>,
    /// The provider's last answer on drift.
    verdict: Option<Option<Text>>,
    /// Annotations that the claim is to get.
    unwritten: Labels,
    was_registered: bool,
    removal: Option<Ticket>,
    /// The node's pods by a consistent read, and when that came.
    census: Option<(Timestamp, Vec<Text>)>,
    roll_call: Option<roll_call::Ticket>,
    deletion_began: bool,
    instance_gone: bool,
    /// When each call may be made again.
    next_launch: Option<Timestamp>,
    next_deletion: Option<Timestamp>,
    next_lookup: Option<Timestamp>,
    next_roll_call: Option<Timestamp>,
}

/// How often the provider is asked about an instance that is on its way out; Karpenter's pace.
const POLL: SignedDuration = SignedDuration::from_secs(5);

impl Calls {
    pub fn delays_stop(&self) -> bool {
        self.stays_until.is_some()
    }

    fn of<'a>(memory: &'a mut Memory, claim: &NodeClaim) -> &'a mut Self {
        memory.calls.entry(name_of(claim).into()).or_insert_with(|| Self { uid: claim.uid_text(), ..Self::default() })
    }

    fn unrecorded_id(&self) -> Option<Text> {
        self.launched.iter().flatten().next().map(|instance| instance.provider_id.clone())
    }

    /// Returns the error to log, if any.
    pub fn record(&mut self, reply: Reply, now: Timestamp) -> Option<Error> {
        let outcome = match reply {
            Reply::Created(Err(pending @ Error::Pending(_))) => {
                self.next_launch = Some(now + launch::PENDING_POLL);
                // It may get its provider ID at any time, so a deletion must look for it first.
                self.launch_lands_by = self.launch_lands_by.max(Some(now));
                self.launched = Some(Err(pending));
                Ok(())
            }
            Reply::Created(result) => {
                self.launch_failures += u32::from(result.is_err());
                let wait = back_off(self.launch_failures, SignedDuration::from_secs(1), SignedDuration::from_mins(1));
                self.unnoted = result.as_ref().err().cloned();
                self.next_launch = Some(now + wait);
                if matches!(result, Err(Error::Other(_))) {
                    self.launch_lands_by = Some(now + stragglers::LONGEST_DELAY);
                }
                return self.launched.insert(result).as_ref().err().cloned();
            }
            Reply::Deleted(result) => {
                self.next_deletion = Some(now + POLL);
                self.deletion_began |= result.is_ok();
                self.instance_gone |= result == Err(Error::NotFound);
                result
            }
            Reply::Found(result) => {
                self.next_lookup = Some(now + POLL);
                (self.unlisted, self.not_found) = (false, result == Err(Error::NotFound));
                result.map(drop)
            }
            Reply::Located(result) => {
                self.next_lookup = Some(now + POLL);
                self.sought_in_vain = matches!(result, Err(Error::NotFound));
                self.launch_lands_by.take_if(|time| self.sought_in_vain && *time <= now);
                result.map(|instance| self.launched = Some(Ok(instance)))
            }
            Reply::Pods(pods) => {
                self.census = Some((now, pods.into_iter().map(|pod| pod.uid).collect()));
                Ok(())
            }
            _ => Ok(()),
        };
        outcome.err().filter(|error| *error != Error::NotFound)
    }
}

impl Step<'_> {
    fn calls(&mut self, claim: &NodeClaim) -> &mut Calls {
        Calls::of(self.memory, claim)
    }

    fn call(&mut self, claim: &NodeClaim, not_before: Option<Timestamp>, call: impl FnOnce() -> ProviderCall) {
        if not_before.is_none_or(|time| self.has_come(time)) {
            self.send(claim.target(), Request::Provider(call()), None);
        }
    }
}

pub fn step(step: &mut Step, name: &Text) {
    let claim = step
        .inventory
        .claim(name)
        .map(|claim| &**claim)
        .filter(|claim| step.config.serves(&claim.spec.node.node_class_ref));
    if step.memory.calls.get(name).is_some_and(|calls| claim.is_none_or(|claim| claim.uid_text() != calls.uid)) {
        step.memory.calls.remove(name);
    }
    let node = claim.and_then(|claim| step.inventory.node_of(claim));
    steering::track(step, name, claim, node);
    let Some(claim) = claim else { return interruption::forget(step.memory, name) };
    if step.memory.stopping {
        if let Some(node) = node.filter(|node| disruption::is_marked(step.inventory, node)) {
            disruption::keep_marks(step, claim, node);
        }
        return launch::finish(step, claim);
    }
    if interruption::respond(step, claim, node) {
        return;
    }
    if let Some(node) = nodes_of(step, claim).find(|node| node.is_unreadable()) {
        let message = || format!("Node {} cannot be read, so it is left alone; the log names the field", node.name());
        return step.warn(claim, "UnreadableNode", message);
    }
    // Of several Nodes with one provider ID, the one that registered has the pods.
    let node = nodes_of(step, claim).find(|node| termination::has_finalizer(node)).or(node);
    observed::record(step, claim);
    if claim.metadata.deletion_timestamp.is_some() {
        provision::refusals::check_deleted_claim(step, claim);
        return termination::step(step, claim, node);
    }
    if !step.can_send(&claim.target()) {
        return;
    }
    if !claim.finalizers().iter().any(|finalizer| finalizer == keys::TERMINATION_FINALIZER) {
        let finalizers: Vec<_> =
            claim.finalizers().iter().map(String::as_str).chain([keys::TERMINATION_FINALIZER]).collect();
        step.calls(claim).came_without_finalizer = true;
        step.patch(claim.target(), json!({"metadata": {"finalizers": finalizers}}), None);
    } else if node.is_some_and(|node| node.metadata.deletion_timestamp.is_some()) {
        step.delete(claim, None);
    } else if expiry::is_due(step, claim) {
        abandon(step, claim, "expired");
    } else if !has_reached(claim, Condition::LAUNCHED) {
        launch::step(step, claim);
    } else {
        loss::step(step, claim);
        advance(step, claim, node);
    }
    provision::keep_annotation(step, claim, has_reached(claim, Condition::INITIALIZED));
    if has_reached(claim, Condition::LAUNCHED) {
        standing::step(step, claim);
        in_place::step(step, claim, node);
        updates::follow(step, claim);
    }
}

/// For a launched claim that is not being removed.
fn advance(step: &mut Step, claim: &NodeClaim, node: Option<&NodeRecord>) {
    if !has_reached(claim, Condition::REGISTERED) {
        return registration::step(step, claim, node);
    }
    if let Some(node) = node {
        if repair::is_due(step, claim, node) {
            return abandon(step, claim, "unhealthy");
        }
        registration::repeat_if_recreated(step, claim, node);
        disruption::keep_marks(step, claim, node);
    }
    if !has_reached(claim, Condition::INITIALIZED) {
        initialization::step(step, claim, node);
    } else if let Some(node) = node {
        initialization::warn_of_boot_taints(step, claim, node);
        upkeep::step(step, claim, node);
    }
}

fn nodes_of<'a>(step: &Step<'a>, claim: &NodeClaim) -> impl Iterator<Item = &'a NodeRecord> + use<'a> {
    step.inventory.nodes_with_provider_id(provider_id(claim).unwrap_or_default())
}

/// How long the claim has been short of this stage counts from here.
fn waiting_since(claim: &NodeClaim, stage: &str) -> Timestamp {
    let created = claim.metadata.creation_timestamp.as_ref().map(|time| time.0);
    condition_of(claim, stage).map(|condition| condition.last_transition_time).or(created).unwrap_or_default()
}

/// Deletes a claim that will not give a working node. Its pods are planned again.
fn abandon(step: &mut Step, claim: &NodeClaim, reason: &'static str) {
    let (pool, capacity_type) = (label_of(claim, keys::NODE_POOL), label_of(claim, keys::CAPACITY_TYPE));
    step.delete(claim, Some(Fact::ClaimAbandoned { claim: name_of(claim).into(), pool, capacity_type, reason }));
}

fn time_out(step: &mut Step, claim: &NodeClaim, reason: &'static str) {
    if !step.cache_is_synced() {
        return;
    }
    let launch = condition_of(claim, Condition::LAUNCHED).filter(|launch| launch.status != ConditionStatus::True);
    let cause = launch.map(|launch| launch.reason.as_str()).filter(|reason| !reason.is_empty());
    pool::record_registration(step, claim, Some(cause.unwrap_or("RegistrationFailed")));
    notes::record_timeout(step, claim);
    abandon(step, claim, reason);
}

pub fn provider_id(claim: &NodeClaim) -> Option<&str> {
    claim.status.as_ref()?.provider_id.as_deref().filter(|id| !id.is_empty())
}

/// The claim's annotations without Tenon's bookkeeping, which means nothing on an instance or a Node.
fn public_annotations(all: &BTreeMap<String, String>) -> impl Iterator<Item = (&String, &String)> {
    all.iter().filter(|(key, _)| !key.starts_with("internal.tenon.sh/"))
}

fn for_provider(claim: &NodeClaim) -> Box<Claim> {
    let text = |(key, value): (&String, &String)| (key.into(), value.into());
    let effective = Effective::of(claim).pool;
    Box::new(Claim {
        name: name_of(claim).into(),
        uid: claim.uid_text(),
        labels: claim.labels().iter().map(text).collect(),
        annotations: public_annotations(claim.annotations()).map(text).collect(),
        requirements: claim.spec.node.model_requirements(),
        requests: claim.spec.resources.requests.to_model().unwrap_or_default(),
        taints: effective.taints.iter().map(NodeTaint::to_model).collect(),
        startup_taints: effective.startup_taints.iter().map(NodeTaint::to_model).collect(),
        provider_id: provider_id(claim).map(Text::from),
        image_id: claim.status.as_ref().and_then(|status| status.image_id.as_deref()).map(Text::from),
        ..Claim::default()
    })
}

pub fn for_provider_with_node(inventory: &Inventory, claim: &NodeClaim) -> Box<Claim> {
    let node =
        inventory.node_of(claim).filter(|node| !node.is_unreadable() && has_reached(claim, Condition::REGISTERED));
    let node = node.map(|node| tenon_provider::Node {
        name: node.name().clone(),
        labels: Labels::clone(&node.metadata.labels),
        kubelet_version: node.kubelet_version.clone(),
        capacity: node.capacity.clone(),
    });
    Box::new(Claim { node, ..*for_provider(claim) })
}
