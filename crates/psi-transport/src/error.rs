//! Why a connection failed.

use std::io;

use crate::{IDLE_TIMEOUT, greeting::VERSION};

/// A connection could not be made or has ended. No variant holds a token.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Nothing accepted the connection.
    #[error(
        "cannot reach {endpoint} ({cause}); check that the server runs and the address is current"
    )]
    Unreachable {
        /// Host and port.
        endpoint: String,
        /// The last attempt's failure.
        cause: io::Error,
    },
    /// The server's public key is not the pinned one.
    #[error(
        "the server's key does not match the pin in the address; use the address that this server printed"
    )]
    WrongPin,
    /// An address without a pin led to a certificate that no public authority vouches for.
    #[error("the server's certificate is not trusted ({0}); use the whole address, with its pin")]
    Untrusted(String),
    /// The TLS handshake failed for another reason.
    #[error("the TLS handshake failed ({0}); check that the peer is a PSI endpoint")]
    Tls(io::Error),
    /// The server's own certificate or key cannot be used.
    #[error("unusable TLS certificate or key ({0}); give a PEM chain and its PEM private key")]
    Certificate(String),
    /// The peer speaks some other protocol.
    #[error("the peer does not speak the PSI protocol; check the host and port")]
    NotPsi,
    /// The peer speaks another version of the protocol.
    #[error("the peer speaks protocol version {0} and this side {VERSION}; upgrade the older one")]
    Version(u16),
    /// A frame is past the limit.
    #[error("a frame of {given} bytes is past the limit of {limit}")]
    FrameTooLarge {
        /// The frame's length.
        given: usize,
        /// The longest frame.
        limit: usize,
    },
    /// A frame holds no valid message.
    #[error("the peer sent a malformed message; check that both sides run compatible versions")]
    Malformed,
    /// The stream ended between two frames.
    #[error("the peer closed the connection; try again")]
    Closed,
    /// The stream ended inside a frame.
    #[error("the connection ended in the middle of a message; try again")]
    Truncated,
    /// Not even a keep-alive arrived.
    #[error("the peer has been silent for {} s; check the network and try again", IDLE_TIMEOUT.as_secs())]
    Silent,
    /// The stream failed.
    #[error("the connection broke ({0}); try again")]
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Truncated,
            _ => Self::Io(error),
        }
    }
}
