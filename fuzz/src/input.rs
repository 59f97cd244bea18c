//! How one input stands for several byte strings, or for changes to an honest exchange.

use std::vec;

use memchr::memmem;
use rand::{SeedableRng, rngs::StdRng};
use serde::Serialize;

/// Parts have a mark between them and no lengths, so that a mutation can grow or shrink one.
pub(crate) const PART: &[u8] = b"\xf5--\xf5";

/// A message longer than this makes a poor seed.
const SEED_MESSAGE_BYTES: usize = 5000;

/// Carries the messages of an honest exchange, and edits each as the input's next part says.
///
/// That reaches the late messages of an exchange, which depend on the earlier ones. An edit is an
/// operation, a position of three bytes, and data.
pub(crate) struct Wire<'a> {
    edits: vec::IntoIter<&'a [u8]>,
    /// The messages so far, as they were sent.
    pub(crate) sent: Vec<Vec<u8>>,
    /// Whether they all arrived so.
    pub(crate) intact: bool,
}

impl<'a> Wire<'a> {
    const XOR: u8 = 0;
    const OVERWRITE: u8 = 1;
    const REPLACE_TAIL: u8 = 2;

    pub(crate) fn new(input: &'a [u8]) -> Self {
        Self { edits: split(input, PART).into_iter(), sent: Vec::new(), intact: true }
    }

    pub(crate) fn carry(&mut self, sent: &[u8]) -> Vec<u8> {
        let mut message = sent.to_vec();
        if let Some(&[operation, low, middle, high, ref data @ ..]) = self.edits.next() {
            let at = u32::from_le_bytes([low, middle, high, 0]) as usize % (sent.len() + 1);
            let pairs = message[at..].iter_mut().zip(data);
            match operation % 4 {
                Self::XOR => pairs.for_each(|(byte, mask)| *byte ^= mask),
                Self::OVERWRITE => pairs.for_each(|(byte, new)| *byte = *new),
                Self::REPLACE_TAIL => message = [&sent[..at], data].concat(),
                _ => message = [&sent[..at], data, &sent[at..]].concat(),
            }
        }
        self.intact &= message == sent;
        self.sent.push(sent.to_vec());
        message
    }

    /// An input with an edit for each message so far, which changes nothing.
    pub(crate) fn idle_seed(&self) -> Vec<u8> {
        join(self.sent.iter().map(|_| [Self::XOR, 0, 0, 0, 0, 0, 0, 0]))
    }

    /// For an exchange that is the same each time: also an input that spells its messages out.
    pub(crate) fn seeds(exchange: impl FnOnce(&mut Wire<'_>) -> Option<()>) -> Vec<Vec<u8>> {
        let mut wire = Wire::new(&[]);
        exchange(&mut wire).expect("an honest exchange succeeds");
        let spelled = wire.sent.iter().map(|message| match message.len() {
            ..=SEED_MESSAGE_BYTES => [&[Self::REPLACE_TAIL, 0, 0, 0], &message[..]].concat(),
            _ => vec![Self::XOR, 0, 0, 0, 0],
        });
        vec![wire.idle_seed(), join(spelled)]
    }
}

pub(crate) fn split<'a>(input: &'a [u8], mark: &[u8]) -> Vec<&'a [u8]> {
    let mut start = 0;
    let ends = memmem::find_iter(input, mark).chain([input.len()]);
    ends.map(|end| &input[std::mem::replace(&mut start, end + mark.len())..end]).collect()
}

/// The first parts. Those that are missing are empty.
pub(crate) fn parts<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let parts = split(input, PART);
    std::array::from_fn(|index| parts.get(index).copied().unwrap_or_default())
}

pub(crate) fn join(parts: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<u8> {
    parts.into_iter().map(|part| part.as_ref().to_vec()).collect::<Vec<_>>().join(PART)
}

pub(crate) fn replace(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    split(bytes, old).join(new)
}

/// The option that the first byte chooses, and the rest of the input.
pub(crate) fn choose<'a, 'o, T>(options: &'o [T], input: &'a [u8]) -> Option<(&'o T, &'a [u8])> {
    let (choice, rest) = input.split_first()?;
    Some((&options[usize::from(*choice) % options.len()], rest))
}

/// Seeds for [`choose`].
pub(crate) fn for_each<T>(options: &[T], seeds: impl Fn(&T) -> Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    (0..).zip(options).flat_map(|(choice, option)| behind(&[choice], seeds(option))).collect()
}

pub(crate) fn behind(head: &[u8], seeds: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| [head, seed].concat()).collect()
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(value).expect("plain data serializes")
}

/// The same randomness each time, so that a finding can be repeated.
pub(crate) fn rng() -> StdRng {
    StdRng::seed_from_u64(1)
}
