//! Deletes an interrupted claim, and has its pods planned at once.

use jiff::Timestamp;
use tenon_api::{NodeClaim, keys};
use tenon_inventory::NodeRecord;
use tenon_model::Text;
use tenon_provider::{Interruption, Response};

use super::failures;
use crate::{
    Fact,
    agenda::Job,
    lifecycle, notes,
    step::{Memory, Step, Subject, label_of, name_of},
};

/// What the API server has yet to store about one claim.
pub struct Duty {
    uid: Text,
    /// As metrics spell it.
    reason: Text,
    ends_drain: bool,
    /// The claim was not being deleted, so its pods have no other node yet.
    was_live: bool,
    /// When the provider said so. It hears nothing of a Node's condition, which stays until it is acted on.
    pub heard: Option<Timestamp>,
}

pub fn hear(step: &mut Step, claim: &NodeClaim, news: &Interruption) {
    notes::record_sold_out_everywhere(step, &news.sold_out);
    if failures::is_held(step, claim, news) {
        return;
    }
    let now = step.now;
    if let Some(duty) = take_on(step, claim, news.reason, &news.message, news.response) {
        duty.heard.get_or_insert(now);
        step.memory.agenda.wake(Job::Claim(name_of(claim).into()));
    }
}

fn take_on<'a>(
    step: &'a mut Step,
    claim: &NodeClaim,
    reason: &'static str,
    message: &str,
    response: Response,
) -> Option<&'a mut Duty> {
    let is_warning = response != Response::Nothing;
    step.publish(claim, is_warning, reason, || message.to_owned());
    if let Some(node) = step.inventory.node_of(claim) {
        step.publish(node, is_warning, reason, || message.to_owned());
    }
    if !is_warning {
        return None;
    }
    let duty = step.memory.interruptions.duties.entry(name_of(claim).into()).or_insert_with(|| Duty {
        uid: claim.uid_text(),
        reason: metric_reason(reason, response),
        ends_drain: false,
        was_live: claim.metadata.deletion_timestamp.is_none(),
        heard: None,
    });
    duty.ends_drain |= response == Response::Terminate;
    Some(duty)
}

/// Returns whether the claim is about to be deleted, so that nothing else is worth doing for it.
pub fn respond(step: &mut Step, claim: &NodeClaim, node: Option<&NodeRecord>) -> bool {
    let name = name_of(claim);
    if step.memory.interruptions.duties.get(name).is_some_and(|duty| duty.uid != claim.uid_text()) {
        forget(step.memory, name);
    }
    super::claim_news(step, claim);
    for sign in &step.config.interruption_conditions {
        if node.and_then(|node| node.condition(&sign.condition)).is_some_and(|condition| condition.status == "True") {
            take_on(step, claim, sign.reason, &format!("The Node has the condition {}", sign.condition), sign.response);
        }
    }
    let Some(duty) = step.memory.interruptions.duties.get(name) else { return false };
    let (ends_drain, reason) = (duty.ends_drain, duty.reason.clone());
    if claim.metadata.deletion_timestamp.is_none() {
        let (pool, capacity_type) = (label_of(claim, keys::NODE_POOL), label_of(claim, keys::CAPACITY_TYPE));
        step.delete(claim, Some(Fact::ClaimInterrupted { claim: name.into(), pool, capacity_type, reason }));
        return true;
    }
    if step.memory.interruptions.duties.get_mut(name).is_some_and(|duty| std::mem::take(&mut duty.was_live)) {
        step.memory.batch.close(&mut step.memory.agenda, step.now);
    }
    if !ends_drain || !lifecycle::end_drain(step, claim) {
        forget(step.memory, name);
    }
    false
}

pub fn forget(memory: &mut Memory, claim: &str) {
    if memory.interruptions.duties.remove(claim).is_some() {
        memory.agenda.wake(Job::Interruptions);
    }
}

/// The Event's reason in snake case, except where Karpenter's dashboards know another word.
fn metric_reason(event: &str, response: Response) -> Text {
    Text::new_static(match (event, response) {
        ("InstanceStopping", _) => "instance_stopped",
        ("InstanceTerminating", _) => "instance_terminated",
        ("CapacityReservationInstanceInterrupted", _) => "capacity_reservation_interrupted",
        _ if failures::is_failure(event, response) => "instance_status",
        ("InstanceUnhealthy", _) => "scheduled_change",
        _ => {
            let spell = |(at, letter): (usize, char)| {
                (at > 0 && letter.is_ascii_uppercase()).then_some('_').into_iter().chain([letter.to_ascii_lowercase()])
            };
            return event.char_indices().flat_map(spell).collect();
        }
    })
}
