//! Hashing many short messages at once.

use sha2::{Digest, Sha512, digest::common::BlockSizeUser};
use zeroize::Zeroizing;

use crate::sha512;

/// A suite's hash function.
pub trait SuiteHash: Digest + BlockSizeUser + Clone {
    /// The digests of `count` messages, back to back.
    ///
    /// Message `i` is `prefix`, then what `write(i, buffer)` appends to the buffer.
    fn digest_each(
        prefix: &[u8],
        count: usize,
        write: &mut dyn FnMut(usize, &mut Vec<u8>),
    ) -> Zeroizing<Vec<u8>> {
        digest_in_turn::<Self>(prefix, count, write)
    }
}

impl SuiteHash for Sha512 {
    fn digest_each(
        prefix: &[u8],
        count: usize,
        write: &mut dyn FnMut(usize, &mut Vec<u8>),
    ) -> Zeroizing<Vec<u8>> {
        match *sha512::ON_LANES {
            Some(digest_each) if count > 2 => digest_each(prefix, count, write),
            _ => digest_in_turn::<Self>(prefix, count, write),
        }
    }
}

/// `expand_message_xmd` of RFC 9380, section 5.3.1: `len` bytes for each message, back to back.
///
/// Panics unless the tag has at most 255 bytes and `len` is between 1 and 255 digests.
pub fn expand_message_xmd<H: SuiteHash>(
    messages: &[&[u8]],
    dst: &[u8],
    len: usize,
) -> Zeroizing<Vec<u8>> {
    let size = <H as Digest>::output_size();
    let blocks = u8::try_from(len.div_ceil(size)).expect("at most 255 digests");
    let dst = [dst, &[u8::try_from(dst.len()).expect("a tag of at most 255 bytes")]].concat();

    let seeds = H::digest_each(&vec![0; H::block_size()], messages.len(), &mut |i, buffer| {
        buffer.extend_from_slice(messages[i]);
        buffer.extend_from_slice(&(len as u16).to_be_bytes());
        buffer.push(0);
        buffer.extend_from_slice(&dst);
    });
    let next = |chained: &[u8], block: u8| {
        H::digest_each(&[], messages.len(), &mut |i, buffer| {
            buffer.extend_from_slice(&chained[i * size..][..size]);
            buffer.push(block);
            buffer.extend_from_slice(&dst);
        })
    };
    let mut digests = next(&seeds, 1);
    if len == size {
        return digests;
    }

    let mut uniform = Zeroizing::new(vec![0; messages.len() * len]);
    for block in 1..=blocks {
        if block > 1 {
            digests.iter_mut().zip(seeds.iter()).for_each(|(byte, seed)| *byte ^= seed);
            digests = next(&digests, block);
        }
        let start = usize::from(block - 1) * size;
        let taken = size.min(len - start);
        for (out, digest) in uniform.chunks_exact_mut(len).zip(digests.chunks_exact(size)) {
            out[start..][..taken].copy_from_slice(&digest[..taken]);
        }
    }
    uniform
}

/// [`SuiteHash::digest_each`] on the library's one-message hash.
fn digest_in_turn<H: Digest + Clone>(
    prefix: &[u8],
    count: usize,
    write: &mut dyn FnMut(usize, &mut Vec<u8>),
) -> Zeroizing<Vec<u8>> {
    let start = H::new_with_prefix(prefix);
    let mut digests = Zeroizing::new(Vec::with_capacity(count * <H as Digest>::output_size()));
    let mut buffer = Zeroizing::new(Vec::with_capacity(256));
    for i in 0..count {
        buffer.clear();
        write(i, &mut buffer);
        digests.extend_from_slice(&start.clone().chain_update(&*buffer).finalize());
    }
    digests
}
