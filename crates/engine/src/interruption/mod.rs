//! Listens for the provider's news of interruptions. Each question acknowledges the last answer.

mod failures;
mod response;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_api::NodeClaim;
use tenon_model::Text;
use tenon_provider::Interruption;

pub use self::response::{forget, respond};
use self::{failures::Failures, response::Duty};
use crate::{
    ObjectRef, ProviderCall, Reply, Request,
    agenda::Job,
    inquiry,
    lifecycle::provider_id,
    step::{Memory, Step},
};

/// From one question to the next. A provider that has waited for its news is therefore asked again at once.
const PAUSE_AFTER_NEWS: SignedDuration = SignedDuration::from_millis(50);
const PAUSE_AFTER_NONE: SignedDuration = SignedDuration::from_secs(1);
/// A claim that refuses every write must not keep the others from their two minutes' warning.
const LONGEST_HOLD: SignedDuration = SignedDuration::from_mins(1);
/// As long as a launch may take to be recorded.
const KEPT_FOR: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default)]
pub struct Interruptions {
    asked: Timestamp,
    next_call: Timestamp,
    /// News that no claim has yet answered to, by instance, with the time when it came.
    unclaimed: BTreeMap<Text, Vec<(Timestamp, Interruption)>>,
    has_news: bool,
    failures: Failures,
    /// By the claim's name.
    duties: BTreeMap<Text, Duty>,
}

pub fn target() -> ObjectRef {
    inquiry::target("instances", "interruptions")
}

pub fn step(step: &mut Step) {
    let (inventory, config, now) = (step.inventory, step.config, step.now);
    if std::mem::take(&mut step.memory.interruptions.has_news) {
        let claims = || inventory.claims().filter(|claim| config.serves(&claim.spec.node.node_class_ref));
        claims().for_each(|claim| claim_news(step, claim));
        if claims().all(|claim| provider_id(claim).is_some()) {
            step.memory.interruptions.unclaimed.clear();
        }
    }
    let state = &mut step.memory.interruptions;
    state.unclaimed.retain(|_, news| news.iter().any(|(came, _)| now < *came + KEPT_FOR));
    let held_until = state.duties.values().filter_map(|duty| Some(duty.heard? + LONGEST_HOLD)).max();
    let next_call = state.next_call.max(held_until.unwrap_or_default());
    if step.has_come(next_call) && step.can_send(&target()) {
        step.memory.interruptions.asked = now;
        step.send(target(), Request::Provider(ProviderCall::Interruptions), None);
    }
}

/// What news may call an instance.
fn names_of(provider_id: &str) -> [&str; 2] {
    [provider_id, provider_id.rsplit('/').next().unwrap_or(provider_id)]
}

/// Takes up the news that is about this claim's instance.
fn claim_news(step: &mut Step, claim: &NodeClaim) {
    let Some(id) = provider_id(claim).filter(|_| !step.memory.interruptions.unclaimed.is_empty()) else { return };
    let created = claim.metadata.creation_timestamp.as_ref().map(|time| time.0);
    for name in names_of(id) {
        for (came, news) in step.memory.interruptions.unclaimed.remove(name).unwrap_or_default() {
            // A provider may use an ID again, so news that has waited is not about a later claim.
            if came == step.now || created <= Some(came) {
                response::hear(step, claim, &news);
            }
        }
    }
}

pub fn record(memory: &mut Memory, reply: Reply, now: Timestamp) -> Result<(), String> {
    memory.agenda.wake(Job::Interruptions);
    let (state, Reply::Interruptions(answer)) = (&mut memory.interruptions, reply) else { return Ok(()) };
    let answer = answer.map_err(|error| format!("the provider cannot listen for interruptions: {error}"))?;
    state.failures.record(&answer, now);
    state.has_news = !answer.is_empty();
    state.next_call = state.asked + if state.has_news { PAUSE_AFTER_NEWS } else { PAUSE_AFTER_NONE };
    for news in answer.into_iter().filter(|news| !news.instance.is_empty()) {
        let known = state.unclaimed.entry(news.instance.clone()).or_default();
        known.retain(|(_, earlier)| *earlier != news);
        known.push((now, news));
    }
    Ok(())
}
