//! Lets one request at a time out for each object, and spaces its retries.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tenon_inventory::Kind;

use crate::{Fact, ObjectRef, Output, Request, Version, Write};

/// How long a watch gets to show a write, or the change that made it conflict, before it is tried again.
const WATCH_LAG: SignedDuration = SignedDuration::from_secs(1);

/// Doubles from `first` with each failure, up to `longest`.
pub fn back_off(failures: u32, first: SignedDuration, longest: SignedDuration) -> SignedDuration {
    longest.min(first * (1 << failures.saturating_sub(1).min(16)))
}

#[derive(Default)]
pub struct Outbox {
    pub outputs: Vec<Output>,
    gates: BTreeMap<ObjectRef, Gate>,
}

#[derive(Default)]
struct Gate {
    sent: Option<Sent>,
    failures: u32,
    closed_until: Option<Timestamp>,
    /// The wait is for news of the object, as opposed to a sick server.
    opens_on_change: bool,
    refusal: Option<String>,
}

#[derive(Clone)]
pub struct Sent {
    /// The object's version when the request was made.
    pub version: Option<Version>,
    pub is_eviction: bool,
    /// Reported if the write succeeds.
    pub fact: Option<Fact>,
}

pub enum Outcome {
    /// There is something new to act on.
    Progress,
    /// The object is not as it was last seen.
    Stale,
    Failed,
}

pub enum Availability {
    Free,
    InFlight,
    Until(Timestamp),
}

impl Outbox {
    pub fn availability(&self, target: &ObjectRef, now: Timestamp) -> Availability {
        match self.gates.get(target) {
            Some(Gate { sent: Some(_), .. }) => Availability::InFlight,
            Some(Gate { closed_until: Some(time), .. }) if *time > now => Availability::Until(*time),
            _ => Availability::Free,
        }
    }

    /// The last request for the object was refused or went unanswered.
    pub fn has_failed(&self, target: &ObjectRef) -> bool {
        self.gates.get(target).is_some_and(|gate| gate.sent.is_none() && !gate.opens_on_change)
    }

    /// What the API server said when it refused a write to the object, until one succeeds.
    pub fn refusal(&self, target: &ObjectRef) -> Option<&str> {
        self.gates.get(target)?.refusal.as_deref()
    }

    pub fn record_refusal(&mut self, target: &ObjectRef, message: &str) {
        if let Some(gate) = self.gates.get_mut(target) {
            gate.refusal = Some(message.to_owned());
        }
    }

    pub fn in_flight(&self) -> impl Iterator<Item = &ObjectRef> {
        self.gates.iter().filter(|(_, gate)| gate.sent.is_some()).map(|(target, _)| target)
    }

    pub fn send(&mut self, target: ObjectRef, request: Request, version: Option<Version>, fact: Option<Fact>) {
        let is_eviction = matches!(request, Request::Api(Write::Evict { .. }));
        self.gates.entry(target.clone()).or_default().sent = Some(Sent { version, is_eviction, fact });
        self.outputs.push(Output::Request(target, request));
    }

    pub fn report(&mut self, fact: Fact) {
        self.outputs.push(Output::Fact(fact));
    }

    pub fn in_flight_for(&self, target: &ObjectRef) -> Option<Sent> {
        self.gates.get(target)?.sent.clone()
    }

    pub fn settle(&mut self, target: &ObjectRef, outcome: Outcome, now: Timestamp) {
        let (first, longest) = match (&outcome, target.kind) {
            (Outcome::Progress, _) => return drop(self.gates.remove(target)),
            (Outcome::Stale, _) => (WATCH_LAG, SignedDuration::from_secs(30)),
            // A disruption budget refuses an eviction only until another pod is ready, which is often at once.
            (Outcome::Failed, Kind::Pod) => (SignedDuration::from_millis(100), SignedDuration::from_secs(10)),
            (Outcome::Failed, _) => (SignedDuration::from_millis(500), SignedDuration::from_secs(30)),
        };
        let gate = self.gates.entry(target.clone()).or_default();
        gate.sent = None;
        gate.failures += 1;
        gate.closed_until = Some(now + back_off(gate.failures, first, longest));
        gate.opens_on_change = matches!(outcome, Outcome::Stale);
    }

    pub fn object_changed(&mut self, target: &ObjectRef, exists: bool) {
        if self.gates.get(target).is_some_and(|gate| gate.sent.is_none() && (gate.opens_on_change || !exists)) {
            self.gates.remove(target);
        }
    }
}
