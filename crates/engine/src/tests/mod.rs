//! The engine against an API server held in memory.

mod collection;
mod election;
mod health;
mod lifecycle;
mod provisioning;
mod registration;
mod removal;
mod setbacks;
mod steering;
mod stragglers;
mod takeover;
mod world;
