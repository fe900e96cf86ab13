//! Simulated instances that exist only as Node objects.

pub mod catalog;
mod choice;
mod node;
mod plugin;
mod provider;
mod sold_out;
mod stock;

pub use plugin::{KwokPlugin, simulate};
