//! Objects go in as JSON, and the snapshot is checked.

mod availability;
mod budgets;
mod changes;
mod files;
mod nodes;
mod overlays;
mod pods;
mod support;
mod volumes;
