//! The hashes and limits that both roles share.

use std::marker::PhantomData;

use psi_group::{Group, SuiteHash};
use zeroize::Zeroizing;

use super::Mode;
use crate::{Error, Output};

/// A group and a mode: what RFC 9497 puts in its context string.
#[derive(Clone, Copy, Debug)]
pub(super) struct Suite<G> {
    pub(super) mode: Mode,
    group: PhantomData<G>,
}

impl<G: Group> Suite<G> {
    /// The most items in a request. Elements of a finite field are far larger and slower than points.
    pub(super) const BATCH_LIMIT: usize = if G::ELEMENT_LEN <= 64 { 512 } else { 16 };

    pub(super) fn new(mode: Mode) -> Self {
        Self { mode, group: PhantomData }
    }

    /// A domain separation tag: the purpose, then the context string.
    pub(super) fn tag(self, purpose: &[u8]) -> Vec<u8> {
        [purpose, b"OPRFV1-", &[self.mode as u8], b"-", G::IDENTIFIER.as_bytes()].concat()
    }

    pub(super) fn hash_to_group(self, items: &[&[u8]]) -> Result<G::Batch, Error> {
        check_lengths(items)?;
        Ok(G::hash_to_group(items, &self.tag(b"HashToGroup-")))
    }

    /// Hashes each item with its encoded, unblinded element.
    pub(super) fn finalize(items: &[&[u8]], elements: Vec<u8>) -> Result<Vec<Output>, Error> {
        let elements = Zeroizing::new(elements);
        check_lengths(items)?;
        let digests = G::Hash::digest_each(&[], items.len(), &mut |i, transcript| {
            append_field(transcript, items[i]);
            append_field(transcript, Self::element(&elements, i));
            transcript.extend_from_slice(b"Finalize");
        });
        let output = |digest: &[u8]| Output::from_hash(digest.as_chunks().0[0]);
        Ok(digests.chunks_exact(digests.len() / items.len()).map(output).collect())
    }

    /// The `index`th of some encoded elements.
    pub(super) fn element(elements: &[u8], index: usize) -> &[u8] {
        &elements[index * G::ELEMENT_LEN..][..G::ELEMENT_LEN]
    }

    /// Reads elements that the peer sent.
    pub(super) fn decode(elements: &[u8]) -> Result<G::Batch, Error> {
        G::decode(elements).map_err(|_| Error::INVALID_ELEMENT)
    }
}

/// Appends a field of less than 2^16 bytes behind its length.
pub(super) fn append_field(transcript: &mut Vec<u8>, field: &[u8]) {
    transcript.extend_from_slice(&(field.len() as u16).to_be_bytes());
    transcript.extend_from_slice(field);
}

fn check_lengths(items: &[&[u8]]) -> Result<(), Error> {
    let limit = usize::from(u16::MAX);
    match items.iter().find(|item| item.len() > limit) {
        Some(item) => Err(Error::ItemTooLong { given: item.len(), limit }),
        None => Ok(()),
    }
}
