//! NIST P-256.

mod scalar;

use p256::{
    NistP256, ProjectivePoint, Scalar,
    elliptic_curve::{
        group::{Group as _, GroupEncoding},
        ops::Reduce,
    },
    hash2curve::MapToCurve,
};
use subtle::{Choice, ConditionallySelectable};

use crate::{Group, InvalidElement, expand_message_xmd};

/// P-256 with SHA-256, the suite `P256-SHA256` of RFC 9497.
#[derive(Clone, Copy, Debug, Default)]
pub struct P256;

type Batch = Vec<ProjectivePoint>;

impl Group for P256 {
    type Scalar = Scalar;
    type Batch = Batch;
    type Hash = sha2::Sha256;

    const IDENTIFIER: &'static str = "P256-SHA256";
    const SECURITY_BITS: u32 = 128;
    const ELEMENT_LEN: usize = 33;

    fn backend() -> &'static str {
        "portable"
    }

    fn len(batch: &Batch) -> usize {
        batch.len()
    }

    fn hash_to_group(messages: &[&[u8]], dst: &[u8]) -> Batch {
        let uniform = expand_message_xmd::<Self::Hash>(messages, dst, 96);
        let map = |bytes: &[u8; 48]| NistP256::map_to_curve(Reduce::reduce(&scalar::wide(bytes)));
        uniform.as_chunks().0.chunks_exact(2).map(|pair| map(&pair[0]) + map(&pair[1])).collect()
    }

    fn repeat(batch: &Batch, count: usize) -> Batch {
        vec![batch[0]; count]
    }

    fn add(a: &Batch, b: &Batch) -> Batch {
        assert_eq!(a.len(), b.len());
        a.iter().zip(b).map(|(a, b)| a + b).collect()
    }

    fn sub(a: &Batch, b: &Batch) -> Batch {
        assert_eq!(a.len(), b.len());
        a.iter().zip(b).map(|(a, b)| a - b).collect()
    }

    fn select(a: &Batch, b: &Batch, choices: &[Choice]) -> Batch {
        assert!(a.len() == choices.len() && b.len() == choices.len());
        let triples = a.iter().zip(b).zip(choices);
        triples.map(|((a, b), c)| ProjectivePoint::conditional_select(a, b, *c)).collect()
    }

    fn mul(batch: &Batch, scalar: &Scalar) -> Batch {
        batch.iter().map(|point| point * scalar).collect()
    }

    fn mul_each(batch: &Batch, scalars: &[Scalar]) -> Batch {
        assert_eq!(batch.len(), scalars.len());
        batch.iter().zip(scalars).map(|(point, scalar)| point * scalar).collect()
    }

    fn mul_base(scalars: &[Scalar]) -> Batch {
        scalars.iter().map(ProjectivePoint::mul_by_generator).collect()
    }

    fn vartime_multiscalar_mul(batch: &Batch, scalars: &[Scalar]) -> Batch {
        vec![Self::mul_each(batch, scalars).iter().sum()]
    }

    fn encode(batch: &Batch) -> Vec<u8> {
        batch.iter().flat_map(GroupEncoding::to_bytes).collect()
    }

    fn decode(bytes: &[u8]) -> Result<Batch, InvalidElement> {
        // The library also reads the identity and the tag of compact points.
        let decode = |bytes: &[u8]| match bytes[0] {
            2 | 3 => ProjectivePoint::from_bytes(&bytes.try_into().ok()?).into(),
            _ => None,
        };
        bytes.chunks(33).map(decode).collect::<Option<_>>().ok_or(InvalidElement)
    }
}
