//! The setup phase: fetches what the cache lacks. Nothing here depends on the client's items.

use psi_store::{Snapshot, Step, Synchronizer, Want};

use super::{Phase, Session};
use crate::{
    Error,
    compute::blocking,
    wire::{Request, receive_data},
};

/// The pieces that one request names.
const PIECES: usize = 512;

impl Session {
    pub(super) async fn download(&mut self) -> Result<Snapshot, Error> {
        let (cache, manifest) = (self.client.storage.cache.clone(), self.manifest.clone());
        let (chosen, turns) = (self.chosen.clone(), self.client.storage.turns.clone());
        let _turn = turns.cache.lock().await;
        let mut next = blocking(move || step(cache.sync(manifest)?.only(chosen))).await?;
        let mut sources = None;
        loop {
            let (sync, wants) = match next {
                (_, Step::Ready(snapshot)) => {
                    self.book(Phase::Setup);
                    return Ok(snapshot);
                }
                (sync, Step::Fetch(wants)) => (sync, wants),
            };
            let sources = match &mut sources {
                Some(sources) => sources,
                unknown => unknown.insert(self.sources().await?),
            };
            let mut advance = self.progress(Phase::Setup, missing(&wants));
            let sync = sources.feed(self, sync, &wants, &mut advance).await?;
            next = blocking(move || step(sync)).await?;
        }
    }

    /// Feeds a cache what it wants, from the server.
    pub(super) async fn feed(
        &mut self,
        mut sync: Synchronizer,
        wants: &[Want],
        advance: &mut (impl FnMut(usize) + Send),
    ) -> Result<Synchronizer, Error> {
        for wants in wants.chunks(PIECES) {
            let mut fetch = self.fetch(wants).await;
            while let Some(bytes) = fetch.next(self).await? {
                advance(bytes.len());
                sync = blocking(move || sync.receive(&bytes).map(|()| sync)).await?;
            }
        }
        Ok(sync)
    }

    pub(super) async fn fetch(&self, wants: &[Want]) -> Fetch {
        let pieces = wants.iter().map(|want| (want.piece.id, want.offset));
        self.send(Request::Fetch(pieces.collect()), Vec::new()).await;
        Fetch { missing: missing(wants) }
    }
}

/// Pieces on their way.
pub(super) struct Fetch {
    missing: u64,
}

impl Fetch {
    /// The next bytes, until all have come.
    pub(super) async fn next(
        &mut self,
        session: &mut Session,
    ) -> Result<Option<bytes::Bytes>, Error> {
        if self.missing == 0 {
            return Ok(None);
        }
        let bytes = receive_data(&mut session.link.receiver).await?;
        let missing = self.missing.checked_sub(bytes.len() as u64).filter(|_| !bytes.is_empty());
        self.missing = missing.ok_or(Error::Unexpected("other bytes than were asked for"))?;
        Ok(Some(bytes))
    }
}

fn step(mut sync: Synchronizer) -> Result<(Synchronizer, Step), Error> {
    let step = sync.step()?;
    Ok((sync, step))
}

fn missing(wants: &[Want]) -> u64 {
    wants.iter().fold(0, |sum, want| sum.saturating_add(want.piece.len - want.offset))
}
