//! The machinery under every controller. It knows no feature: its keys are type parameters.

mod cache;
mod event_limiter;
mod queue;
mod requests;
mod shared_read;
mod wait;

pub use self::{
    cache::Cache,
    event_limiter::EventLimiter,
    queue::WorkQueue,
    requests::{Availability, Outcome, Requests},
    shared_read::{ReadId, SharedRead},
    wait::{BackOff, Wait},
};
