//! The controller's decisions: observations in, requests out, no I/O.
//!
//! The [`Engine`] has no clock and no threads, so the same inputs always give the same outputs. Each job looks at
//! the present state of one object and asks for the next write. A change to an object, a reply or a timer puts the
//! jobs that depend on it back on the agenda. Whatever must survive a restart is on an API object.

mod agenda;
mod buffer;
mod changes;
mod collection;
mod config;
mod definition;
mod disruption;
mod engine;
mod events;
mod in_place;
mod inquiry;
mod interruption;
mod lease;
mod lifecycle;
mod message;
mod mirror;
mod node_class;
mod notes;
mod outbox;
mod overlay;
mod pool;
mod provision;
mod resolution;
mod roll_call;
mod static_pool;
mod steering;
mod step;
#[cfg(test)]
mod tests;

pub use config::Config;
pub use disruption::Summary as MoveSummary;
pub use engine::Engine;
pub use lease::{Elector, Lease, Rival, Standing};
pub use message::{
    ClaimIdentity, Event, Fact, Gauges, Observation, Output, PoolGauges, ProviderCall, Read, Reply, Request, Target,
    Version, Write,
};
pub use mirror::version_of;
pub use provision::{Assignments, restore as restore_assignments};
pub use steering::release;
