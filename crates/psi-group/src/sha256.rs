//! SHA-256 of many short messages, on the library's compression function.

use sha2::{Sha256, block_api::compress256};
use zeroize::Zeroizing;

use crate::SuiteHash;

const BLOCK: usize = 64;
/// FIPS 180-4, section 5.3.3.
const INITIAL_STATE: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];
/// Messages that are padded ahead, so that the processor can overlap their compressions.
const AHEAD: usize = 16;

impl SuiteHash for Sha256 {
    fn digest_each(
        prefix: &[u8],
        count: usize,
        write: &mut dyn FnMut(usize, &mut Vec<u8>),
    ) -> Zeroizing<Vec<u8>> {
        let (shared, rest) = prefix.as_chunks::<BLOCK>();
        let mut start = INITIAL_STATE;
        compress256(&mut start, shared);

        let mut digests = Zeroizing::new(Vec::with_capacity(32 * count));
        let mut buffer = Zeroizing::new(Vec::with_capacity(4 * BLOCK * AHEAD.min(count)));
        for first in (0..count).step_by(AHEAD) {
            let (used, mut bounds) = (AHEAD.min(count - first), [0; AHEAD + 1]);
            buffer.clear();
            for i in 0..used {
                buffer.extend_from_slice(rest);
                write(first + i, &mut buffer);
                let bits = 8 * (shared.len() * BLOCK + buffer.len() - bounds[i]) as u64;
                buffer.push(0x80);
                bounds[i + 1] = (buffer.len() + 8).next_multiple_of(BLOCK);
                buffer.resize(bounds[i + 1] - 8, 0);
                buffer.extend_from_slice(&bits.to_be_bytes());
            }
            let mut states = Zeroizing::new([start; AHEAD]);
            for (i, state) in states[..used].iter_mut().enumerate() {
                compress256(state, buffer[bounds[i]..bounds[i + 1]].as_chunks().0);
            }
            for state in &states[..used] {
                digests.extend_from_slice(state.map(u32::to_be_bytes).as_flattened());
            }
        }
        digests
    }
}

#[cfg(test)]
mod tests {
    use sha2::Digest;

    use super::*;

    #[test]
    fn every_length_equals_the_library() {
        let text: Vec<u8> = (0..=255).collect();
        for prefix in [0, 1, 63, 64, 65, 130].map(|len| &text[..len]) {
            let ours = Sha256::digest_each(prefix, 131, &mut |i, buffer| buffer.extend(&text[..i]));
            let library = (0..131).flat_map(|i| Sha256::digest([prefix, &text[..i]].concat()));
            assert_eq!(*ours, library.collect::<Vec<_>>());
        }
    }
}
