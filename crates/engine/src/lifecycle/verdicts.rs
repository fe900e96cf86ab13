//! Asks the provider whether instances have drifted from their NodeClasses.

use jiff::SignedDuration;
use kube::ResourceExt;
use tenon_api::{Condition, NodeClaim};
use tenon_model::Labels;

use super::{for_provider_with_node, rounds::Lane};
use crate::{
    ObjectRef, ProviderCall, Reply, Request,
    agenda::Job,
    inquiry, node_class,
    step::{Memory, Step, as_reason, condition_of, name_of},
};

/// Leaves time for 5,000 nodes in a round.
const PAUSE: SignedDuration = SignedDuration::from_millis(20);

pub fn target() -> ObjectRef {
    inquiry::target("instances", "drift")
}

pub fn step(step: &mut Step) {
    let lane = Lane { target: target(), pause: PAUSE, rounds: |memory| &mut memory.verdicts, concerns: |_| true };
    let Some((claim, class)) = lane.next(step) else { return };
    if let Some(annotations) = migration(step, claim) {
        step.calls(claim).unwritten.extend(annotations);
        step.memory.agenda.wake(Job::Claim(name_of(claim).into()));
        step.has_come(step.now + PAUSE);
        return;
    }
    let class = node_class::for_provider(&claim.spec.node.node_class_ref.name, class);
    let call = ProviderCall::Drift(for_provider_with_node(step.inventory, claim), class);
    step.send(target(), Request::Provider(call), None);
}

/// Hashes of different versions cannot be compared, so a claim moves to its class's version before it is judged:
/// as up to date, unless it is already known to have drifted.
fn migration(step: &Step, claim: &NodeClaim) -> Option<Labels> {
    let hash = step.memory.classes.get(claim.spec.node.node_class_ref.name.as_str())?.hash.as_ref()?;
    let mut annotations = hash.annotations(step.config.node_class);
    let (key, version) = annotations.iter().find(|(key, _)| key.ends_with("-version"))?;
    if claim.annotations().get(key.as_str()).is_some_and(|known| known == version) {
        return None;
    }
    annotations.retain(|key, _| key.ends_with("-version") || condition_of(claim, Condition::DRIFTED).is_none());
    Some(annotations)
}

/// A failure leaves the last verdict standing.
pub fn record(Memory { verdicts, calls, agenda, .. }: &mut Memory, reply: Reply) -> Result<(), String> {
    let name = verdicts.last();
    agenda.wake(Job::Verdicts);
    // Whatever the answer, the catalog may have changed since the claim was last judged.
    agenda.wake(Job::Claim(name.clone()));
    match (reply, verdicts.calls_of_last(calls)) {
        (Reply::Drift(Ok(verdict)), Some(calls)) => {
            calls.verdict = Some(verdict.map(|reason| as_reason(reason, "NodeClassDrifted")));
        }
        (Reply::Drift(Err(error)), _) if error != tenon_provider::Error::NotFound => {
            return Err(format!("the provider cannot tell whether NodeClaim {name} has drifted: {error}"));
        }
        _ => {}
    }
    Ok(())
}
