//! The curve `-x^2 + y^2 = 1 + d x^2 y^2`, one point in each lane.
//!
//! The formulas are those of Hisil, Wong, Carter and Dawson, *Twisted Edwards Curves Revisited*.
//! They are complete: no input is a special case.

use super::{
    constants::{ONE, TWO_D},
    field::{Fe, Limbs, Multiplier, Wide},
};
use crate::lanes::{Lanes, kernel, unroll};

/// The point `(x / z, y / t)`: a sum or a double before its last multiplications, which differ
/// with what comes next.
#[derive(Clone, Copy)]
pub(super) struct Point<M: Multiplier> {
    pub(super) x: Fe<M>,
    pub(super) y: Fe<M>,
    pub(super) z: Fe<M>,
    pub(super) t: Fe<M>,
}

/// The left side of an addition: `Y + X`, `Y - X`, `T` and `Z` of extended coordinates.
pub(super) struct Extended<M: Multiplier> {
    sum: Fe<M>,
    difference: Fe<M>,
    t: Fe<M>,
    z: Fe<M>,
}

/// The right side of an addition: `Y + X`, `Y - X`, `2dT` and `2Z`, as carried limbs.
pub(super) type Addend<L> = [L; 20];

/// An [`Addend`] scaled so that its last part is one, without that part.
pub(super) type AffineAddend<L> = [L; 15];

impl<M: Multiplier> Point<M> {
    pub(super) fn identity() -> Self {
        kernel!(M::Lanes, Self::from_affine(Fe::constant([0; 4]), Fe::constant(ONE)))
    }

    #[inline(always)]
    pub(super) fn from_affine(x: Fe<M>, y: Fe<M>) -> Self {
        Self { x, y, z: Fe::constant(ONE), t: Fe::constant(ONE) }
    }

    /// Multiplies by `2^times`, with four products and three squares each time.
    pub(super) fn double(&mut self, times: usize) {
        kernel!(M::Lanes, {
            for _ in 0..times {
                let x = self.x.mul_wide(&self.t).carry();
                let y = self.y.mul_wide(&self.z).carry();
                let z = self.z.mul_wide(&self.t).carry();
                let (xy, xx, yy) = (x.mul_wide(&y), x.square_wide(), y.square_wide());
                self.x = (xy + xy).carry();
                self.y = (yy + xx).carry();
                self.z = (yy - xx).carry();
                let zz = z.square_wide();
                self.t = (zz + zz + xx - yy).carry();
            }
        });
    }

    pub(super) fn extended(&self) -> Extended<M> {
        kernel!(M::Lanes, {
            let (x, y) = (self.x.mul_wide(&self.t), self.y.mul_wide(&self.z));
            Extended {
                sum: (y + x).carry(),
                difference: (y - x).carry(),
                t: self.x.mul_wide(&self.y).carry(),
                z: self.z.mul_wide(&self.t).carry(),
            }
        })
    }

    pub(super) fn add(&self, other: &Self) -> Self {
        self.extended().add(&other.extended().addend(), M::Lanes::splat(0))
    }

    pub(super) fn neg(&self) -> Self {
        Self { x: -self.x, ..*self }
    }

    /// The points as addends that save a product, with one inversion for all.
    pub(super) fn affine_addends(points: &[Self]) -> Vec<AffineAddend<M::Lanes>> {
        let points: Vec<_> = points.iter().map(Self::extended).collect();
        let mut scales: Vec<_> = points.iter().map(|point| point.z + point.z).collect();
        Fe::invert_all(&mut scales);
        let scale = |(Extended { sum, difference, t, z }, by): (Extended<M>, Fe<M>)| {
            let scaled = Extended { sum: sum * by, difference: difference * by, t: t * by, z };
            scaled.addend().as_chunks().0[0]
        };
        points.into_iter().zip(scales).map(scale).collect()
    }
}

impl<M: Multiplier> Extended<M> {
    pub(super) fn addend(&self) -> Addend<M::Lanes> {
        kernel!(M::Lanes, {
            let t = self.t.mul_wide(&Fe::constant(TWO_D)).carry();
            let z = (self.z.wide() + self.z.wide()).carry();
            let mut addend = [M::Lanes::splat(0); 20];
            let parts = [self.sum.0, self.difference.0, t.0, z.0];
            addend.copy_from_slice(parts.as_flattened());
            addend
        })
    }

    /// Adds the addend, or subtracts it in the lanes of the mask.
    pub(super) fn add(&self, addend: &Addend<M::Lanes>, subtract: M::Lanes) -> Point<M> {
        kernel!(M::Lanes, {
            let parts = addend.as_chunks().0;
            self.add_parts(parts, subtract, self.z.mul_wide(&Fe(parts[3])))
        })
    }

    /// Like [`add`](Self::add).
    pub(super) fn add_affine(
        &self,
        addend: &AffineAddend<M::Lanes>,
        subtract: M::Lanes,
    ) -> Point<M> {
        kernel!(M::Lanes, self.add_parts(addend.as_chunks().0, subtract, self.z.wide()))
    }

    /// `zz` is the product of the last parts of both sides.
    #[inline(always)]
    fn add_parts(&self, parts: &[Limbs<M>], subtract: M::Lanes, zz: Wide<M>) -> Point<M> {
        // Negation swaps the first two parts and negates the third.
        let (mut sum, mut difference) = (parts[0], parts[1]);
        unroll!(i in [0, 1, 2, 3, 4] {
            let swap = subtract & (sum[i] ^ difference[i]);
            (sum[i], difference[i]) = (sum[i] ^ swap, difference[i] ^ swap);
        });
        let tt = self.t.mul_wide(&Fe(M::negate_where(subtract, parts[2])));
        let (z, t) = ((zz + tt).carry(), (zz - tt).carry());
        let sums = self.sum.mul_wide(&Fe(sum));
        let differences = self.difference.mul_wide(&Fe(difference));
        Point { x: (sums - differences).carry(), y: (sums + differences).carry(), z, t }
    }
}
