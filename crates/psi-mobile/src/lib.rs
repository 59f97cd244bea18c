//! The private set intersection client for Kotlin and Python, through UniFFI.
//!
//! A [`Client`] learns which entries of an address book are in a server's set. Its methods are
//! `suspend` functions in Kotlin and coroutines in Python; they work on the library's own threads
//! and stop when they are cancelled. Rust programs use `psi-service` directly.
//!
//! ```
//! use psi_mobile::{Client, PsiError};
//!
//! async fn members(address: &str) -> Result<Vec<i32>, PsiError> {
//!     let client = Client::new(address, None, Vec::new())?;
//!     let contacts = ["(415) 555-0123", "voicemail"].into_iter().collect();
//!     let found = client.discover(contacts, Some("US".into()), None).await?;
//!     Ok(found.matches.0.iter().map(|found| found.index).collect())
//! }
//!
//! let runtime = tokio::runtime::Builder::new_current_thread().build()?;
//! let no_address = runtime.block_on(members("https://example.org"));
//! assert!(matches!(no_address, Err(PsiError::InvalidArgument { .. })));
//! # Ok::<(), std::io::Error>(())
//! ```

mod client;
mod error;
mod packed;
mod records;
mod task;

pub use client::Client;
pub use error::PsiError;
pub use packed::{Contacts, Matches};
pub use records::{Discovery, Match, SetInfo, Skipped};
pub use task::ProgressListener;

uniffi::setup_scaffolding!();
