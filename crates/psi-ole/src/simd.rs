//! Plain loops, compiled once for each vector width and chosen at run time.

/// Runs `kernel`, which must be `#[inline(always)]`, with the widest vectors that are allowed.
#[inline]
pub(crate) fn vectorized<T>(kernel: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use psi_cpu::{Level, allows};
        use pulp::x86::{V3, V4};

        if let Some(avx512) = V4::try_new().filter(|_| allows(Level::Avx512)) {
            return avx512.vectorize(kernel);
        }
        if let Some(avx2) = V3::try_new().filter(|_| allows(Level::Avx2)) {
            return avx2.vectorize(kernel);
        }
    }
    kernel()
}

/// `values[i] = step(values[i], inputs[i])`.
#[inline]
pub(crate) fn update<T: Copy, A: Copy>(values: &mut [T], inputs: &[A], step: impl Fn(T, A) -> T) {
    update_with_two(values, inputs, inputs, move |value, input, _| step(value, input));
}

/// `values[i] = step(values[i], first[i], second[i])`.
#[inline]
pub(crate) fn update_with_two<T: Copy, A: Copy, B: Copy>(
    values: &mut [T],
    first: &[A],
    second: &[B],
    step: impl Fn(T, A, B) -> T,
) {
    debug_assert!(values.len() == first.len() && values.len() == second.len());
    vectorized(
        #[inline(always)]
        move || {
            // A local copy keeps what the step has captured in registers.
            let step = step;
            for ((value, &first), &second) in values.iter_mut().zip(first).zip(second) {
                *value = step(*value, first, second);
            }
        },
    );
}
