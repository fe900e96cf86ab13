//! Finds Nodes that joined too late for the watch to have shown them.
//!
//! Nodes cannot be selected by provider ID, so one read serves all the claims that wait.

use std::collections::BTreeSet;

use tenon_model::Text;

use crate::{
    ObjectRef, Read, Reply, Request,
    agenda::Job,
    inquiry,
    step::{Memory, Step},
};

#[derive(Default)]
pub struct RollCall {
    reads: u64,
    /// The latest read that was answered, and what it found.
    answered: u64,
    provider_ids: BTreeSet<Text>,
    waiting: BTreeSet<Job>,
}

/// The first read that can answer a question.
#[derive(Clone, Copy)]
pub struct Ticket(u64);

impl RollCall {
    pub fn ticket(&self) -> Ticket {
        Ticket(self.reads + 1)
    }
}

pub fn target() -> ObjectRef {
    inquiry::target("nodes", "unregistered")
}

/// Whether an unregistered Node has this provider ID. If that is not yet known, the job runs again when there is news.
pub fn finds(step: &mut Step, Ticket(read): Ticket, provider_id: &str) -> Option<bool> {
    if step.memory.roll_call.answered >= read {
        return Some(step.memory.roll_call.provider_ids.contains(provider_id));
    }
    step.memory.roll_call.waiting.insert(step.job.clone());
    if step.can_send(&target()) {
        step.memory.roll_call.reads += 1;
        step.send(target(), Request::Read(Read::UnregisteredNodes), None);
    }
    None
}

pub fn record(Memory { roll_call, agenda, .. }: &mut Memory, reply: Reply) -> Result<(), String> {
    std::mem::take(&mut roll_call.waiting).into_iter().for_each(|job| agenda.wake(job));
    match reply {
        Reply::Nodes(provider_ids) => {
            roll_call.answered = roll_call.reads;
            roll_call.provider_ids = provider_ids.into_iter().collect();
        }
        Reply::Failed { message, .. } => return Err(format!("cannot list the Nodes: {message}")),
        _ => {}
    }
    Ok(())
}
