//! SHA-512 (FIPS 180-4) with one message in each lane.

use std::sync::LazyLock;

use zeroize::Zeroizing;

use crate::lanes::{self, Lanes, MAX_LANES, Madd52, Mul32, OnMadd52, OnMul32, kernel, unroll};

/// The signature of [`SuiteHash::digest_each`](crate::SuiteHash::digest_each).
type DigestEach = fn(&[u8], usize, &mut dyn FnMut(usize, &mut Vec<u8>)) -> Zeroizing<Vec<u8>>;

/// The widest implementation, if there are lanes to run it on.
pub(crate) static ON_LANES: LazyLock<Option<DigestEach>> =
    LazyLock::new(|| lanes::with_madd52(Choose).or_else(|| lanes::with_mul32(Choose)));

struct Choose;

impl OnMadd52 for Choose {
    type Output = DigestEach;

    fn run<L: Madd52>(self) -> DigestEach {
        digest_each::<L>
    }
}

impl OnMul32 for Choose {
    type Output = DigestEach;

    fn run<L: Mul32>(self) -> DigestEach {
        digest_each::<L>
    }
}

const BLOCK: usize = 128;

fn digest_each<L: Lanes>(
    prefix: &[u8],
    count: usize,
    write: &mut dyn FnMut(usize, &mut Vec<u8>),
) -> Zeroizing<Vec<u8>> {
    // Whole blocks of the prefix are absorbed once for all messages.
    let (shared, rest) = prefix.split_at(prefix.len() / BLOCK * BLOCK);
    let mut start = INITIAL_STATE.map(L::splat);
    absorb(&mut start, &[shared; MAX_LANES]);

    let mut digests = Zeroizing::new(Vec::with_capacity(64 * count));
    let mut buffers = [(); MAX_LANES].map(|()| Zeroizing::new(Vec::with_capacity(2 * BLOCK)));
    for first in (0..count).step_by(L::COUNT) {
        let used = L::COUNT.min(count - first);
        let mut messages = [&[][..]; MAX_LANES];
        for (lane, buffer) in buffers[..used].iter_mut().enumerate() {
            buffer.clear();
            buffer.extend_from_slice(rest);
            write(first + lane, buffer);
            pad(buffer, shared.len());
            messages[lane] = buffer;
        }
        let mut state = start;
        absorb(&mut state, &messages);
        for row in &kernel!(L, L::to_rows(&state))[..used] {
            digests.extend_from_slice(row.map(u64::to_be_bytes).as_flattened());
        }
    }
    digests
}

/// Ends a message of which `absorbed` bytes came before the buffer.
fn pad(buffer: &mut Vec<u8>, absorbed: usize) {
    let bits = 8 * (absorbed + buffer.len()) as u128;
    buffer.push(0x80);
    buffer.resize((buffer.len() + 16).next_multiple_of(BLOCK) - 16, 0);
    buffer.extend_from_slice(&bits.to_be_bytes());
}

/// Absorbs whole blocks. A lane whose message has ended keeps its state.
fn absorb<L: Lanes>(state: &mut [L; 8], messages: &[&[u8]; MAX_LANES]) {
    let longest = messages.iter().map(|message| message.len()).max().unwrap_or(0);
    kernel!(L, {
        for index in 0..longest / BLOCK {
            let (mut rows, mut active) = ([[0; 16]; MAX_LANES], [0; MAX_LANES]);
            for lane in 0..L::COUNT {
                if let Some(block) = messages[lane].as_chunks::<BLOCK>().0.get(index) {
                    active[lane] = u64::MAX;
                    for (word, bytes) in rows[lane].iter_mut().zip(block.as_chunks().0) {
                        *word = u64::from_be_bytes(*bytes);
                    }
                }
            }
            let mixed = rounds(*state, L::from_rows(&rows));
            for i in 0..8 {
                state[i] = state[i] + (mixed[i] & L::from_array(active));
            }
        }
    });
}

/// The eighty rounds. The schedule is a ring of its last sixteen words.
#[inline(always)]
fn rounds<L: Lanes>(mut state: [L; 8], mut schedule: [L; 16]) -> [L; 8] {
    for (pass, constants) in ROUND_CONSTANTS.as_chunks::<16>().0.iter().enumerate() {
        if pass > 0 {
            unroll!(i in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] {
                let (old, new) = (schedule[(i + 1) % 16], schedule[(i + 14) % 16]);
                let sigma0 = rotate(old, 1) ^ rotate(old, 8) ^ old.shr(7);
                let sigma1 = rotate(new, 19) ^ rotate(new, 61) ^ new.shr(6);
                schedule[i] = schedule[i] + sigma0 + schedule[(i + 9) % 16] + sigma1;
            });
        }
        unroll!(i in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] {
            let [a, b, c, d, e, f, g, h] = state;
            let sum0 = rotate(a, 28) ^ rotate(a, 34) ^ rotate(a, 39);
            let sum1 = rotate(e, 14) ^ rotate(e, 18) ^ rotate(e, 41);
            let first = h + L::splat(constants[i]) + schedule[i] + e.select(f, g) + sum1;
            let majority = (a ^ b).select(c, b);
            state = [first + sum0 + majority, a, b, c, d + first, e, f, g];
        });
    }
    state
}

#[inline(always)]
fn rotate<L: Lanes>(word: L, bits: u32) -> L {
    word.shr(bits) | word.shl(64 - bits)
}

/// The fractional parts of the square roots of the first 8 primes.
#[rustfmt::skip]
const INITIAL_STATE: [u64; 8] = [
    0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
    0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179,
];

/// The fractional parts of the cube roots of the first 80 primes.
#[rustfmt::skip]
const ROUND_CONSTANTS: [u64; 80] = [
    0x428a2f98d728ae22, 0x7137449123ef65cd, 0xb5c0fbcfec4d3b2f, 0xe9b5dba58189dbbc,
    0x3956c25bf348b538, 0x59f111f1b605d019, 0x923f82a4af194f9b, 0xab1c5ed5da6d8118,
    0xd807aa98a3030242, 0x12835b0145706fbe, 0x243185be4ee4b28c, 0x550c7dc3d5ffb4e2,
    0x72be5d74f27b896f, 0x80deb1fe3b1696b1, 0x9bdc06a725c71235, 0xc19bf174cf692694,
    0xe49b69c19ef14ad2, 0xefbe4786384f25e3, 0x0fc19dc68b8cd5b5, 0x240ca1cc77ac9c65,
    0x2de92c6f592b0275, 0x4a7484aa6ea6e483, 0x5cb0a9dcbd41fbd4, 0x76f988da831153b5,
    0x983e5152ee66dfab, 0xa831c66d2db43210, 0xb00327c898fb213f, 0xbf597fc7beef0ee4,
    0xc6e00bf33da88fc2, 0xd5a79147930aa725, 0x06ca6351e003826f, 0x142929670a0e6e70,
    0x27b70a8546d22ffc, 0x2e1b21385c26c926, 0x4d2c6dfc5ac42aed, 0x53380d139d95b3df,
    0x650a73548baf63de, 0x766a0abb3c77b2a8, 0x81c2c92e47edaee6, 0x92722c851482353b,
    0xa2bfe8a14cf10364, 0xa81a664bbc423001, 0xc24b8b70d0f89791, 0xc76c51a30654be30,
    0xd192e819d6ef5218, 0xd69906245565a910, 0xf40e35855771202a, 0x106aa07032bbd1b8,
    0x19a4c116b8d2d0c8, 0x1e376c085141ab53, 0x2748774cdf8eeb99, 0x34b0bcb5e19b48a8,
    0x391c0cb3c5c95a63, 0x4ed8aa4ae3418acb, 0x5b9cca4f7763e373, 0x682e6ff3d6b2b8a3,
    0x748f82ee5defb2fc, 0x78a5636f43172f60, 0x84c87814a1f0ab72, 0x8cc702081a6439ec,
    0x90befffa23631e28, 0xa4506cebde82bde9, 0xbef9a3f7b2c67915, 0xc67178f2e372532b,
    0xca273eceea26619c, 0xd186b8c721c0c207, 0xeada7dd6cde0eb1e, 0xf57d4f7fee6ed178,
    0x06f067aa72176fba, 0x0a637dc5a2c898a6, 0x113f9804bef90dae, 0x1b710b35131c471b,
    0x28db77f523047d84, 0x32caab7b40c72493, 0x3c9ebe0a15c9bebc, 0x431d67c49c100d4c,
    0x4cc5d4becb3e42b6, 0x597f299cfc657e2a, 0x5fcb6fab3ad6faec, 0x6c44198c4a475817,
];

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha512};

    use super::*;
    use crate::lanes::Software;

    #[test]
    fn equals_the_library_for_mixed_lengths_around_each_block_boundary() {
        let bytes: Vec<u8> = (0..700u32).map(|i| (i * i / 3) as u8).collect();
        let message = |i: usize| &bytes[i..][..i * 97 % 300];
        let software = Some(OnMadd52::run::<Software>(Choose));
        let all = [software, lanes::with_madd52(Choose), lanes::with_mul32(Choose)];
        for digest_each in all.into_iter().flatten() {
            for (prefix, count) in [(0, 300), (128, 9), (5, 8), (300, 7), (127, 1), (1, 0)] {
                let prefix = &bytes[..prefix];
                let digest =
                    |i| Sha512::new_with_prefix(prefix).chain_update(message(i)).finalize();
                let digests =
                    digest_each(prefix, count, &mut |i, buffer| buffer.extend(message(i)));
                assert_eq!(*digests, (0..count).flat_map(digest).collect::<Vec<_>>());
            }
        }
    }
}
