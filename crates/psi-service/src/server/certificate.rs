//! Follows the operator's certificate files.

use std::{fs, path::PathBuf, time::Duration};

use psi_transport::Identity;
use tokio::sync::watch;
use zeroize::Zeroizing;

use crate::{Error, compute::blocking};

const POLL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct CertificateFiles {
    paths: [PathBuf; 2],
    /// The hashes of what was last read.
    seen: Option<[blake3::Hash; 2]>,
}

impl CertificateFiles {
    pub(super) fn read(chain: PathBuf, key: PathBuf) -> Result<(Self, Identity), Error> {
        let mut files = Self { paths: [chain, key], seen: None };
        let identity = files.changed()?.expect("nothing was seen before");
        Ok((files, identity))
    }

    /// Running sessions are not disturbed, and neither is the server by files that are half renewed.
    pub(super) async fn follow(mut self, current: watch::Sender<Identity>) {
        let mut last_fault = None;
        loop {
            tokio::time::sleep(POLL).await;
            let changed;
            (changed, self) = blocking(move || (self.changed(), self)).await;
            let fault = changed.as_ref().err().map(ToString::to_string);
            if let Ok(Some(identity)) = changed {
                let pin = identity.pin();
                if current.send_replace(identity).pin() == pin {
                    tracing::info!("loaded the new certificate");
                } else {
                    tracing::warn!(
                        "loaded a certificate with a new key; the old pin no longer fits"
                    );
                }
            } else if let Some(error) = fault.as_ref().filter(|_| fault != last_fault) {
                tracing::warn!(error, "cannot load the new certificate; still using the last one");
            }
            last_fault = fault;
        }
    }

    fn changed(&mut self) -> Result<Option<Identity>, Error> {
        let [chain, key] = self.paths.clone().map(|path| {
            fs::read(&path)
                .map(Zeroizing::new)
                .map_err(|cause| psi_store::Error::Io { path, cause })
        });
        let (chain, key) = (chain?, key?);
        let hashes = [blake3::hash(&chain), blake3::hash(&key)];
        if self.seen.replace(hashes) == Some(hashes) {
            return Ok(None);
        }
        Ok(Some(Identity::from_pem(&chain, &key)?))
    }
}
