//! Choosing each item's bucket, as a function of the sorted keys alone.

use super::Cuckoo;
use crate::Error;

/// The most buckets searched to make room for one item.
const SEARCH_LIMIT: usize = 1024;

/// Marks, in its load, a bucket that the current search has reached.
const REACHED: u8 = 0x80;

/// Gives the number of tags in each bucket, and the tags bucket by bucket.
///
/// An item lies in its second bucket only if its first is full. Lookups rely on that.
pub(super) fn place(
    cuckoo: &Cuckoo,
    keys: impl Iterator<Item = u128>,
) -> Result<(Vec<u8>, Vec<u64>), Error> {
    let (buckets, size) = (cuckoo.buckets as usize, usize::from(cuckoo.bucket_size));
    let mut slots = Slots { size, loads: vec![0; buckets], tags: vec![0; buckets * size] };
    let (mut homeless, mut previous) = (Vec::new(), 0);
    for key in keys {
        if key < previous {
            return Err(Error::Unsorted);
        }
        previous = key;
        let (bucket, tag) = cuckoo.home(key);
        if !slots.push(bucket, tag) {
            homeless.push((bucket, tag));
        }
    }
    homeless.retain(|&(bucket, tag)| {
        let (bucket, tag) = cuckoo.other(bucket, tag);
        !slots.push(bucket, tag)
    });

    let mut steps = Vec::new();
    for (bucket, tag) in homeless {
        slots.make_room(cuckoo, [(bucket, tag), cuckoo.other(bucket, tag)], &mut steps)?;
    }
    Ok(slots.compact())
}

struct Slots {
    size: usize,
    loads: Vec<u8>,
    tags: Vec<u64>,
}

/// A tag that could move into a bucket.
#[derive(Clone, Copy)]
struct Step {
    bucket: usize,
    tag: u64,
    /// The slot that it would leave, and the step whose tag would take that slot.
    from: Option<(usize, usize)>,
}

impl Slots {
    /// Adds a tag to a bucket, unless that is full.
    #[inline(always)]
    fn push(&mut self, bucket: usize, tag: u64) -> bool {
        let load = usize::from(self.loads[bucket]);
        if load < self.size {
            self.tags[bucket * self.size + load] = tag;
            self.loads[bucket] += 1;
        }
        load < self.size
    }

    /// Inserts an item whose buckets are both full, by the shortest chain of moves. Nothing moves
    /// until the whole chain is known, so no tag is ever dropped.
    fn make_room(
        &mut self,
        cuckoo: &Cuckoo,
        choices: [(usize, u64); 2],
        steps: &mut Vec<Step>,
    ) -> Result<(), Error> {
        steps.clear();
        for (bucket, tag) in choices {
            self.loads[bucket] |= REACHED;
            steps.push(Step { bucket, tag, from: None });
        }
        let mut last = self.search(cuckoo, steps).ok_or(Error::Full)?;
        while let Some((slot, step)) = last.from {
            last = steps[step];
            self.tags[slot] = last.tag;
        }
        for step in steps {
            self.loads[step.bucket] &= !REACHED;
        }
        Ok(())
    }

    /// Searches breadth first for a tag whose other bucket has room, and copies it there.
    fn search(&mut self, cuckoo: &Cuckoo, steps: &mut Vec<Step>) -> Option<Step> {
        for next in 0..SEARCH_LIMIT {
            let full = steps.get(next)?.bucket;
            for slot in full * self.size..(full + 1) * self.size {
                let (bucket, tag) = cuckoo.other(full, self.tags[slot]);
                let step = Step { bucket, tag, from: Some((slot, next)) };
                if self.push(bucket, tag) {
                    return Some(step);
                }
                if self.loads[bucket] & REACHED == 0 {
                    self.loads[bucket] |= REACHED;
                    steps.push(step);
                }
            }
        }
        None
    }

    /// Closes the gaps that empty slots leave.
    fn compact(self) -> (Vec<u8>, Vec<u64>) {
        let Self { size, loads, mut tags } = self;
        let mut end = 0;
        for (bucket, &load) in loads.iter().enumerate() {
            // Copying empty slots too avoids a branch on the load.
            for slot in 0..size {
                tags[end + slot] = tags[bucket * size + slot];
            }
            end += usize::from(load);
        }
        tags.truncate(end);
        (loads, tags)
    }
}
