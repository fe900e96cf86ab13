//! The engine against an API server held in memory.

mod lifecycle;
mod provisioning;
mod setbacks;
mod steering;
mod takeover;
mod world;
