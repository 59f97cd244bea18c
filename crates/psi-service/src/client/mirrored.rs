//! Takes pieces from a mirror while it delivers, and from the main server otherwise.
//!
//! Every piece is checked against the main server's manifest, so a mirror can only waste time.

use bytes::Bytes;
use psi_store::{PieceRef, Synchronizer, Want};
use psi_transport::Traffic;

use super::{Phase, Session};
use crate::{
    Error, Mirror, Refusal,
    compute::blocking,
    mirror::{Fault, Fetcher},
    wire::{Request, receive_data},
};

/// Which mirror a client uses.
#[derive(Clone, Debug, Default)]
pub(super) enum Choice {
    /// The one that the server names, if any.
    #[default]
    Servers,
    Given(Option<Mirror>),
}

/// Where one download's pieces come from.
pub(super) struct Sources {
    /// Given up at its first fault other than a missing piece.
    mirror: Option<Fetcher>,
    last_fault: Option<Error>,
}

impl Session {
    pub(super) async fn sources(&mut self) -> Result<Sources, Error> {
        let mirror = match self.client.mirror.clone() {
            Choice::Given(mirror) => mirror,
            Choice::Servers if self.terms.names_mirror => {
                self.send(Request::NameMirror, Vec::new()).await;
                let url = receive_data(&mut self.link.receiver).await?;
                let mirror = str::from_utf8(&url).ok().and_then(|url| url.parse().ok());
                Some(mirror.ok_or(Error::Unexpected("a mirror that is no plain HTTP URL"))?)
            }
            Choice::Servers => None,
        };
        let mirror = blocking(|| mirror.map(Fetcher::new)).await;
        Ok(Sources { mirror, last_fault: None })
    }
}

impl Sources {
    /// Feeds a cache what it wants, or as much of it as came before the mirror failed.
    pub(super) async fn feed(
        &mut self,
        session: &mut Session,
        mut sync: Synchronizer,
        wants: &[Want],
        advance: &mut (impl FnMut(usize) + Send),
    ) -> Result<Synchronizer, Error> {
        let Some(mirror) = self.mirror.clone() else {
            return session.feed(sync, wants, advance).await.map_err(|error| self.explain(error));
        };
        for want in wants {
            let (mut transfer, mut begun) = (mirror.transfer(want.piece, want.offset), false);
            let fault = loop {
                let received;
                (sync, transfer, received) = blocking(move || {
                    let next = transfer.next();
                    let received =
                        next.map(|bytes| bytes.map(|bytes| (bytes.len(), sync.receive(&bytes))));
                    (sync, transfer, received)
                })
                .await;
                match received {
                    Ok(None) => break None,
                    Ok(Some((len, kept))) => {
                        count(session, len);
                        advance(len);
                        begun = true;
                        match kept {
                            Err(psi_store::Error::Invalid(_)) => break Some(Fault::Forged),
                            other => other?,
                        }
                    }
                    Err(fault) => break Some(fault),
                }
            };
            let Some(fault) = fault else { continue };
            self.last_fault = Some(mirror.error(&fault));
            if begun || !matches!(fault, Fault::Missing) {
                self.mirror = None;
                break;
            }
            let fed = session.feed(sync, &[*want], advance).await;
            sync = fed.map_err(|error| self.explain(error))?;
        }
        Ok(sync)
    }

    /// A whole piece. The caller checks it.
    pub(super) async fn piece(
        &mut self,
        session: &mut Session,
        piece: PieceRef,
    ) -> Result<Bytes, Error> {
        if let Some(mirror) = self.mirror.clone() {
            let (fetched, mirror) = blocking(move || (mirror.piece(piece), mirror)).await;
            match fetched {
                Ok(bytes) => {
                    count(session, bytes.len());
                    return Ok(bytes);
                }
                Err(fault) => {
                    self.last_fault = Some(mirror.error(&fault));
                    self.mirror = matches!(fault, Fault::Missing).then_some(mirror);
                }
            }
        }
        let (mut fetch, mut bytes) =
            (session.fetch(&[Want { piece, offset: 0 }]).await, Vec::new());
        while let Some(part) = fetch.next(session).await.map_err(|error| self.explain(error))? {
            bytes.extend_from_slice(&part);
        }
        Ok(bytes.into())
    }

    /// A replica has no pieces, so what went wrong is whatever the mirror did.
    fn explain(&mut self, error: Error) -> Error {
        let is_replica = matches!(error, Error::Refused(Refusal::Replica));
        self.last_fault.take().filter(|_| is_replica).unwrap_or(error)
    }
}

fn count(session: &mut Session, bytes: usize) {
    session.meter.add(Phase::Setup, Traffic { sent: 0, received: bytes as u64 });
}
