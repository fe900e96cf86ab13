//! How a call can fail.

use crate::Market;

/// The variant decides what Tenon does next. Messages reach users in conditions, events and logs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The instance is certainly gone. Tenon releases its Node and its claim.
    #[error("the instance does not exist")]
    NotFound,
    /// Nothing that the claim allows can be had now. Tenon deletes the claim, plans its pods again, and avoids
    /// the sold-out offerings for three minutes.
    #[error("{message}")]
    InsufficientCapacity {
        message: String,
        /// If it is empty, every offering that the claim allows is taken to be sold out, for the claim's pool only.
        sold_out: Vec<Market>,
    },
    /// The NodeClass cannot launch anything yet. Tenon deletes the claim.
    #[error("{0}")]
    NodeClassNotReady(String),
    /// A launch failed for a known cause. Tenon retries, and puts both fields on the claim's `Launched` condition.
    #[error("{message}")]
    Launch {
        /// One word in upper camel case, such as `QuotaExceeded`.
        reason: String,
        message: String,
    },
    /// The launch is under way, but the instance has no provider ID yet. Tenon counts no failure, asks again every
    /// two seconds, and allows the launch 30 minutes instead of five.
    #[error("{0}")]
    Pending(String),
    /// A setting, a NodeClass or a saved catalog is wrong. The message names the field and the fix. A command exits
    /// with status 2; a running controller retries.
    #[error("{0}")]
    Invalid(String),
    /// Tenon retries.
    #[error("{0}")]
    Other(String),
}
