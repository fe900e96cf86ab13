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
mod observed;
mod onlooker;
mod outbox;
mod overlay;
mod pool;
mod provision;
mod resolution;
mod roll_call;
mod static_pool;
mod status;
mod steering;
mod step;
#[cfg(test)]
mod tests;
mod view;
mod witness;

pub use config::Config;
pub use disruption::{Appraisal, Books, PoolCost, Summary as MoveSummary};
pub use engine::Engine;
pub use lease::{Elector, Leadership, Lease, Rival};
pub use lifecycle::for_provider_with_node as claim_for_provider;
pub use message::{
    ClaimIdentity, Event, Fact, Gauges, ObjectRef, Observation, Output, PodIdentity, PoolGauges, ProviderCall, Read,
    Reply, Request, Version, Write,
};
pub use mirror::version_of;
pub use node_class::for_provider as class_for_provider;
pub use onlooker::Onlooker;
pub use provision::{Assignments, restore as restore_assignments};
pub use status::Status;
pub use steering::release;
pub use view::View;
pub use witness::Transition;
