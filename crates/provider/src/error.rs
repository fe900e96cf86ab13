//! How a call can fail.

/// The variant decides what Tenon does next. Messages reach users in conditions, events and logs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The instance is certainly gone. Tenon releases its Node and its claim.
    #[error("the instance does not exist")]
    NotFound,
    /// Nothing that the claim allows can be had now. Tenon deletes the claim and plans its pods again, so the
    /// catalog should now show those offerings as unavailable.
    #[error("{0}")]
    InsufficientCapacity(String),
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
    /// Tenon retries.
    #[error("{0}")]
    Other(String),
}
