//! Collects the engine's outputs until the caller takes them.

use jiff::Timestamp;

use crate::{
    event::{Event, EventReason},
    message::Output,
    objects::ObjectRef,
    runtime::EventLimiter,
    telemetry::Telemetry,
};

#[derive(Default)]
pub struct Outputs {
    list: Vec<Output>,
    limiter: EventLimiter,
}

impl Outputs {
    pub fn push(&mut self, output: Output) {
        self.list.push(output);
    }

    pub fn take(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.list)
    }

    pub fn report(&mut self, telemetry: Telemetry) {
        self.push(Output::Telemetry(telemetry));
    }

    pub fn report_problem(&mut self, about: Option<ObjectRef>, message: impl ToString) {
        self.report(Telemetry::Problem { about, message: message.to_string() });
    }

    /// If not, there is no need to write the event's message.
    pub fn has_room_for(&self, reason: &EventReason, now: Timestamp) -> bool {
        self.limiter.has_token(reason.bucket(), now)
    }

    pub fn record_event(&mut self, event: Event, now: Timestamp) {
        let identity = (&event.uid, event.reason.as_str(), &event.message);
        if self.limiter.admit(event.reason.bucket(), identity, event.interval(), now) {
            self.push(Output::Event(event));
        }
    }
}
