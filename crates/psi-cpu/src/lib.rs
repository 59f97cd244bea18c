//! The instruction sets that the PSI kernels may use.
//!
//! Every kernel is chosen at run time: the widest one that the processor has and that the
//! `PSI_BACKEND` environment variable allows. This crate reads the variable; each kernel checks
//! the processor for the exact features that it needs.
//!
//! ```
//! use psi_cpu::Level;
//!
//! let level: Level = "avx2".parse()?;
//! assert!(Level::Portable < level && level < Level::Avx512);
//! assert!(psi_cpu::allows(Level::Portable));
//! # Ok::<(), psi_cpu::UnknownLevel>(())
//! ```

use std::{env, str::FromStr, sync::LazyLock};

/// A vector width, from narrowest to widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// `portable`: library code only, no kernel of ours.
    Portable,
    /// `simd128`: AES-NI and PCLMULQDQ, or NEON with the ARMv8 AES and PMULL instructions.
    Simd128,
    /// `avx2`: 256-bit vectors, with VAES and VPCLMULQDQ where present.
    Avx2,
    /// `avx512`: 512-bit vectors, with IFMA, VAES and VPCLMULQDQ where present.
    Avx512,
}

/// `PSI_BACKEND` names no level.
#[derive(Clone, Debug, thiserror::Error)]
#[error("PSI_BACKEND is {0:?}; set it to portable, simd128, avx2 or avx512, or unset it")]
pub struct UnknownLevel(String);

impl FromStr for Level {
    type Err = UnknownLevel;

    fn from_str(name: &str) -> Result<Self, UnknownLevel> {
        match name {
            "portable" => Ok(Self::Portable),
            "simd128" => Ok(Self::Simd128),
            "avx2" => Ok(Self::Avx2),
            "avx512" => Ok(Self::Avx512),
            _ => Err(UnknownLevel(name.to_owned())),
        }
    }
}

/// The widest level that `PSI_BACKEND` allows; every level when it is unset or empty.
///
/// The variable is read once per process.
pub fn ceiling() -> Result<Level, UnknownLevel> {
    static CEILING: LazyLock<Result<Level, UnknownLevel>> =
        LazyLock::new(|| match env::var_os("PSI_BACKEND") {
            Some(name) if !name.is_empty() => name.to_string_lossy().parse(),
            _ => Ok(Level::Avx512),
        });
    CEILING.clone()
}

/// Whether kernels of this level may run. An unknown `PSI_BACKEND` allows only the portable path.
pub fn allows(level: Level) -> bool {
    level <= ceiling().unwrap_or(Level::Portable)
}
