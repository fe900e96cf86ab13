//! Asks the provider whether instances have drifted from their NodeClasses, one at a time.
//!
//! The question is not addressed to the claim, so a slow answer holds up none of the claim's writes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tenon_api::NodeClaim;
use tenon_inventory::Kind;
use tenon_model::Text;

use super::{for_provider, provider_id};
use crate::{
    ProviderCall, Reply, Request, Target, Version,
    agenda::Job,
    inquiry,
    mirror::stored_version,
    node_class,
    step::{Memory, Step, name_of},
};

/// Karpenter's figure.
const ROUND: SignedDuration = SignedDuration::from_mins(5);
/// Leaves time for 5,000 nodes in a round.
const PAUSE: SignedDuration = SignedDuration::from_millis(20);
/// The longest reason that a condition can have.
const LONGEST_REASON: usize = 1024;

#[derive(Default)]
pub struct Verdicts {
    /// When each NodeClass's last round began, and its version then.
    rounds: BTreeMap<Text, (Timestamp, Option<Version>)>,
    waiting: BTreeSet<Text>,
    /// The name and UID of the claim that was last asked about. The next is the one after it, so that none starves.
    asked: (Text, Text),
    next_call: Option<Timestamp>,
}

pub fn target() -> Target {
    inquiry::target("instances", "drift")
}

pub fn step(step: &mut Step) {
    begin_rounds(step);
    let Verdicts { waiting, next_call, .. } = &step.memory.verdicts;
    if waiting.is_empty() || next_call.is_some_and(|time| !step.has_come(time)) || !step.can_send(&target()) {
        return;
    }
    while let Some(name) = step.memory.verdicts.take_next() {
        let claim = step.inventory.claim(&name).filter(|claim| claim.metadata.deletion_timestamp.is_none());
        let Some(claim) = claim else { continue };
        let class_name = Text::from(&claim.spec.node.node_class_ref.name);
        let Some(class) = step.inventory.class(&class_name) else { continue };
        step.memory.verdicts.asked = (name, step.calls(claim).uid.clone());
        step.memory.verdicts.next_call = Some(step.now + PAUSE);
        let call = ProviderCall::Drift(for_provider(claim), node_class::for_provider(&class_name, class));
        return step.send(target(), Request::Provider(call), None);
    }
}

impl Verdicts {
    fn take_next(&mut self) -> Option<Text> {
        let later = self.waiting.range::<Text, _>(&self.asked.0..).find(|name| **name != self.asked.0);
        let next = later.or(self.waiting.first())?.clone();
        self.waiting.take(&next)
    }
}

fn begin_rounds(step: &mut Step) {
    let inventory = step.inventory;
    step.memory.verdicts.rounds.retain(|name, _| inventory.class(name).is_some());
    for name in inventory.classes().filter_map(|class| class["metadata"]["name"].as_str()) {
        let version = stored_version(inventory, &Target::cluster_wide(Kind::NodeClass, name));
        let last = step.memory.verdicts.rounds.get(name).copied();
        if last.is_none_or(|(began, about)| about != version || step.has_come(began + ROUND)) {
            let is_due = |claim: &&NodeClaim| {
                let class = &claim.spec.node.node_class_ref;
                class.name == name && step.config.serves(class) && provider_id(claim).is_some()
            };
            let claims = inventory.claims().map(|claim| &**claim).filter(is_due);
            step.memory.verdicts.waiting.extend(claims.map(|claim| name_of(claim).into()));
            step.memory.verdicts.rounds.insert(name.into(), (step.now, version));
            step.has_come(step.now + ROUND);
        }
    }
}

/// An API server would refuse the whole status for a reason of another form.
fn as_reason(reason: Text) -> Text {
    let is_word =
        reason.starts_with(|c: char| c.is_ascii_alphabetic()) && reason.chars().all(|c| c.is_ascii_alphanumeric());
    if is_word && reason.len() <= LONGEST_REASON { reason } else { Text::new_static("NodeClassDrifted") }
}

/// A failure leaves the last verdict standing.
pub fn record(Memory { verdicts, calls, agenda, .. }: &mut Memory, reply: Reply) -> Result<(), String> {
    let (name, uid) = &verdicts.asked;
    agenda.wake(Job::Verdicts);
    // Whatever the answer, the catalog may have changed since the claim was last judged.
    agenda.wake(Job::Claim(name.clone()));
    match (reply, calls.get_mut(name).filter(|calls| calls.uid == *uid)) {
        (Reply::Drift(Ok(verdict)), Some(calls)) => calls.verdict = Some(verdict.map(as_reason)),
        (Reply::Drift(Err(error)), _) if error != tenon_provider::Error::NotFound => {
            return Err(format!("the provider cannot tell whether NodeClaim {name} has drifted: {error}"));
        }
        _ => {}
    }
    Ok(())
}
