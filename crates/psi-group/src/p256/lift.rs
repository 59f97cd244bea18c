//! From field elements to points: decompression, and the map that hashing uses.

use super::{field::Fe, limbs::Limbs, point::Affine};
use crate::{
    curve::{Field, invert_each},
    lanes::kernel,
};

/// The curve's constant `b`.
const B: [u64; 4] =
    [0x3bce_3c3e_27d2_604b, 0x651d_06b0_cc53_b0f6, 0xb3eb_bd55_7698_86bc, 0x5ac6_35d8_aa3a_93e7];
/// `-b / a = b / 3`.
const B_OVER_3: [u64; 4] =
    [0x6944_bebf_629b_756e, 0xcc5f_023b_441b_e5a7, 0x3bf9_3f1c_7cdd_823e, 0x7397_6747_e368_dbf8];
/// `b / (Z a) = b / 30`, where the map's `Z` is -10.
const B_OVER_30: [u64; 4] =
    [0xbdba_1313_2375_f224, 0x146f_e6a0_2069_3090, 0x6c65_b982_d949_59d3, 0xa528_bd86_96bd_af99];
/// A root of `-Z^3 = 1000`.
const ROOT_OF_1000: [u64; 4] =
    [0xc004_098e_ea05_acfe, 0xd383_3faa_fb5a_591d, 0xdeb9_dc09_2f06_aaf8, 0x8743_8e5e_d276_13f9];

/// The point with this `x` and a `y` that is odd in the lanes of the mask; and the mask of the
/// lanes where there is one.
pub(super) fn decompress<L: Limbs<N>, const N: usize>(x: Fe<L, N>, odd: L) -> (Affine<L, N>, L) {
    let (y, exists) = y_squared(x).sqrt();
    (kernel!(L, Affine { x, y: y.negate_if(y.is_odd() ^ odd) }), exists)
}

/// The simplified Shallue-van de Woestijne-Ulas map of RFC 9380, section 6.6.2.
pub(super) fn map<L: Limbs<N>, const N: usize>(inputs: &[Fe<L, N>]) -> Vec<Affine<L, N>> {
    let [one, ten, b_over_3, b_over_30, root_of_1000] =
        [[1, 0, 0, 0], [10, 0, 0, 0], B_OVER_3, B_OVER_30, ROOT_OF_1000].map(Fe::<L, N>::constant);
    let z = kernel!(L, Fe::linear([(-1, &ten)]));
    let ratios: Vec<_> = inputs.iter().map(|u| z * u.square()).collect();
    let denominators: Vec<_> = ratios.iter().map(|ratio| ratio.square().plus(ratio)).collect();
    let mut inverses = denominators.clone();
    invert_each(&mut inverses);

    let map = |(i, &u): (usize, &Fe<L, N>)| {
        kernel!(L, {
            let x = b_over_3 * one.plus(&inverses[i]);
            let x = Fe::select(denominators[i].is_zero(), b_over_30, x);
            let (y, exists) = y_squared(x).sqrt();
            // Multiplying `x` by `Z u^2` multiplies `y^2` by its cube, so one root serves both.
            let y = Fe::select(exists, y, y * u.square() * u * root_of_1000);
            let x = Fe::select(exists, x, x * ratios[i]);
            Affine { x, y: y.negate_if(y.is_odd() ^ u.is_odd()) }
        })
    };
    inputs.iter().enumerate().map(map).collect()
}

fn y_squared<L: Limbs<N>, const N: usize>(x: Fe<L, N>) -> Fe<L, N> {
    kernel!(L, Fe::linear([(1, &(x.square() * x)), (-3, &x), (1, &Fe::constant(B))]))
}
