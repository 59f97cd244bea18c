//! Bounded frames, TLS 1.3 and time-outs on tokio streams.
//!
//! A connection opens with a greeting (protocol version and token) and then carries frames: a
//! small typed message and a body of raw bytes. A background task moves the bytes, so both sides
//! compute meanwhile. It sends keep-alives, so a long job never times out while a dead peer is
//! noticed after [`IDLE_TIMEOUT`].
//!
//! ```
//! use psi_transport::{Connection, Greeting};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), psi_transport::Error> {
//! let (near, far) = tokio::io::duplex(4096);
//! let client: Connection<String, u32> = Connection::open(near, None, 1024);
//! client.sender.send(&"count these".to_owned(), b"bytes".to_vec()).await?;
//!
//! let mut server: Connection<u32, String> = Greeting::read(far).await?.accept(1024);
//! let (message, body) = server.receiver.receive().await?;
//! assert_eq!((message.as_str(), body.len()), ("count these", 5));
//! # Ok(())
//! # }
//! ```

mod address;
mod connection;
mod dial;
mod driver;
mod error;
mod greeting;
#[cfg(feature = "server")]
mod identity;
pub mod link;
mod supervisor;
mod tls;
mod token;

pub use address::{Address, AddressError};
pub use connection::{Connection, Receiver, Sender, Traffic};
pub use dial::{dial, dial_and_identify};
pub use driver::IDLE_TIMEOUT;
pub use error::Error;
pub use greeting::Greeting;
#[cfg(feature = "server")]
pub use identity::Identity;
pub use supervisor::Supervisor;
pub use tls::{Pin, provider};
pub use token::Token;

use tokio::io::{AsyncRead, AsyncWrite};

/// Any byte stream that can carry a connection.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for S {}
