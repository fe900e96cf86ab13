//! Carries taints from Cluster API's objects to the Nodes of their workload clusters.
//!
//! Only `shell` does I/O. It folds objects into a `Hierarchy`, and sends the writes that a `Round` lists.

mod autoscaler;
mod decide;
mod hierarchy;
pub mod keys;
mod level;
mod list;
mod members;
mod node;
mod object;
mod pacing;
mod parent;
mod resolve;
mod round;
mod shell;
#[cfg(test)]
mod tests;

pub use list::{Role, from_annotation, from_field};
pub use pacing::Budget;
pub use shell::{Settings, run};
