//! From pending pods to NodeClaims.

mod assignments;
mod backlog;
mod batch;
mod executor;
mod postponement;
pub mod refusals;
mod settling;

pub use assignments::{Assignments, keep_annotation, restore};
pub use backlog::Backlog;
pub use batch::{Batch, step, with_inputs};
pub use executor::{Requested, claim_for, claim_from_template, create, execute, request, unused_name};
pub use postponement::postpone;
pub use refusals::RefusedPods;
pub use settling::{Settling, assume_bound};
