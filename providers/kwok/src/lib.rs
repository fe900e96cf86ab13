//! Simulated instances that exist only as Node objects.

pub mod catalog;
mod choice;
mod node;
mod provider;
mod sold_out;

pub use provider::Kwok;
