//! The choice of code for exponentiations.

use crypto_bigint::modular::FixedMontyParams;

use super::{Residues, library::Library, power::Job, vector::OnLanes};
use crate::lanes::{Madd52, Mul32, OnMadd52, OnMul32, with_madd52, with_mul32};

/// A way to exponentiate that this process can use. All give the same results.
///
/// From slowest to fastest: `crypto-bigint`, GMP with the feature `gmp`, four AVX2 lanes and eight
/// AVX-512 IFMA lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backend {
    kind: Kind,
    name: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Portable,
    #[cfg(feature = "gmp")]
    Gmp,
    Mul32,
    Madd52,
}

impl Backend {
    /// Those that this build, the processor and `PSI_BACKEND` allow, slowest first.
    pub fn supported() -> impl Iterator<Item = Self> {
        let libraries = [
            Self { kind: Kind::Portable, name: "portable" },
            #[cfg(feature = "gmp")]
            Self { kind: Kind::Gmp, name: "gmp" },
        ];
        libraries.into_iter().chain(with_mul32(Detect)).chain(with_madd52(Detect))
    }

    /// The last of the [`supported`](Self::supported) ones.
    pub fn fastest() -> Self {
        Self::supported().last().expect("the portable back end is always there")
    }

    /// A short name, such as `avx2`.
    pub fn name(self) -> &'static str {
        self.name
    }

    pub(super) fn run<const LIMBS: usize>(
        self,
        params: &FixedMontyParams<LIMBS>,
        job: Job<'_, LIMBS>,
    ) -> Residues<LIMBS> {
        let accelerated = match (self.kind, job) {
            (Kind::Mul32, _) => with_mul32(OnLanes(params, job)),
            (Kind::Madd52, _) => with_madd52(OnLanes(params, job)),
            // GMP has no constant-time operation for a short exponent or a fixed base.
            #[cfg(feature = "gmp")]
            (Kind::Gmp, Job::Each { bases, exponents }) => {
                Some(super::gmp::pow_each(params.modulus(), bases, exponents))
            }
            _ => None,
        };
        accelerated.unwrap_or_else(|| job.run(&mut Library(params)))
    }
}

/// Yields the back end of the lanes that it is run on.
struct Detect;

impl OnMul32 for Detect {
    type Output = Backend;

    fn run<L: Mul32>(self) -> Backend {
        Backend { kind: Kind::Mul32, name: L::NAME }
    }
}

impl OnMadd52 for Detect {
    type Output = Backend;

    fn run<L: Madd52>(self) -> Backend {
        Backend { kind: Kind::Madd52, name: L::NAME }
    }
}
