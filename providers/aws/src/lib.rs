//! Nodes as EC2 instances.

mod api;
mod bootstrap;
mod catalog;
mod class;
mod plugin;
mod provider;
mod settings;

pub use plugin::Aws;
