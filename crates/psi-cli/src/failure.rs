//! From an error to a message, a hint and an exit code.

use std::{io, process::ExitCode};

use psi_service::{Error, Refusal, Scope};
use psi_store::Error as StoreError;

/// The command line is wrong in a way that its parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub(crate) String);

impl Usage {
    pub(crate) fn new(message: &str) -> Self {
        Self(message.to_owned())
    }
}

pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    // Whoever reads our output has seen enough, as `head` does.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error:#}");
    if let Some(hint) = error.downcast_ref().and_then(hint) {
        eprintln!("hint: {hint}");
    }
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

/// The library's messages name a remedy; this names its flag.
fn hint(error: &Error) -> Option<&'static str> {
    Some(match error {
        Error::Refused(Refusal::Budget { scope: Scope::AllAnonymous, .. }) => {
            "the server sets it with --anonymous-budget ITEMS"
        }
        Error::State { .. } => "--state names a directory, or a Valkey server as redis://HOST:PORT",
        Error::Refused(Refusal::Budget { .. }) => "the server sets it with --budget ITEMS",
        Error::LabelTooLong { .. } => "psi-cli db build --label-size BYTES sets the size",
        Error::LabelCount(_) => "give --label-column once for each label of the set",
        Error::DataLimit(_) => "psi-cli db rotate-key --db DIR --input FILE",
        Error::LookupsStale { .. } => "psi-cli db publish; the server's --max-lag sets the limit",
        Error::NoTable(_) => "psi-cli db publish --db DIR --to DIR, without --no-table",
        Error::Refused(Refusal::Replica) => "--mirror URL, or --pir ADDRESS twice",
        Error::Listen { .. } => "--listen 127.0.0.1:0 picks a free port",
        Error::Store(StoreError::Exists(_)) => "psi-cli db add extends it; --force replaces it",
        Error::Store(StoreError::NoDatabase(_)) => "psi-cli db build --db DIR --input FILE",
        Error::Store(StoreError::Damaged(_)) => "psi-cli db verify --db DIR checks every file",
        Error::Store(StoreError::Io { cause, .. })
            if cause.kind() == io::ErrorKind::StorageFull =>
        {
            "nothing was changed; make room and run the command again"
        }
        Error::Store(StoreError::Io { .. }) => {
            "check the path and its permissions; a client also takes --cache DIR or --no-cache"
        }
        _ => return None,
    })
}
