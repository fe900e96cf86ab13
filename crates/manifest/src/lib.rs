//! Reads manifests, as people and tools write them, into an inventory.

mod check;
mod documents;
mod error;
mod kinds;
mod limits;
mod locate;
mod reader;
mod source;
mod spelling;
mod workload;

pub use error::Error;
pub use reader::{Manifests, Reader};
pub use source::{name as file_name, text as file_text};
