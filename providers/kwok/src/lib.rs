//! Simulated instances that exist only as Node objects.

pub mod catalog;
