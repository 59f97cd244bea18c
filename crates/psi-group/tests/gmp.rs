//! GMP against the default arithmetic.

use crypto_bigint::Uint;
use psi_group::modular::{Backend, Modulus};
use rand::{RngExt, SeedableRng, rngs::StdRng};

fn agree<const LIMBS: usize>() {
    let mut rng = StdRng::seed_from_u64(LIMBS as u64);
    let mut random = || Uint::<LIMBS>::from_words(rng.random());
    let value = random() | Uint::ONE | !(Uint::<LIMBS>::MAX >> 1_u32);
    let [portable, gmp] = ["portable", "gmp"].map(|name| {
        let backend = Backend::supported().find(|backend| backend.name() == name).unwrap();
        Modulus::new(value).unwrap().on(backend)
    });
    let operands =
        [Uint::ZERO, Uint::ONE, value - Uint::ONE, random() >> 1_u32, random() >> 65_u32];
    for exponent in &operands {
        assert_eq!(*gmp.pow(&operands, exponent), *portable.pow(&operands, exponent));
    }
}

#[test]
fn powers_agree_for_the_sizes_of_rsa_primes_and_modp_groups() {
    agree::<16>();
    agree::<24>();
    agree::<32>();
    agree::<48>();
}
