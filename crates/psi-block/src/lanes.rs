//! Vectors of blocks, for loops that need AES or wide XORs inlined.
//!
//! Write the loop once as a [`Kernel`], generic over [`Lanes`], and hand it to [`Backend::run`],
//! which compiles it for each instruction set. Mark `run` and all that it calls with vectors
//! `#[inline(always)]`, and prefer loops to closures: code that is not inlined is still correct,
//! but is compiled without the instruction set and so is many times slower.
//!
//! ```
//! use psi_block::Block;
//! use psi_block::lanes::{Backend, Kernel, Lanes};
//!
//! struct Complement<'a>(&'a mut [Block; 64]);
//!
//! impl Kernel for Complement<'_> {
//!     type Output = ();
//!
//!     #[inline(always)]
//!     fn run<L: Lanes>(self, lanes: L) {
//!         for blocks in self.0.chunks_exact_mut(L::BLOCKS) {
//!             lanes.store(lanes.xor(lanes.load(blocks), lanes.splat(Block::ONES)), blocks);
//!         }
//!     }
//! }
//!
//! let mut blocks = [Block::ZERO; 64];
//! Backend::detect().run(Complement(&mut blocks));
//! assert_eq!(blocks, [Block::ONES; 64]);
//! ```

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod arm;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

use bytemuck::Pod;
use psi_cpu::Level;

use crate::{Aes, Block};

/// The most blocks in a vector of any back end. Every back end's count divides it.
pub(crate) const MAX_BLOCKS: usize = 4;

/// An instruction set. Holding a value proves that the processor has it.
///
/// Every operation treats the blocks of a vector separately.
pub trait Lanes: Copy {
    /// The number of blocks in a vector.
    const BLOCKS: usize;
    /// [`Self::BLOCKS`] blocks.
    type Vector: Pod;
    /// An AES key in the form that [`Self::encrypt`] takes.
    type Schedule<'key>;

    /// `a ^ b`.
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a & b`.
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// The wrapping sums of the 64-bit halves.
    fn add_halves(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Each 64-bit half shifted left by `bits`, which is below 64.
    fn shift_halves_left(self, a: Self::Vector, bits: u8) -> Self::Vector;
    /// Each 64-bit half shifted right by `bits`, which is below 64.
    fn shift_halves_right(self, a: Self::Vector, bits: u8) -> Self::Vector;
    /// Bit 0 of each block copied to all of its bits.
    fn spread_low_bit(self, a: Self::Vector) -> Self::Vector;
    /// The bytes `a0 b0 a1 b1 … a7 b7` and `a8 b8 … a15 b15`.
    fn interleave_bytes(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];
    /// The carry-less product, as the coefficients of 1, x^64 and x^128.
    fn carryless_mul(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 3];
    /// Readies `key` for [`Self::encrypt`]. Call it once, outside the loop.
    fn schedule(self, key: &Aes) -> Self::Schedule<'_>;
    /// AES-128 of every block. About eight vectors at once keep the processor busy.
    fn encrypt<const N: usize>(self, key: &Self::Schedule<'_>, vectors: &mut [Self::Vector; N]);
    /// AES-128 of both vectors of each pair, every block under the matching block of `keys`.
    fn encrypt_pairs<const N: usize>(
        self,
        keys: [Self::Vector; N],
        pairs: &mut [[Self::Vector; 2]; N],
    );

    /// The first [`Self::BLOCKS`] of `blocks`. Panics if there are fewer.
    #[inline(always)]
    fn load(self, blocks: &[Block]) -> Self::Vector {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&blocks[..Self::BLOCKS]))
    }

    /// Overwrites the first [`Self::BLOCKS`] of `blocks`. Panics if there are fewer.
    #[inline(always)]
    fn store(self, vector: Self::Vector, blocks: &mut [Block]) {
        blocks[..Self::BLOCKS].copy_from_slice(bytemuck::cast_slice(&[vector]));
    }

    /// Up to [`Self::BLOCKS`] blocks, followed by zeros.
    #[inline(always)]
    fn load_partial(self, blocks: &[Block]) -> Self::Vector {
        let mut padded = [Block::ZERO; MAX_BLOCKS];
        padded[..blocks.len()].copy_from_slice(blocks);
        self.load(&padded)
    }

    /// Fills `blocks`, of which there are at most [`Self::BLOCKS`], from the start of `vector`.
    #[inline(always)]
    fn store_partial(self, vector: Self::Vector, blocks: &mut [Block]) {
        blocks.copy_from_slice(&bytemuck::cast_slice(&[vector])[..blocks.len()]);
    }

    /// `block` in every position.
    #[inline(always)]
    fn splat(self, block: Block) -> Self::Vector {
        self.load(&[block; MAX_BLOCKS])
    }

    /// The numbers `first`, `first + 1`, … modulo 2^64, one to a block.
    #[inline(always)]
    fn count_from(self, first: u64) -> Self::Vector {
        let steps: [u128; MAX_BLOCKS] = [0, 1, 2, 3];
        self.add_halves(self.splat(u128::from(first).into()), self.load(&steps.map(Block::from)))
    }

    /// Transposes the 128 x 128 bit matrix that each position of the 128 vectors forms.
    #[inline(always)]
    fn transpose(self, vectors: &mut [Self::Vector; 128]) {
        crate::transpose::tiles(self, vectors);
    }
}

/// A computation that can run on any instruction set.
pub trait Kernel {
    /// What it returns.
    type Output;

    /// Does the work. Implementations are `#[inline(always)]`.
    fn run<L: Lanes>(self, lanes: L) -> Self::Output;
}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Backend(Choice);

impl Backend {
    /// The widest back end that the processor has and `PSI_BACKEND` allows.
    #[inline]
    pub fn detect() -> Self {
        static WIDEST: LazyLock<Backend> =
            LazyLock::new(|| Backend::supported().next().unwrap_or(Backend(Choice::Portable)));
        *WIDEST
    }

    /// Every back end that the processor has and `PSI_BACKEND` allows, widest first.
    pub fn supported() -> impl Iterator<Item = Self> {
        let candidates = [
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, x86::Vaes512::detect().map(Choice::Vaes512)),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, x86::Vaes256::detect().map(Choice::Vaes256)),
            #[cfg(target_arch = "x86_64")]
            (Level::Simd128, x86::AesNi::detect().map(Choice::AesNi)),
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            (Level::Simd128, arm::Armv8::detect().map(Choice::Armv8)),
            (Level::Portable, Some(Choice::Portable)),
        ];
        let allowed = candidates.into_iter().filter(|(level, _)| psi_cpu::allows(*level));
        allowed.filter_map(|(_, choice)| choice.map(Self))
    }

    /// A short name, such as `aes-ni`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Choice::Vaes512(_) => "avx512-vaes",
            #[cfg(target_arch = "x86_64")]
            Choice::Vaes256(_) => "avx2-vaes",
            #[cfg(target_arch = "x86_64")]
            Choice::AesNi(_) => "aes-ni",
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            Choice::Armv8(_) => "armv8-aes",
            Choice::Portable => "portable",
        }
    }

    /// Runs `kernel`, compiled for this instruction set.
    #[inline]
    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Choice::Vaes512(lanes) => lanes.run(kernel),
            #[cfg(target_arch = "x86_64")]
            Choice::Vaes256(lanes) => lanes.run(kernel),
            #[cfg(target_arch = "x86_64")]
            Choice::AesNi(lanes) => lanes.run(kernel),
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            Choice::Armv8(lanes) => lanes.run(kernel),
            Choice::Portable => portable::Portable.run(kernel),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Choice {
    #[cfg(target_arch = "x86_64")]
    Vaes512(x86::Vaes512),
    #[cfg(target_arch = "x86_64")]
    Vaes256(x86::Vaes256),
    #[cfg(target_arch = "x86_64")]
    AesNi(x86::AesNi),
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    Armv8(arm::Armv8),
    Portable,
}
