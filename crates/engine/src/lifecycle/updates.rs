//! Has the provider change in place what it can, such as an instance's tags.

use jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::json;
use tenon_api::{Condition, NodeClaim};

use super::{for_provider_with_node, rounds::Lane};
use crate::{
    ObjectRef, ProviderCall, Reply, Request,
    agenda::Job,
    inquiry, node_class,
    step::{Memory, Step, Subject, has_reached, name_of},
};

/// Each call may write to the cloud, so this is as slow as leaves time for 5,000 nodes in a round.
const PAUSE: SignedDuration = SignedDuration::from_millis(50);

pub fn target() -> ObjectRef {
    inquiry::target("instances", "update")
}

fn is_registered(claim: &NodeClaim) -> bool {
    has_reached(claim, Condition::REGISTERED)
}

pub fn step(step: &mut Step) {
    let lane = Lane { target: target(), pause: PAUSE, rounds: |memory| &mut memory.updates, concerns: is_registered };
    let Some((claim, class)) = lane.next(step) else { return };
    let class = node_class::for_provider(&claim.spec.node.node_class_ref.name, class);
    let call = ProviderCall::Update(for_provider_with_node(step.inventory, claim), class);
    step.send(target(), Request::Provider(call), None);
}

/// Queues a claim that has just registered, and writes the annotations that it is owed.
pub fn follow(step: &mut Step, claim: &NodeClaim) {
    let calls = step.calls(claim);
    calls.unwritten.retain(|key, value| claim.annotations().get(key.as_str()).is_none_or(|known| known != value));
    let patch = (!calls.unwritten.is_empty()).then(|| json!({"metadata": {"annotations": calls.unwritten}}));
    if is_registered(claim) && !std::mem::replace(&mut calls.was_registered, true) {
        step.memory.updates.waiting.insert(name_of(claim).into());
        step.memory.agenda.wake(Job::Verdicts);
    }
    if let Some(patch) = patch {
        step.patch(claim.target(), patch, None);
    }
}

/// A failure is tried again in the next round.
pub fn record(Memory { updates, calls, agenda, .. }: &mut Memory, reply: Reply) -> Result<(), String> {
    let name = updates.last();
    agenda.wake(Job::Verdicts);
    match (reply, updates.calls_of_last(calls)) {
        (Reply::Updated(Ok(annotations)), Some(calls)) if !annotations.is_empty() => {
            calls.unwritten.extend(annotations);
            agenda.wake(Job::Claim(name.clone()));
        }
        (Reply::Updated(Err(error)), _) if error != tenon_provider::Error::NotFound => {
            return Err(format!("the provider cannot update the instance of NodeClaim {name}: {error}"));
        }
        _ => {}
    }
    Ok(())
}
