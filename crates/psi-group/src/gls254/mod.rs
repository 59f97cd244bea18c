//! GLS-254.

mod scalar;

use crrl::{
    field::{GFb127, GFb254},
    gls254::Point,
};
use subtle::Choice;

use self::scalar::Scalar;
use crate::{Group, InvalidElement, expand_message_xmd};

/// GLS-254 with SHA-256.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gls254;

impl Group for Gls254 {
    type Scalar = Scalar;
    type Batch = Vec<Point>;
    type Hash = sha2::Sha256;

    const IDENTIFIER: &'static str = "GLS254-SHA256";
    const SECURITY_BITS: u32 = 128;
    const ELEMENT_LEN: usize = 32;

    fn backend() -> &'static str {
        "portable"
    }

    fn len(batch: &Vec<Point>) -> usize {
        batch.len()
    }

    fn hash_to_group(messages: &[&[u8]], dst: &[u8]) -> Vec<Point> {
        let uniform = expand_message_xmd::<Self::Hash>(messages, dst, 64);
        uniform.as_chunks().0.chunks_exact(2).map(|pair| map(&pair[0]) + map(&pair[1])).collect()
    }

    fn repeat(batch: &Vec<Point>, count: usize) -> Vec<Point> {
        vec![batch[0]; count]
    }

    fn add(a: &Vec<Point>, b: &Vec<Point>) -> Vec<Point> {
        assert_eq!(a.len(), b.len());
        a.iter().zip(b).map(|(a, b)| a + b).collect()
    }

    fn sub(a: &Vec<Point>, b: &Vec<Point>) -> Vec<Point> {
        assert_eq!(a.len(), b.len());
        a.iter().zip(b).map(|(a, b)| a - b).collect()
    }

    fn select(a: &Vec<Point>, b: &Vec<Point>, choices: &[Choice]) -> Vec<Point> {
        assert!(a.len() == choices.len() && b.len() == choices.len());
        let masks = choices.iter().map(|choice| u32::from(choice.unwrap_u8()).wrapping_neg());
        a.iter().zip(b).zip(masks).map(|((a, b), mask)| Point::select(a, b, mask)).collect()
    }

    fn mul(batch: &Vec<Point>, scalar: &Scalar) -> Vec<Point> {
        batch.iter().map(|point| point * scalar.0).collect()
    }

    fn mul_each(batch: &Vec<Point>, scalars: &[Scalar]) -> Vec<Point> {
        assert_eq!(batch.len(), scalars.len());
        batch.iter().zip(scalars).map(|(point, scalar)| point * scalar.0).collect()
    }

    fn mul_base(scalars: &[Scalar]) -> Vec<Point> {
        scalars.iter().map(|scalar| Point::mulgen(&scalar.0)).collect()
    }

    fn vartime_multiscalar_mul(batch: &Vec<Point>, scalars: &[Scalar]) -> Vec<Point> {
        vec![Self::mul_each(batch, scalars).iter().fold(Point::NEUTRAL, |sum, term| sum + term)]
    }

    fn encode(batch: &Vec<Point>) -> Vec<u8> {
        batch.iter().flat_map(|point| point.encode()).collect()
    }

    fn decode(bytes: &[u8]) -> Result<Vec<Point>, InvalidElement> {
        let decode = |bytes| Point::decode(bytes).filter(|point| point.isneutral() == 0);
        bytes.chunks(32).map(decode).collect::<Option<_>>().ok_or(InvalidElement)
    }
}

/// The map under crrl's `hash_to_curve`, which crrl does not export.
fn map(uniform: &[u8; 32]) -> Point {
    let mut bytes = *uniform;
    let sign = u32::from(bytes[16] & 1);
    bytes[15] &= 0x7f;
    bytes[31] &= 0x7f;
    bytes[16] = bytes[16] & !3 | 1;
    let (c, _) = GFb254::decode_ct(&bytes);
    let mut m = c + c.square().div_z2();
    for candidate in [c + GFb254::w64le(4, 0, 0, 0), c] {
        m.set_cond(&candidate, candidate.invert().mul_b().trace().wrapping_sub(1));
    }
    let (mut w0, w1): (GFb127, GFb127) = m.sqrt().qsolve().to_components();
    w0.set_bit(0, sign);
    let mut point = Point::NEUTRAL;
    point.set_decode(&GFb254::from_b127(w0, w1).encode());
    point
}
