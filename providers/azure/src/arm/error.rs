//! How a request to Azure can fail.

use std::{fmt, time::Duration};

use reqwest::StatusCode;
use serde::Deserialize;

/// A proxy's error page can be of any length.
const LONGEST_MESSAGE: usize = 1200;

/// The error object of a response, an operation or a machine.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Fault {
    code: Option<String>,
    message: Option<String>,
    details: Option<Vec<Fault>>,
}

impl Fault {
    /// AKS sends some errors without the `error` wrapper.
    pub fn of_response(body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Wrapped {
            error: Fault,
        }
        let wrapped = serde_json::from_slice(body).map(|Wrapped { error }| error);
        wrapped.or_else(|_| serde_json::from_slice(body)).unwrap_or_default()
    }

    pub fn code(&self) -> &str {
        self.code.as_deref().unwrap_or("UnknownError")
    }

    pub fn message(&self) -> &str {
        self.message.as_deref().unwrap_or("Azure gave no cause")
    }

    /// AKS wraps the error of the compute service.
    pub fn cause(&self) -> &Self {
        self.details.iter().flatten().next().unwrap_or(self)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:.LONGEST_MESSAGE$}", self.code(), self.message())?;
        self.details.iter().flatten().take(1).try_for_each(|cause| write!(f, " ({cause})"))
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ArmError {
    #[error("Azure answered {request} with {}, {fault}", status.as_u16())]
    Refused { request: String, status: StatusCode, fault: Fault },
    #[error("Azure throttles {request} for another {} s", wait.as_secs().max(1))]
    Throttled { request: String, wait: Duration },
    /// The request may have been carried out all the same.
    #[error("Azure did not answer {request}: {cause}")]
    Unanswered { request: String, cause: String },
    #[error("cannot use Azure's answer to {request}: {cause}")]
    Unusable { request: String, cause: String },
    #[error("cannot sign in to Azure: {cause}")]
    SignIn { cause: String, is_lasting: bool },
    #[error("Azure's operation failed with {0}")]
    Failed(Fault),
}

impl ArmError {
    pub fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Refused { status, .. } => Some(*status),
            _ => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.status() == Some(StatusCode::NOT_FOUND)
    }

    pub fn is_forbidden(&self) -> bool {
        self.status() == Some(StatusCode::FORBIDDEN)
    }

    pub fn is_transient(&self) -> bool {
        match self {
            Self::Refused { status, .. } => matches!(status.as_u16(), 408 | 429 | 500 | 502..=504),
            Self::Throttled { .. } | Self::Unanswered { .. } => true,
            Self::Unusable { .. } | Self::SignIn { .. } | Self::Failed(_) => false,
        }
    }
}

impl From<ArmError> for tenon_provider::Error {
    fn from(error: ArmError) -> Self {
        Self::Other(error.to_string())
    }
}

/// An error and its sources, outermost first.
pub fn chain<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}
