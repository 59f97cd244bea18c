//! Two-choice placement, which fills batches, labelled rows and their tails.

/// Gives each item a slot in its bin on side 0 or in its bin on side 1, or fails if no such
/// assignment exists. Each side has `bins` bins of `capacity[side]` slots. The slots are numbered
/// by side, then by bin.
pub(crate) fn place(choices: &[[u32; 2]], bins: usize, capacity: [usize; 2]) -> Option<Vec<u32>> {
    let first_slot = |bin: usize| match bin.checked_sub(bins) {
        None => bin * capacity[0],
        Some(bin) => bins * capacity[0] + bin * capacity[1],
    };
    let bins_of = |item: u32| {
        let [first, second] = choices[item as usize];
        [first as usize, bins + second as usize]
    };
    let mut free: Vec<usize> = capacity.iter().flat_map(|&slots| vec![slots; bins]).collect();
    let mut occupants = vec![0u32; first_slot(2 * bins)];
    let mut slots = vec![0u32; choices.len()];
    let mut last_search = vec![u32::MAX; 2 * bins];
    let mut steps = Vec::new();

    for item in 0..u32::try_from(choices.len()).ok()? {
        // Breadth-first search for a chain of moves that ends in a bin with room.
        let [first, second] = bins_of(item);
        let starts = if free[first] >= free[second] { [first, second] } else { [second, first] };
        steps.clear();
        steps.extend(starts.map(|bin| Step { bin, mover: item, previous: None }));
        (last_search[first], last_search[second]) = (item, item);
        let mut current = 0;
        while free[steps.get(current)?.bin] == 0 {
            let full = steps[current].bin;
            for &mover in &occupants[first_slot(full)..first_slot(full + 1)] {
                let bin = bins_of(mover)[usize::from(full < bins)];
                if std::mem::replace(&mut last_search[bin], item) != item {
                    steps.push(Step { bin, mover, previous: Some(current) });
                }
            }
            current += 1;
        }

        let end = steps[current].bin;
        let mut vacant = (first_slot(end + 1) - free[end]) as u32;
        free[end] -= 1;
        let mut chain = Some(current);
        while let Some(Step { mover, previous, .. }) = chain.map(|index| steps[index]) {
            occupants[vacant as usize] = mover;
            vacant = std::mem::replace(&mut slots[mover as usize], vacant);
            chain = previous;
        }
    }
    Some(slots)
}

/// `mover` could go to `bin`, which would make room in the bin of the `previous` step.
#[derive(Clone, Copy)]
struct Step {
    bin: usize,
    mover: u32,
    previous: Option<usize>,
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn succeeds_exactly_when_halls_condition_holds(
            choices in vec([0..4u32, 0..4u32], 0..18), capacity in [0..3usize, 0..3usize],
        ) {
            let possible = (0..256u32).all(|set| {
                let inside = choices.iter().filter(|[a, b]| set >> a & set >> (4 + b) & 1 == 1);
                let [first, second] = [set & 15, set >> 4].map(|bins| bins.count_ones() as usize);
                inside.count() <= first * capacity[0] + second * capacity[1]
            });
            let slots = place(&choices, 4, capacity);
            prop_assert_eq!(slots.is_some(), possible);
            let mut taken = HashSet::new();
            for (slot, [first, second]) in slots.into_iter().flatten().zip(choices) {
                prop_assert!(taken.insert(slot));
                match slot.checked_sub(4 * capacity[0] as u32) {
                    None => prop_assert_eq!(slot / capacity[0] as u32, first),
                    Some(slot) => prop_assert_eq!(slot / capacity[1] as u32, second),
                }
            }
        }
    }
}
