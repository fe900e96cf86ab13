//! The engine against an API server held in memory.

mod backlog;
mod buffers;
mod collection;
mod disruption;
mod election;
mod health;
mod hold;
mod in_place;
mod interruptions;
mod lifecycle;
mod node_classes;
mod postponement;
mod provisioning;
mod real_nodes;
mod registration;
mod removal;
mod setbacks;
mod standing;
mod static_pools;
mod steering;
mod stragglers;
mod takeover;
mod updates;
pub mod world;
