//! The two long lists, each of which crosses the boundary as one byte string.
//!
//! UniFFI's own lists cost microseconds an element in Python, and one ill-formed string in them
//! throws. `uniffi.toml` names the other end of each format, so that callers see plain lists.

use psi_service::Items;

use crate::Match;

/// Ends each contact. UTF-8 never holds this byte.
const END: u8 = 0xff;

/// Address-book entries as somebody wrote them: a list of strings in Kotlin and Python.
#[derive(Debug)]
pub struct Contacts(pub(crate) Items);

/// A list of [`Match`] in Kotlin and Python.
#[derive(Debug)]
pub struct Matches(pub Vec<Match>);

impl<T: AsRef<str>> FromIterator<T> for Contacts {
    fn from_iter<I: IntoIterator<Item = T>>(entries: I) -> Self {
        let mut items = Items::default();
        entries.into_iter().for_each(|entry| items.push(entry.as_ref().as_bytes()));
        Self(items)
    }
}

uniffi::custom_type!(Contacts, Vec<u8>, {
    lower: |contacts| contacts.0.iter().flat_map(|entry| [entry, &[END]].concat()).collect(),
    try_lift: |packed| Ok(unpack(&packed)),
});

uniffi::custom_type!(Matches, Vec<u8>, {
    lower: |matches| pack(&matches),
    try_lift: |_packed| Err(uniffi::deps::anyhow::anyhow!("matches are only returned")),
});

fn unpack(packed: &[u8]) -> Contacts {
    let entries = packed.strip_suffix(&[END]).map(|entries| entries.split(|byte| *byte == END));
    Contacts(entries.into_iter().flatten().collect())
}

/// Big-endian 32-bit numbers: each list and label follows its length, and each match is its index
/// and its labels.
fn pack(Matches(matches): &Matches) -> Vec<u8> {
    let length = |length: usize| (length as i32).to_be_bytes();
    let mut packed = length(matches.len()).to_vec();
    for Match { index, labels } in matches {
        packed.extend(index.to_be_bytes());
        packed.extend(length(labels.len()));
        for label in labels {
            packed.extend(length(label.len()));
            packed.extend(label.as_bytes());
        }
    }
    packed
}
