//! Secret buffers.

use std::{
    fmt,
    ops::{Deref, DerefMut},
};

use bytemuck::Zeroable;
use rayon::prelude::*;

/// A vector that is wiped on drop, at the speed of `memset`.
pub(crate) struct Secret<T: Copy + Zeroable>(pub(crate) Vec<T>);

impl<T: Copy + Zeroable> Secret<T> {
    pub(crate) fn zeroed(len: usize) -> Self {
        Self(vec![T::zeroed(); len])
    }

    /// Sorts on rayon's pool and drops repeated values.
    pub(crate) fn sort_distinct(&mut self)
    where
        T: Ord + Send,
    {
        let all = self.0.len();
        self.0.par_sort_unstable();
        self.0.dedup();
        // Values linger past the new end, where `drop` does not reach.
        let distinct = self.0.len();
        self.0.resize(all, T::zeroed());
        zeroize::optimization_barrier(&self.0[..]);
        self.0.truncate(distinct);
    }
}

impl<T: Copy + Zeroable> FromIterator<T> for Secret<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(Vec::from_iter(values))
    }
}

impl<T: Copy + Zeroable> Deref for Secret<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Copy + Zeroable> DerefMut for Secret<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T: Copy + Zeroable> Drop for Secret<T> {
    fn drop(&mut self) {
        bytemuck::fill_zeroes(&mut self.0);
        zeroize::optimization_barrier(&self.0[..]);
    }
}

impl<T: Copy + Zeroable> fmt::Debug for Secret<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secret({})", self.len())
    }
}
