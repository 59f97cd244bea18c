//! Writes the pieces that a destination lacks, a few at a time, while the next ones are made.

use std::{
    collections::{HashSet, VecDeque},
    panic::resume_unwind,
    thread::{Scope, ScopedJoinHandle},
};

use bytes::Bytes;

use super::Destination;
use crate::{Error, Id, PieceRef, piece};

/// Enough to hide a bucket's round trips and a disk's flushes.
const AT_ONCE: usize = 4;

pub(crate) struct Upload<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    destination: &'env dyn Destination,
    present: HashSet<Id>,
    running: VecDeque<ScopedJoinHandle<'scope, Result<(), Error>>>,
    written: Vec<PieceRef>,
}

impl<'scope, 'env> Upload<'scope, 'env> {
    pub(crate) fn new(
        scope: &'scope Scope<'scope, 'env>,
        destination: &'env dyn Destination,
        present: &[Id],
    ) -> Self {
        let present = present.iter().copied().collect();
        Self { scope, destination, present, running: VecDeque::new(), written: Vec::new() }
    }

    pub(crate) fn has(&self, piece: &PieceRef) -> bool {
        self.present.contains(&piece.id)
    }

    /// Writes the bytes that `read` gives, unless the piece is there already.
    pub(crate) fn put(
        &mut self,
        piece: PieceRef,
        read: impl FnOnce() -> Result<Bytes, Error> + Send + 'scope,
    ) -> Result<(), Error> {
        if self.present.insert(piece.id) {
            self.wait_for_all_but(AT_ONCE - 1)?;
            let (destination, name) = (self.destination, piece.id.published_name());
            self.running.push_back(self.scope.spawn(move || destination.put(&name, read()?)));
            self.written.push(piece);
        }
        Ok(())
    }

    /// Writes a piece of one section.
    pub(crate) fn put_section(&mut self, section: &[u8]) -> Result<PieceRef, Error> {
        let (bytes, piece) = piece::assemble(&[section]);
        self.put(piece, || Ok(bytes.into())).map(|()| piece)
    }

    /// Waits until all is written, and says what that was.
    pub(crate) fn finish(mut self) -> Result<Vec<PieceRef>, Error> {
        self.wait_for_all_but(0).map(|()| self.written)
    }

    fn wait_for_all_but(&mut self, count: usize) -> Result<(), Error> {
        let oldest = self.running.len().saturating_sub(count);
        let mut oldest = self.running.drain(..oldest);
        oldest.try_for_each(|write| write.join().unwrap_or_else(|panic| resume_unwind(panic)))
    }
}
