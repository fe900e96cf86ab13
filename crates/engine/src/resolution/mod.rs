//! Asks the provider what each NodeClass stands for, and keeps a deleted class until nothing needs it.

mod patches;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tenon_api::NodeClaim;
use tenon_inventory::Kind;
use tenon_model::Text;
use tenon_provider::{ClassHash, Resolution};

use crate::{
    ObjectRef, ProviderCall, Reply, Request,
    agenda::Job,
    inquiry, node_class,
    step::{Memory, Step, Subject, name_of},
};

const REFRESH: SignedDuration = SignedDuration::from_mins(1);
const TOPIC: &str = "resolution";

/// Who writes a class's status.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Keeper {
    #[default]
    Unknown,
    Tenon,
    Other,
}

/// Each answer is written once, so an API server that prunes a field, or a rival writer, causes no loop.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Metadata,
    Status,
}

#[derive(Default)]
pub struct ClassState {
    uid: Text,
    pub keeper: Keeper,
    /// The rest is about this generation of the class.
    generation: Option<i64>,
    /// `None` is at once.
    next_call: Option<Timestamp>,
    /// The call that is under way is about this generation.
    is_asking: bool,
    is_answered: bool,
    unwritten: Option<(Stage, Resolution)>,
    /// The write that is under way is for this stage of that answer.
    is_writing: bool,
    pub hash: Option<ClassHash>,
    is_released: bool,
}

struct Class<'a>(&'a Value);

impl Subject for Class<'_> {
    fn target(&self) -> ObjectRef {
        ObjectRef::cluster_wide(Kind::NodeClass, self.0["metadata"]["name"].as_str().unwrap_or_default())
    }

    fn uid_text(&self) -> Text {
        self.0["metadata"]["uid"].as_str().unwrap_or_default().into()
    }
}

pub fn is_asking(target: &ObjectRef) -> bool {
    target.name.namespace == TOPIC
}

pub fn step(step: &mut Step, name: &Text) {
    let (class, question) = (step.inventory.class(name), inquiry::target(TOPIC, name));
    let Some(class) = class else {
        step.memory.classes.remove(name);
        return step.memory.outbox.object_changed(&question, false);
    };
    let (uid, generation) = (Class(class).uid_text(), class["metadata"]["generation"].as_i64());
    let state = step.memory.classes.entry(name.clone()).or_default();
    if (&state.uid, state.generation) != (&uid, generation) {
        let keeper = if state.uid == uid { state.keeper } else { Keeper::Unknown };
        *state = ClassState { uid, keeper, generation, ..ClassState::default() };
        // The edit may be the fix for whatever failed.
        step.memory.outbox.object_changed(&question, false);
    }
    if node_class::is_deleting(class) {
        return release(step, name, class, question);
    }
    write(step, name, class);
    let next_call = step.class_state(name).next_call;
    if next_call.is_none_or(|time| step.has_come(time)) && step.can_send(&question) {
        step.class_state(name).is_asking = true;
        step.send(question, Request::Provider(ProviderCall::Resolve(node_class::for_provider(name, class))), None);
    }
}

impl Step<'_> {
    fn class_state(&mut self, name: &Text) -> &mut ClassState {
        self.memory.classes.entry(name.clone()).or_default()
    }
}

/// The metadata goes first, so a class that is Ready has its finalizer and its hash.
fn write(step: &mut Step, name: &Text, class: &Value) {
    let target = Class(class).target();
    let Some((stage, answer)) = step.class_state(name).unwritten.clone().filter(|_| step.can_send(&target)) else {
        return;
    };
    let metadata = patches::metadata(class, &answer, step.config.node_class).filter(|_| stage == Stage::Metadata);
    let stage = if let Some(patch) = metadata {
        step.patch(target, patch, None);
        Some(Stage::Metadata)
    } else if let Some(patch) = patches::status(class, &answer, step.now) {
        step.patch_status(target, patch, None);
        Some(Stage::Status)
    } else {
        step.memory.agenda.wake(Job::Verdicts);
        None
    };
    let state = step.class_state(name);
    (state.is_writing, state.unwritten) = (stage.is_some(), stage.map(|stage| (stage, answer)));
}

/// The API server has stored a write to the class.
pub fn written(memory: &mut Memory, name: &str) {
    if let Some(state) = memory.classes.get_mut(name)
        && std::mem::take(&mut state.is_writing)
        && let Some((Stage::Metadata, answer)) = state.unwritten.take()
    {
        state.unwritten = Some((Stage::Status, answer));
    }
}

/// It does not wait for a resolution: the finalizer may be Karpenter's, on a class that no longer resolves.
fn release(step: &mut Step, name: &Text, class: &Value, question: ObjectRef) {
    let Some(others) = patches::other_finalizers(class, step.config.node_class) else { return };
    let may_use_it = |claim: &&NodeClaim| {
        let reference = &claim.spec.node.node_class_ref;
        // A claim that cannot be read names no class.
        reference.name.is_empty() || (reference.name == *name && step.config.serves(reference))
    };
    let user = step.inventory.claims().map(|claim| &**claim).find(may_use_it);
    if let Some(claim) = user {
        let message = || format!("It stays until its NodeClaims are gone, such as {}", name_of(claim));
        step.inform(&Class(class), "WaitingOnNodeClaimTermination", message);
    } else if step.class_state(name).is_released {
        step.patch(Class(class).target(), json!({"metadata": {"finalizers": others}}), None);
    } else if step.can_send(&question) {
        step.class_state(name).is_asking = true;
        step.send(question, Request::Provider(ProviderCall::Release(node_class::for_provider(name, class))), None);
    }
}

/// A failure leaves the class as it is.
pub fn record(memory: &mut Memory, name: &Text, reply: Reply, now: Timestamp) -> Result<(), String> {
    memory.agenda.wake(Job::Resolution(name.clone()));
    let Some(state) = memory.classes.get_mut(name).filter(|state| state.is_asking) else { return Ok(()) };
    state.is_asking = false;
    memory.agenda.wake(Job::NodeClass(name.clone()));
    match reply {
        Reply::Resolved(Ok(answer)) => {
            state.keeper = if answer.is_some() { Keeper::Tenon } else { Keeper::Other };
            (state.next_call, state.is_answered, state.is_writing) = (Some(now + REFRESH), true, false);
            state.hash = answer.as_ref().and_then(|answer| answer.hash.clone());
            state.unwritten = answer.map(|answer| (Stage::Metadata, *answer));
            memory.agenda.wake(Job::Verdicts);
        }
        Reply::Resolved(Err(error)) => {
            if state.keeper == Keeper::Unknown {
                state.keeper = Keeper::Tenon;
            }
            return Err(format!("the provider cannot resolve NodeClass {name}: {error}"));
        }
        Reply::Released(Ok(()) | Err(tenon_provider::Error::NotFound)) => state.is_released = true,
        Reply::Released(Err(error)) => return Err(format!("the provider cannot release NodeClass {name}: {error}")),
        _ => {}
    }
    Ok(())
}

/// Whether the class says what the provider would launch now, so that instances may be compared with it.
pub fn is_current(step: &Step, name: &str, class: &Value) -> bool {
    step.memory.classes.get(name).is_some_and(|state| match state.keeper {
        Keeper::Unknown => false,
        Keeper::Other => !node_class::is_stale(class),
        Keeper::Tenon => state.is_answered && state.unwritten.is_none() && node_class::is_ready(class),
    })
}
