//! The engine against an API server held in memory.

mod backlog;
mod buffers;
mod conditions;
mod disruption;
mod election;
mod garbage_collection;
mod health;
mod hold;
mod in_place;
mod interruptions;
mod launch_failures;
mod lifecycle;
mod node_classes;
mod postponement;
mod provisioning;
mod real_nodes;
mod registration;
mod removal;
mod runtime;
mod static_pools;
mod steering;
mod takeover;
mod unconfirmed_launches;
mod updates;
pub mod world;
