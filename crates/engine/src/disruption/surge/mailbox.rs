//! Holds the reply about a pod's Deployment until its move runs again.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tenon_inventory::PodRecord;

use crate::{
    ObjectRef, Reply, Request,
    agenda::Job,
    inquiry,
    step::{Memory, Step},
};

const TOPIC: &str = "surge";

#[derive(Default)]
pub struct Mailbox(BTreeMap<ObjectRef, Letter>);

struct Letter {
    job: Job,
    sent: Timestamp,
    reply: Option<Reply>,
}

pub fn is_asking(target: &ObjectRef) -> bool {
    target.name.namespace == TOPIC
}

/// Returns whether the request went out.
pub fn ask(step: &mut Step, pod: &PodRecord, request: Request) -> bool {
    let (target, now) = (inquiry::target(TOPIC, &pod.uid), step.now);
    let is_free = step.can_send(&target);
    if is_free {
        let letters = &mut step.memory.surges.0;
        // A move may end before its replies come.
        letters.retain(|_, letter| now.duration_since(letter.sent) < super::TIMEOUT);
        letters.insert(target.clone(), Letter { job: step.job.clone(), sent: now, reply: None });
        step.send(target, request, None);
    }
    is_free
}

pub fn take_reply(step: &mut Step, pod: &PodRecord) -> Option<Reply> {
    let target = inquiry::target(TOPIC, &pod.uid);
    step.can_send(&target).then(|| {
        let reply = step.memory.surges.0.remove(&target).and_then(|letter| letter.reply);
        reply.unwrap_or_else(|| Reply::Failed { status: None, message: "the request was withdrawn".into() })
    })
}

pub fn record(Memory { surges, agenda, .. }: &mut Memory, target: &ObjectRef, reply: Reply) {
    if let Some(letter) = surges.0.get_mut(target) {
        letter.reply = Some(reply);
        agenda.wake(letter.job.clone());
    }
}
