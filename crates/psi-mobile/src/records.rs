//! What calls return.

use psi_service::{Info, Intersection, Phase, PhaseStats, Progress, Stats};

use crate::Matches;

/// The public facts about a server's set.
#[derive(Debug, uniffi::Record)]
pub struct SetInfo {
    /// The protocol's name, as on the command line.
    pub protocol: String,
    /// What the items are: `phone`, `email`, `text` and so on.
    pub kind: String,
    /// The names of each item's labels.
    pub label_names: Vec<String>,
    /// Counts the set's changes.
    pub epoch: u64,
    /// The size of the set.
    pub items: u64,
    /// The bytes that a first sync downloads.
    pub snapshot_bytes: u64,
}

/// What a discovery found.
#[derive(Debug, uniffi::Record)]
pub struct Discovery {
    /// The names of each match's labels.
    pub label_names: Vec<String>,
    /// The contacts that the set holds, in order. A repeated contact matches each time.
    pub matches: Matches,
    /// The entries that could not be read. They were not asked for.
    pub skipped: Vec<Skipped>,
    /// What the run cost.
    pub stats: Stats,
}

/// A contact that the set holds.
#[derive(Debug, PartialEq, Eq, uniffi::Record)]
pub struct Match {
    /// Its position among the contacts.
    pub index: i32,
    /// One for each label name. They come from the server; what is not UTF-8 is replaced.
    pub labels: Vec<String>,
}

/// An entry that is not of the set's kind.
#[derive(Debug, uniffi::Record)]
pub struct Skipped {
    /// Its position among the contacts.
    pub index: i32,
    /// What is wrong with it.
    pub reason: String,
}

/// A part of a run: precomputation, following the set, or what depends on the contacts.
#[uniffi::remote(Enum)]
enum Phase {
    Base,
    Setup,
    Online,
}

/// How far a phase has come: in bytes while downloading, otherwise in contacts.
#[uniffi::remote(Record)]
struct Progress {
    phase: Phase,
    done: u64,
    total: u64,
}

/// What each phase of a run cost.
#[uniffi::remote(Record)]
struct Stats {
    base: PhaseStats,
    setup: PhaseStats,
    online: PhaseStats,
}

/// Elapsed time, and the bytes of the messages without TLS.
#[uniffi::remote(Record)]
struct PhaseStats {
    seconds: f64,
    sent: u64,
    received: u64,
}

impl From<Info> for SetInfo {
    fn from(info: Info) -> Self {
        Self {
            protocol: info.protocol.name().into(),
            kind: info.key_shape.kind().name().into(),
            label_names: info.label_names,
            epoch: info.epoch,
            items: info.items,
            snapshot_bytes: info.snapshot_bytes,
        }
    }
}

impl Discovery {
    /// Positions fit in an `i32`, because the length of the packed contacts does.
    pub(crate) fn new(label_names: Vec<String>, result: Intersection) -> Self {
        let text = |label: &Vec<u8>| String::from_utf8_lossy(label).into_owned();
        let matches = result.matches.iter().map(|found| Match {
            index: found.index as i32,
            labels: found.labels.iter().map(text).collect(),
        });
        let skipped = result
            .unusable
            .iter()
            .map(|(index, cause)| Skipped { index: *index as i32, reason: cause.to_string() });
        Self {
            label_names,
            matches: Matches(matches.collect()),
            skipped: skipped.collect(),
            stats: result.stats,
        }
    }
}
