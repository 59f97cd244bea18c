//! The PRF and the arithmetic of its oblivious evaluation.

use std::{array, fmt, marker::PhantomData};

use psi_block::Block;
use psi_group::{Group, Scalar};
use psi_ot::{
    Blocks, ROW,
    pads::{Lengths, ReceiverPads, SenderPads},
};
use subtle::{Choice, ConditionallySelectable};
use zeroize::Zeroizing;

use crate::{Error, Output};

/// The group's scalars, in the form in which they multiply fastest.
type Factor<G> = <<G as Group>::Scalar as Scalar>::Factor;

/// The hashes before and after the PRF.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hashes<G> {
    input_key: [u8; 32],
    output_key: [u8; 32],
    group: PhantomData<G>,
}

impl<G: Group> Hashes<G> {
    pub(super) fn new() -> Self {
        let key = |purpose| blake3::derive_key(purpose, G::IDENTIFIER.as_bytes());
        Self {
            input_key: key("psi-oprf v1 nr input"),
            output_key: key("psi-oprf v1 nr output"),
            group: PhantomData,
        }
    }

    pub(super) fn inputs(&self, items: &[&[u8]]) -> Blocks {
        let hash = |item| blake3::keyed_hash(&self.input_key, item).as_bytes().as_chunks().0[0];
        items.iter().map(|item| Block::from(hash(item))).collect()
    }

    /// The outputs of items whose PRF values have these encodings.
    pub(super) fn outputs(&self, items: &[&[u8]], values: Vec<u8>) -> Vec<Output> {
        let values = Zeroizing::new(values);
        let mut hasher = Zeroizing::new(blake3::Hasher::new_keyed(&self.output_key));
        let hash = |(item, value)| hasher.reset().update(value).update(item).finalize().into();
        let pairs = items.iter().copied().zip(values.chunks_exact(G::ELEMENT_LEN));
        pairs.map(hash).map(Output::from_hash).collect()
    }
}

/// The key's scalars, as each use needs them.
pub(super) struct Factors<G: Group> {
    /// For each window of input bits, the product of each subset of its `a[j]`. The first window's
    /// products include `a0`.
    subset_products: Zeroizing<Vec<[Factor<G>; 1 << WINDOW]>>,
    /// `a[j]`, divided by what the client's reading multiplies it by.
    transferred: Zeroizing<Vec<Factor<G>>>,
}

/// A wider window saves fewer multiplications than its constant-time lookup costs.
const WINDOW: usize = 4;

impl<G: Group> Factors<G> {
    pub(super) fn derive(secret: &[u8; 32]) -> Self {
        let scalars = key_scalars::<G>(secret);
        let (a0, per_bit) = (scalars[0], &scalars[1..]);

        let windows =
            per_bit.as_chunks::<WINDOW>().0.iter().enumerate().map(|(window, scalars)| {
                let mut products = [if window == 0 { a0 } else { Scalar::ONE }; 1 << WINDOW];
                for subset in 1..products.len() {
                    let lowest = subset.trailing_zeros() as usize;
                    products[subset] = products[subset & (subset - 1)] * scalars[lowest];
                }
                products
            });
        // The client reduces an encoded scalar followed by zeros. In a big-endian suite those
        // multiply it by a power of two.
        let mut padded_one = Vec::new();
        Factor::<G>::ONE.encode(&mut padded_one);
        padded_one.resize(Factor::<G>::UNIFORM_LEN, 0);
        let unshift = Factor::<G>::from_uniform(&padded_one).invert();
        Self {
            subset_products: Zeroizing::new(windows.collect()),
            transferred: Zeroizing::new(per_bit.iter().map(|&a| a * unshift).collect()),
        }
    }

    /// Setup: the encoded PRF values of these inputs.
    pub(super) fn evaluate(&self, inputs: &[Block]) -> Vec<u8> {
        let subset_product = |window: usize, input: &Block| {
            let subset = (u128::from(*input) >> (WINDOW * window)) as u8 % (1 << WINDOW);
            lookup(&self.subset_products[window], subset)
        };
        let mut products = zeroizing(inputs.iter().map(|input| subset_product(0, input)));
        // The items are the inner loop, so that neighbouring multiplications are independent.
        for window in 1..self.subset_products.len() {
            for (product, input) in products.iter_mut().zip(inputs) {
                *product = *product * subset_product(window, input);
            }
        }
        G::mul_base_encode(&to_scalars::<G>(&products))
    }

    /// Online: every masked `r[j] * a[j]`, then each item's element. Takes one row an item.
    pub(super) fn answer(&self, pads: SenderPads) -> Result<Vec<u8>, Error> {
        let items = pads.rows();
        let mut masks = Zeroizing::new(vec![Factor::<G>::ONE; items]);
        let mut reply = pads.send_related(lengths::<G>(), |ot, uniform, related| {
            let mask = nonzero::<Factor<G>>(uniform);
            (mask * self.transferred[ot % ROW]).encode(related);
            masks[ot / ROW] = masks[ot / ROW] * mask;
        })?;
        Scalar::invert_batch(&mut masks);
        masks.iter_mut().for_each(|inverse| *inverse = *inverse * self.subset_products[0][0]);
        reply.extend(G::mul_base_encode(&to_scalars::<G>(&masks)));
        Ok(reply)
    }
}

impl<G: Group> fmt::Debug for Factors<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Factors(..)")
    }
}

/// Online: the encoded PRF values that a reply of [`Factors::answer`] holds.
pub(super) fn unmask<G: Group>(pads: ReceiverPads, reply: &[u8]) -> Result<Vec<u8>, Error> {
    let items = pads.rows();
    let transfers_len = items * ROW * lengths::<G>().related;
    Error::expect_length(reply, transfers_len + items * G::ELEMENT_LEN)?;
    let (transfers, elements) = reply.split_at(transfers_len);
    let elements = G::decode(elements).map_err(|_| Error::INVALID_ELEMENT)?;

    // A transfer is reduced, not validated: refusing one would show that it had been chosen.
    let mut products = Zeroizing::new(vec![Factor::<G>::ONE; items]);
    pads.receive_related(lengths::<G>(), transfers, |ot, bytes| {
        products[ot / ROW] = products[ot / ROW] * nonzero(bytes);
    })?;
    Ok(G::mul_each_encode(&elements, &to_scalars::<G>(&products)))
}

/// `a0`, then each `a[j]`.
fn key_scalars<G: Group>(secret: &[u8; 32]) -> Zeroizing<Vec<Factor<G>>> {
    let mut uniform = Zeroizing::new(vec![0; (1 + ROW) * Factor::<G>::UNIFORM_LEN]);
    let mut hasher = Zeroizing::new(blake3::Hasher::new_derive_key("psi-oprf v1 nr key"));
    hasher.update(secret).update(G::IDENTIFIER.as_bytes());
    Zeroizing::new(hasher.finalize_xof()).fill(&mut uniform);
    Factor::<G>::nonzero_from_uniform(&uniform)
}

fn lengths<G: Group>() -> Lengths {
    Lengths { random: Factor::<G>::UNIFORM_LEN, related: Factor::<G>::ENCODED_LEN }
}

fn nonzero<S: Scalar>(uniform: &[u8]) -> S {
    let scalar = S::from_uniform(uniform);
    S::conditional_select(&scalar, &S::ONE, scalar.ct_eq(&S::ZERO))
}

/// `table[index]`, reading every entry.
fn lookup<S: ConditionallySelectable>(table: &[S; 1 << WINDOW], index: u8) -> S {
    let [low, second, third, high] = array::from_fn(|bit| Choice::from(index >> bit & 1));
    let pair = |first: usize| S::conditional_select(&table[first], &table[first + 1], low);
    let quarter = |first: usize| S::conditional_select(&pair(first), &pair(first + 2), second);
    let half = |first: usize| S::conditional_select(&quarter(first), &quarter(first + 4), third);
    S::conditional_select(&half(0), &half(8), high)
}

fn to_scalars<G: Group>(factors: &[Factor<G>]) -> Zeroizing<Vec<G::Scalar>> {
    let mut encoded = Zeroizing::new(Vec::with_capacity(factors.len() * G::Scalar::ENCODED_LEN));
    factors.iter().for_each(|factor| factor.encode(&mut encoded));
    let scalars = encoded.chunks_exact(G::Scalar::ENCODED_LEN).map(G::Scalar::decode);
    zeroizing(scalars.map(|scalar| scalar.expect("factors are encoded as scalars are")))
}

fn zeroizing<S: Scalar>(scalars: impl Iterator<Item = S>) -> Zeroizing<Vec<S>> {
    Zeroizing::new(scalars.collect())
}

#[cfg(test)]
mod tests {
    use psi_group::{Gls254, P256, Ristretto255};
    use subtle::ConstantTimeEq;

    use super::*;

    /// The PRF by its definition, one bit at a time in the library's own scalars.
    fn follows_the_definition<G: Group>() {
        let factors = Factors::<G>::derive(&[7; 32]);
        let scalars = to_scalars::<G>(&key_scalars::<G>(&[7; 32]));
        let mut inputs = Hashes::<G>::new().inputs(&[b"", b"a", b"b", b"c", b"d"]).to_vec();
        inputs.extend([Block::ZERO, Block::ONES, Block::from(1), Block::from(1 << 127)]);
        let exponent = |input: &Block| {
            (0..ROW)
                .filter(|&j| input.bit(j))
                .fold(scalars[0], |product, j| product * scalars[1 + j])
        };
        let exponents: Vec<_> = inputs.iter().map(exponent).collect();
        assert_eq!(factors.evaluate(&inputs), G::encode(&G::mul_base(&exponents)));
    }

    #[test]
    fn windows_give_the_naor_reingold_prf() {
        follows_the_definition::<Ristretto255>();
        follows_the_definition::<P256>();
        follows_the_definition::<Gls254>();
    }

    #[test]
    fn masks_are_wide_and_never_zero() {
        type F = Factor<Ristretto255>;
        let Lengths { random, related } = lengths::<Ristretto255>();
        assert!(random >= related + 16);
        let mut bytes = vec![0; random];
        assert!(bool::from(nonzero::<F>(&bytes).ct_eq(&F::ONE)));
        bytes[random - 1] = 1;
        assert!(bool::from(nonzero::<F>(&bytes).ct_ne(&F::ONE)));
    }

    #[test]
    fn outputs_depend_on_the_item_and_on_the_value() {
        let values = [[1; 32], [1; 32], [2; 32]].concat();
        let outputs = Hashes::<Ristretto255>::new().outputs(&[b"a", b"b", b"a"], values);
        assert!(outputs[1..].iter().all(|output| output.digest() != outputs[0].digest()));
    }
}
