//! The loop that the cipher, the PRG and the hash share.

use crate::{
    Aes, Block,
    lanes::{Kernel, Lanes},
};

/// Vectors in flight: the latency of an AES round times the number of AES units.
const UNROLL: usize = 8;

/// A keyed function of a block and its position.
pub(crate) trait BlockFunction {
    fn apply<L: Lanes, const N: usize>(
        &self,
        lanes: L,
        key: &L::Schedule<'_>,
        positions: [L::Vector; N],
        vectors: &mut [L::Vector; N],
    );
}

/// Applies `function` to `blocks` in place, at positions that count up from `first`.
pub(crate) struct Map<'a, F> {
    pub(crate) function: F,
    pub(crate) key: &'a Aes,
    pub(crate) first: u64,
    pub(crate) blocks: &'a mut [Block],
}

impl<F: BlockFunction> Kernel for Map<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let Self { function, key, first, blocks } = self;
        let key = lanes.schedule(key);
        let mut next = lanes.count_from(first);
        let rest = whole_groups::<L, F, UNROLL>(lanes, &function, &key, &mut next, blocks);
        let rest = whole_groups::<L, F, 1>(lanes, &function, &key, &mut next, rest);
        if !rest.is_empty() {
            let mut vector = [lanes.load_partial(rest)];
            function.apply(lanes, &key, [next], &mut vector);
            lanes.store_partial(vector[0], rest);
        }
    }
}

/// Maps as many groups of `N` vectors as there are, and returns the blocks left over.
#[inline(always)]
fn whole_groups<'a, L: Lanes, F: BlockFunction, const N: usize>(
    lanes: L,
    function: &F,
    key: &L::Schedule<'_>,
    next: &mut L::Vector,
    blocks: &'a mut [Block],
) -> &'a mut [Block] {
    let step = lanes.splat((L::BLOCKS as u128).into());
    let mut groups = blocks.chunks_exact_mut(N * L::BLOCKS);
    for group in &mut groups {
        let (mut positions, mut vectors) = ([step; N], [step; N]);
        for i in 0..N {
            vectors[i] = lanes.load(&group[i * L::BLOCKS..]);
            positions[i] = *next;
            *next = lanes.add_halves(*next, step);
        }
        function.apply(lanes, key, positions, &mut vectors);
        for i in 0..N {
            lanes.store(vectors[i], &mut group[i * L::BLOCKS..]);
        }
    }
    groups.into_remainder()
}
