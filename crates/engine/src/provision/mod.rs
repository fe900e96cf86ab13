//! From pending pods to NodeClaims.

mod assignments;
mod batch;
mod executor;

pub use assignments::{Assignments, keep_annotation, restore};
pub use batch::{Batch, step};
pub use executor::{Requested, create, execute};
