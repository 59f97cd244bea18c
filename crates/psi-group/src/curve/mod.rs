//! What GLS-254 and P-256 share: batches of affine points, and [`Group`] on top of a back end.
//!
//! Points are affine between operations. An inversion shared by a few hundred of them costs about
//! a hundredth of a multiplication by a scalar, and makes tables, sums and encodings cheaper.

mod invert;
#[cfg(test)]
pub(crate) mod oracle;

use std::{fmt, marker::PhantomData, slice};

use zeroize::{Zeroize, Zeroizing};

pub(crate) use self::invert::{Field, invert_each};
use crate::{
    Group, InvalidElement, Scalar, expand_message_xmd,
    lanes::{Lanes, kernel},
};

/// The most points that a back end gets at once: enough to share inversions, and few enough for
/// their tables to stay in the second-level cache.
const CHUNK: usize = 256;

/// One point, in words that only the back end that made it can read.
pub(crate) type Row = [u64; 8];

/// A curve of 128-bit security, with SHA-256 as its hash.
pub trait Curve: Copy + fmt::Debug + Default + Send + Sync + 'static {
    /// An integer modulo the group's order.
    type Residue: Scalar;

    /// See [`Group::IDENTIFIER`].
    const SUITE: &'static str;
    /// See [`Group::ELEMENT_LEN`].
    const POINT_LEN: usize;
    /// The uniform bytes that one map to the curve takes.
    const MAP_LEN: usize;

    /// The back end of this process.
    fn chosen() -> &'static dyn Backend<Self::Residue>;
}

/// A curve's arithmetic, with scalars of type `S`. Paired arguments are equally long.
pub trait Backend<S>: Send + Sync {
    /// See [`Group::backend`].
    fn name(&self) -> &'static str;

    /// Maps each [`Curve::MAP_LEN`] bytes to the curve, and adds the points up in pairs.
    fn map_pairs(&self, uniform: &[u8]) -> Vec<Row>;

    /// `a[i] + b[i]`, or `a[i] - b[i]`.
    fn add(&self, a: &[Row], b: &[Row], subtract: bool) -> Vec<Row>;

    /// The multiples by one scalar for all points, or by one for each.
    fn mul(&self, points: &[Row], scalars: &[S]) -> Vec<Row>;

    /// See [`Group::mul_base`].
    fn mul_base(&self, scalars: &[S]) -> Vec<Row>;

    /// See [`Group::encode`].
    fn encode(&self, points: &[Row]) -> Vec<u8>;

    /// See [`Group::decode`]. The bytes are a whole number of encodings.
    fn decode(&self, bytes: &[u8]) -> Option<Vec<Row>>;
}

/// Points of the curve `C`.
#[derive(Clone)]
pub struct Batch<C>(Vec<Row>, PhantomData<C>);

impl<C> Batch<C> {
    fn concat(chunks: impl Iterator<Item = Vec<Row>>) -> Self {
        Self::new(chunks.collect::<Vec<_>>().concat())
    }

    fn new(rows: Vec<Row>) -> Self {
        Self(rows, PhantomData)
    }
}

impl<C> fmt::Debug for Batch<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("len", &self.0.len()).finish_non_exhaustive()
    }
}

impl<C: Curve> Group for C {
    type Scalar = C::Residue;
    type Batch = Batch<C>;
    type Hash = sha2::Sha256;

    const IDENTIFIER: &'static str = C::SUITE;
    const SECURITY_BITS: u32 = 128;
    const ELEMENT_LEN: usize = C::POINT_LEN;

    fn backend() -> &'static str {
        C::chosen().name()
    }

    fn len(batch: &Batch<C>) -> usize {
        batch.0.len()
    }

    fn hash_to_group(messages: &[&[u8]], dst: &[u8]) -> Batch<C> {
        Batch::concat(messages.chunks(CHUNK).map(|messages| {
            C::chosen().map_pairs(&expand_message_xmd::<Self::Hash>(messages, dst, 2 * C::MAP_LEN))
        }))
    }

    fn repeat(batch: &Batch<C>, count: usize) -> Batch<C> {
        Batch::new(vec![batch.0[0]; count])
    }

    fn add(a: &Batch<C>, b: &Batch<C>) -> Batch<C> {
        Batch::concat(paired_chunks(&a.0, &b.0).map(|(a, b)| C::chosen().add(a, b, false)))
    }

    fn sub(a: &Batch<C>, b: &Batch<C>) -> Batch<C> {
        Batch::concat(paired_chunks(&a.0, &b.0).map(|(a, b)| C::chosen().add(a, b, true)))
    }

    fn mul(batch: &Batch<C>, scalar: &C::Residue) -> Batch<C> {
        let scalar = slice::from_ref(scalar);
        Batch::concat(batch.0.chunks(CHUNK).map(|points| C::chosen().mul(points, scalar)))
    }

    fn mul_each(batch: &Batch<C>, scalars: &[C::Residue]) -> Batch<C> {
        let chunks = paired_chunks(&batch.0, scalars);
        Batch::concat(chunks.map(|(points, scalars)| C::chosen().mul(points, scalars)))
    }

    fn mul_base(scalars: &[C::Residue]) -> Batch<C> {
        Batch::concat(scalars.chunks(CHUNK).map(|scalars| C::chosen().mul_base(scalars)))
    }

    fn vartime_multiscalar_mul(batch: &Batch<C>, scalars: &[C::Residue]) -> Batch<C> {
        let mut terms = Self::mul_each(batch, scalars);
        while terms.0.len() > 1 {
            let half = terms.0.len() / 2;
            let [a, b] = [(); 2].map(|()| Batch::new(terms.0.split_off(terms.0.len() - half)));
            terms.0.extend(Self::add(&a, &b).0);
        }
        if terms.0.is_empty() { Self::mul_base(&[Scalar::ZERO]) } else { terms }
    }

    fn encode(batch: &Batch<C>) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(batch.0.len() * C::POINT_LEN);
        for points in batch.0.chunks(CHUNK) {
            bytes.extend_from_slice(&Zeroizing::new(C::chosen().encode(points)));
        }
        bytes
    }

    fn decode(bytes: &[u8]) -> Result<Batch<C>, InvalidElement> {
        if !bytes.len().is_multiple_of(C::POINT_LEN) {
            return Err(InvalidElement);
        }
        let chunks = bytes.chunks(CHUNK * C::POINT_LEN).map(|bytes| C::chosen().decode(bytes));
        Ok(Batch::new(chunks.collect::<Option<Vec<_>>>().ok_or(InvalidElement)?.concat()))
    }
}

/// The recoded scalar of each of `count` points, from one scalar for all or one for each.
pub(crate) fn recode_each<S, T: Copy + Zeroize>(
    scalars: &[S],
    count: usize,
    recode: impl Fn(&S) -> T,
) -> Zeroizing<Vec<T>> {
    Zeroizing::new(match scalars {
        [scalar] => vec![recode(scalar); count],
        _ => scalars.iter().map(recode).collect(),
    })
}

/// Spreads rows over vectors, one to a lane. Spare lanes are zero.
pub(crate) fn to_lanes<L: Lanes, const N: usize>(
    rows: &[[u64; N]],
) -> impl Iterator<Item = [L; N]> {
    rows.chunks(L::COUNT).map(|rows| kernel!(L, L::from_rows(rows)))
}

/// The first `count` lanes of some vectors, as rows.
pub(crate) fn from_lanes<L: Lanes, const N: usize>(
    vectors: impl Iterator<Item = [L; N]>,
    count: usize,
) -> Vec<[u64; N]> {
    let mut rows = Vec::with_capacity(count.next_multiple_of(L::COUNT));
    for vectors in vectors {
        rows.extend_from_slice(&kernel!(L, L::to_rows(&vectors))[..L::COUNT]);
    }
    rows.truncate(count);
    rows
}

fn paired_chunks<'a, A, B>(a: &'a [A], b: &'a [B]) -> impl Iterator<Item = (&'a [A], &'a [B])> {
    assert_eq!(a.len(), b.len());
    a.chunks(CHUNK).zip(b.chunks(CHUNK))
}
