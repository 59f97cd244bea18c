//! AES-128 in 5,120 AND gates. The garbler holds the key, so it expands it in the clear.
//!
//! Wire `i` of the input and of the output is [`Block::bit`](psi_block::Block::bit) `i`.

use std::{array, sync::LazyLock};

use psi_block::Aes;
use zeroize::Zeroizing;

use crate::{Builder, Circuit, Error, Wire};

/// The circuit, built on first use. The evaluator gives the plaintext.
pub fn circuit() -> &'static Circuit {
    static CIRCUIT: LazyLock<Circuit> =
        LazyLock::new(|| build().expect("AES keeps about 170 wires live"));
    &CIRCUIT
}

/// The garbler's inputs: the bits of the round keys.
pub fn garbler_inputs(key: &Aes) -> Zeroizing<Vec<bool>> {
    let bit = |index: usize| key.round_keys()[index / 128].bit(index % 128);
    Zeroizing::new((0..KEY_BITS).map(bit).collect())
}

const ROUNDS: usize = 10;
const KEY_BITS: usize = 128 * (ROUNDS + 1);

/// Least significant bit first.
type Byte = [Wire; 8];
type Column = [Byte; 4];

fn build() -> Result<Circuit, Error> {
    let mut builder = Builder::new(KEY_BITS, 128)?;
    let mut state: [Column; 4] = array::from_fn(|column| {
        let plaintext = column_at(32 * column, |index| builder.evaluator_input(index));
        add_round_key(&mut builder, plaintext, 0, column)
    });
    for round in 1..=ROUNDS {
        // One column at a time, so that only one copy of the state is live.
        state = array::from_fn(|column| {
            let mut bytes =
                array::from_fn(|row| sbox(&mut builder, state[(column + row) % 4][row]));
            if round < ROUNDS {
                bytes = mix_column(&mut builder, bytes);
            }
            add_round_key(&mut builder, bytes, round, column)
        });
    }
    builder.finish(state.as_flattened().as_flattened())
}

fn column_at(first: usize, wire: impl Fn(usize) -> Wire) -> Column {
    array::from_fn(|row| array::from_fn(|bit| wire(first + 8 * row + bit)))
}

fn add_round_key(builder: &mut Builder, bytes: Column, round: usize, column: usize) -> Column {
    let key = column_at(128 * round + 32 * column, |index| builder.garbler_input(index));
    array::from_fn(|row| xor(builder, bytes[row], key[row]))
}

/// Row `r` becomes `x * (a[r] + a[r + 1]) + a[r + 1] + (a[r + 2] + a[r + 3])`.
fn mix_column(builder: &mut Builder, bytes: Column) -> Column {
    /// x^8 = x^4 + x^3 + x + 1.
    const REDUCTION: u8 = 0x1b;
    let sums: Column = array::from_fn(|row| xor(builder, bytes[row], bytes[(row + 1) % 4]));
    array::from_fn(|row| {
        array::from_fn(|bit| {
            let shifted = bit.checked_sub(1).map_or(Wire::ZERO, |lower| sums[row][lower]);
            let overflow = if REDUCTION >> bit & 1 == 1 { sums[row][7] } else { Wire::ZERO };
            builder.xor4([shifted, overflow, bytes[(row + 1) % 4][bit], sums[(row + 2) % 4][bit]])
        })
    })
}

fn xor(builder: &mut Builder, a: Byte, b: Byte) -> Byte {
    array::from_fn(|bit| builder.xor(a[bit], b[bit]))
}

macro_rules! gates {
    ($builder:ident: $($result:ident = $($wire:ident)^+ $(& $factor:ident)?,)+) => {
        $(let $result = gates!($builder, $($wire)^+ $(& $factor)?);)+
    };
    ($builder:ident, $a:ident & $b:ident) => { $builder.and($a, $b) };
    ($builder:ident, $a:ident ^ $b:ident) => { $builder.xor($a, $b) };
    ($builder:ident, $($wire:ident)^+) => { $builder.xor4([$($wire),+]) };
}

/// The 32-AND circuit of Boyar and Peralta, "A new combinational logic minimization technique with
/// applications to cryptology" (2010), with their names for the wires.
fn sbox(builder: &mut Builder, [x7, x6, x5, x4, x3, x2, x1, x0]: Byte) -> Byte {
    gates! { builder:
        // Into the tower field.
        y14 = x3 ^ x5, y13 = x0 ^ x6, y9 = x0 ^ x3, y8 = x0 ^ x5, t0 = x1 ^ x2, y1 = t0 ^ x7,
        y4 = y1 ^ x3, y12 = y13 ^ y14, y2 = y1 ^ x0, y5 = y1 ^ x6, y3 = y5 ^ y8, t1 = x4 ^ y12,
        y15 = t1 ^ x5, y20 = t1 ^ x1, y6 = y15 ^ x7, y10 = y15 ^ t0, y11 = y20 ^ y9, y7 = x7 ^ y11,
        y17 = y10 ^ y11, y19 = y10 ^ y8, y16 = t0 ^ y11, y21 = y13 ^ y16, y18 = x0 ^ y16,
        // The norm, in GF(16).
        t2 = y12 & y15, t3 = y3 & y6, t5 = y4 & x7, t7 = y13 & y16, t8 = y5 & y1, t10 = y2 & y7,
        t12 = y9 & y11, t13 = y14 & y17, t15 = y8 & y10,
        t14 = t13 ^ t12, t16 = t15 ^ t12,
        t21 = t3 ^ t2 ^ t14 ^ y20, t22 = t5 ^ t2 ^ t16 ^ y19,
        t23 = t8 ^ t7 ^ t14 ^ y21, t24 = t10 ^ t7 ^ t16 ^ y18,
        // Its inverse.
        t25 = t21 ^ t22, t30 = t23 ^ t24, t26 = t21 & t23, t27 = t24 ^ t26, t31 = t22 ^ t26,
        t32 = t31 & t30, t28 = t25 & t27, t33 = t32 ^ t24, t34 = t23 ^ t33, t35 = t27 ^ t33,
        t29 = t28 ^ t22, t36 = t24 & t35, t37 = t36 ^ t34, t38 = t27 ^ t36, t39 = t29 & t38,
        t42 = t29 ^ t33, t44 = t33 ^ t37, t40 = t25 ^ t39, t41 = t40 ^ t37, t43 = t29 ^ t40,
        t45 = t42 ^ t41,
        // The inverse in GF(256).
        z0 = t44 & y15, z1 = t37 & y6, z2 = t33 & x7, z3 = t43 & y16, z4 = t40 & y1, z5 = t29 & y7,
        z6 = t42 & y11, z7 = t45 & y17, z8 = t41 & y10, z9 = t44 & y12, z10 = t37 & y3,
        z11 = t33 & y4, z12 = t43 & y13, z13 = t40 & y5, z14 = t29 & y2, z15 = t42 & y9,
        z16 = t45 & y14, z17 = t41 & y8,
        // Out of the tower field, and the linear part of the affine map.
        t47 = z10 ^ z11, t48 = z5 ^ z13, t49 = z9 ^ z10, t50 = z2 ^ z12, t51 = z2 ^ z5,
        t52 = z7 ^ z8, t53 = z0 ^ z3, t54 = z6 ^ z7, t46 = z15 ^ z16, t55 = z16 ^ z17,
        t56 = z12 ^ t48, t57 = t50 ^ t53, t58 = z4 ^ t46, t59 = z3 ^ t54, t60 = t46 ^ t57,
        t61 = z14 ^ t57, t62 = t52 ^ t58, t63 = t49 ^ t58, t64 = z4 ^ t59, t65 = t61 ^ t62,
        t66 = z1 ^ t63, t67 = t64 ^ t65, s0 = t59 ^ t63, s6 = t56 ^ t62, s7 = t48 ^ t60,
        s3 = t53 ^ t66, s4 = t51 ^ t66, s5 = t47 ^ t65, s1 = t64 ^ s3, s2 = t55 ^ t67,
    }
    let constant = array::from_fn(|bit| if 0x63 >> bit & 1 == 1 { Wire::ONE } else { Wire::ZERO });
    xor(builder, [s7, s6, s5, s4, s3, s2, s1, s0], constant)
}
