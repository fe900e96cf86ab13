//! The engine against an API server held in memory.

mod lifecycle;
mod provisioning;
mod steering;
mod world;
