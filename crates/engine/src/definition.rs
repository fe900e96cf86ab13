//! Makes sure that the NodeClaim CRD is not being deleted, before anything is drained or terminated.
//!
//! Deleting the CRD deletes every claim. A watch of the CRD could show that later than the claims' own watch, so each
//! removal waits for a read that began after it was first wanted. One read serves all that wait.

use std::collections::BTreeSet;

use crate::{
    ObjectRef, Read, Reply, Request,
    agenda::Job,
    inquiry,
    step::{Memory, Step},
};

#[derive(Default)]
pub struct Definition {
    reads: u64,
    /// The latest read that found the CRD in place.
    passed: u64,
    deleting: bool,
    waiting: BTreeSet<Job>,
}

/// The first read that can answer a question.
#[derive(Clone, Copy)]
pub struct Ticket(u64);

impl Definition {
    pub fn ticket(&self) -> Ticket {
        Ticket(self.reads + 1)
    }

    pub fn is_deleting(&self) -> bool {
        self.deleting
    }
}

pub fn target() -> ObjectRef {
    inquiry::target("definition", "nodeclaims.karpenter.sh")
}

/// Whether the removal may go ahead. If not, the job runs again when there is news.
pub fn permits(step: &mut Step, Ticket(read): Ticket) -> bool {
    let permitted = step.memory.definition.passed >= read;
    if !permitted {
        step.memory.definition.waiting.insert(step.job.clone());
        step.memory.agenda.wake(Job::Definition);
    }
    permitted
}

pub fn step(step: &mut Step) {
    if !step.memory.definition.waiting.is_empty() && step.can_send(&target()) {
        step.memory.definition.reads += 1;
        step.send(target(), Request::Read(Read::ClaimDefinition), None);
    }
}

pub fn record(Memory { definition, agenda, .. }: &mut Memory, reply: Reply) -> Result<(), String> {
    agenda.wake(Job::Definition);
    let deleting = match reply {
        Reply::Definition { deleting } => deleting,
        Reply::Failed { message, .. } => {
            return Err(format!("no node is removed until Tenon can list customresourcedefinitions: {message}"));
        }
        _ => return Ok(()),
    };
    if !(deleting && definition.deleting) {
        std::mem::take(&mut definition.waiting).into_iter().for_each(|job| agenda.wake(job));
    }
    definition.deleting = deleting;
    if deleting {
        return Err("the NodeClaim CRD is being deleted, so no node is drained or terminated".into());
    }
    definition.passed = definition.reads;
    Ok(())
}
