//! The group law of `y^2 = x^3 - 3x + b`.

use super::{field::Fe, limbs::Limbs};
use crate::{
    curve::{Field, invert_each},
    lanes::kernel,
};

/// A point in each lane. The order is odd, so no point has `y = 0`; `(0, 0)` is the identity.
#[derive(Clone, Copy)]
pub(super) struct Affine<L, const N: usize> {
    pub(super) x: Fe<L, N>,
    pub(super) y: Fe<L, N>,
}

/// The point `(x / z^2, w / 2z^3)`, or the identity if `z = 0`. Keeping `y` doubled spares the
/// formulas most of their small factors.
#[derive(Clone, Copy)]
pub(super) struct Jacobian<L, const N: usize> {
    x: Fe<L, N>,
    w: Fe<L, N>,
    z: Fe<L, N>,
}

impl<L: Limbs<N>, const N: usize> Affine<L, N> {
    /// `a[i] + b[i]` for any points, with `b` repeated as needed.
    pub(super) fn add_each(a: &[Self], b: &[Self]) -> Vec<Self> {
        let one = Fe::one();
        let pairs = || a.iter().zip(b.iter().cycle());
        let slope = |(a, b): (&Self, &Self)| {
            kernel!(L, {
                let (dx, y_sum) = (b.x.minus(&a.x), a.y.plus(&b.y));
                let same_x = dx.is_zero();
                let tangent = Fe::linear([(3, &a.x.square()), (-3, &one)]);
                let rise = Fe::select(same_x, tangent, b.y.minus(&a.y));
                ((rise, same_x & y_sum.is_zero()), Fe::select(same_x, y_sum, dx))
            })
        };
        let (rises, mut runs): (Vec<_>, Vec<_>) = pairs().map(slope).unzip();
        invert_each(&mut runs);
        let sum = |(i, (a, b)): (usize, (&Self, &Self))| {
            kernel!(L, {
                let (slope, opposite) = (rises[i].0 * runs[i], rises[i].1);
                let x = Fe::linear([(1, &slope.square()), (-1, &a.x), (-1, &b.x)]);
                let sum = Self { x, y: (slope * a.x.minus(&x)).minus(&a.y) };
                let sum = Self::select(opposite, &Self::identity(), &sum);
                Self::select(a.y.is_zero(), b, &Self::select(b.y.is_zero(), a, &sum))
            })
        };
        pairs().enumerate().map(sum).collect()
    }

    #[inline(always)]
    pub(super) fn identity() -> Self {
        Self { x: Fe::zero(), y: Fe::zero() }
    }

    /// Negates the lanes of the mask.
    #[inline(always)]
    pub(super) fn negate_if(&self, mask: L) -> Self {
        Self { x: self.x, y: self.y.negate_if(mask) }
    }

    #[inline(always)]
    fn select(mask: L, set: &Self, clear: &Self) -> Self {
        Self { x: Fe::select(mask, set.x, clear.x), y: Fe::select(mask, set.y, clear.y) }
    }
}

impl<L: Limbs<N>, const N: usize> Jacobian<L, N> {
    #[inline(always)]
    pub(super) fn identity() -> Self {
        Self { x: Fe::zero(), w: Fe::zero(), z: Fe::zero() }
    }

    /// Doubles any point, in four products and four squares.
    pub(super) fn double(&mut self) {
        kernel!(L, {
            let (zz, ww) = (self.z.square(), self.w.square());
            let tangent = self.x.minus(&zz) * Fe::linear([(3, &self.x), (3, &zz)]);
            let v = self.x * ww;
            self.z = self.z * self.w;
            self.x = Fe::linear([(1, &tangent.square()), (-2, &v)]);
            self.w = (tangent * Fe::linear([(2, &v), (-2, &self.x)])).minus(&ww.square());
        });
    }

    /// Adds a point in eight products and three squares. Either may be the identity, but otherwise
    /// **the two must differ**. `one` is the field's.
    pub(super) fn add_distinct(&mut self, other: &Affine<L, N>, one: &Fe<L, N>) {
        kernel!(L, {
            let (zz, other_w) = (self.z.square(), other.y.plus(&other.y));
            let run = (other.x * zz).minus(&self.x);
            let rise = (other_w * (zz * self.z)).minus(&self.w);
            let twice_run = run.plus(&run);
            let scale = twice_run.square();
            let (cube, v) = (run * scale, self.x * scale);
            let x = Fe::linear([(1, &rise.square()), (-1, &cube), (-2, &v)]);
            let w = Fe::linear([(2, &(rise * v.minus(&x))), (-2, &(self.w * cube))]);
            let sum = Self { x, w, z: self.z * twice_run };

            let sum =
                Self::select(self.z.is_zero(), &Self { x: other.x, w: other_w, z: *one }, &sum);
            *self = Self::select(other.y.is_zero(), self, &sum);
        });
    }

    pub(super) fn normalize(points: &[Self]) -> Vec<Affine<L, N>> {
        let mut halves: Vec<_> = points.iter().map(|point| point.z.plus(&point.z)).collect();
        invert_each(&mut halves);
        let scale = |(point, half): (&Self, &Fe<L, N>)| {
            kernel!(L, {
                let square = half.plus(half).square();
                let finite = Affine { x: point.x * square, y: point.w * square * *half };
                Affine::select(point.z.is_zero(), &Affine::identity(), &finite)
            })
        };
        points.iter().zip(&halves).map(scale).collect()
    }

    #[inline(always)]
    fn select(mask: L, set: &Self, clear: &Self) -> Self {
        Self {
            x: Fe::select(mask, set.x, clear.x),
            w: Fe::select(mask, set.w, clear.w),
            z: Fe::select(mask, set.z, clear.z),
        }
    }
}
