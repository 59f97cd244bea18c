//! Failures, sorted by what an app can do about them.

use psi_service::{Error, Refusal};
use psi_store::Error as StoreError;
use psi_transport::Error as TransportError;

/// A call failed. The detail names the cause and the remedy, and holds no contact, key or token.
#[derive(Debug, thiserror::Error, uniffi::Error)]
#[allow(missing_docs, reason = "the fields speak for themselves")]
pub enum PsiError {
    /// An address or a region cannot be used.
    #[error("{detail}")]
    InvalidArgument { detail: String },
    /// A server is out of reach or cannot answer now. Try again later.
    #[error("{detail}")]
    Unavailable { detail: String },
    /// The server is not the one that the address names.
    #[error("{detail}")]
    Untrusted { detail: String },
    /// The server does not accept the token.
    #[error("{detail}")]
    Unauthorized { detail: String },
    /// The call is over the daily budget, and nothing was charged.
    #[error("{detail}")]
    OverBudget { detail: String, left: u64, refills_in_seconds: u64 },
    /// The server said no for another reason.
    #[error("{detail}")]
    Refused { detail: String },
    /// The cache directory cannot be used.
    #[error("{detail}")]
    Storage { detail: String },
    /// The call does not go with this client's or this server's settings.
    #[error("{detail}")]
    Unsupported { detail: String },
    /// The server broke the protocol, or runs an incompatible version.
    #[error("{detail}")]
    Protocol { detail: String },
    /// The progress listener threw an exception.
    #[error("{detail}")]
    Listener { detail: String },
}

impl PsiError {
    pub(crate) fn invalid(cause: impl ToString) -> Self {
        Self::InvalidArgument { detail: cause.to_string() }
    }

    fn sort(error: Error, detail: String) -> Self {
        use TransportError::{Closed, Io, Silent, Truncated, Unreachable, Untrusted, WrongPin};

        match error {
            Error::LookupServer { cause, .. } => Self::sort(*cause, detail),
            Error::SameLookupServer => Self::InvalidArgument { detail },
            Error::LookupsDisagree { .. } | Error::LookupsStale { .. } | Error::Mirror { .. } => {
                Self::Unavailable { detail }
            }
            Error::Transport(Unreachable { .. } | Closed | Truncated | Silent | Io(_))
            | Error::Refused(Refusal::Unavailable) => Self::Unavailable { detail },
            Error::Transport(WrongPin | Untrusted(_)) => Self::Untrusted { detail },
            Error::Refused(Refusal::Token) => Self::Unauthorized { detail },
            Error::Refused(Refusal::Budget { left, refills_in_seconds, .. }) => {
                Self::OverBudget { detail, left, refills_in_seconds }
            }
            Error::Refused(_) => Self::Refused { detail },
            Error::Store(StoreError::Io { .. }) => Self::Storage { detail },
            Error::Unsupported(_) => Self::Unsupported { detail },
            _ => Self::Protocol { detail },
        }
    }
}

impl From<Error> for PsiError {
    fn from(error: Error) -> Self {
        let detail = error.to_string();
        Self::sort(error, detail)
    }
}

impl From<uniffi::UnexpectedUniFFICallbackError> for PsiError {
    fn from(error: uniffi::UnexpectedUniFFICallbackError) -> Self {
        Self::Listener { detail: error.reason }
    }
}
