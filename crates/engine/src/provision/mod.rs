//! From pending pods to NodeClaims.

mod assignments;
mod batch;
mod executor;
mod settling;

pub use assignments::{Assignments, keep_annotation, restore};
pub use batch::{Batch, step};
pub use executor::{Requested, claim_from_template, create, execute};
pub use settling::Settling;
