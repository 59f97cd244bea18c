//! Small databases that are the same in every process, so that a finding can be repeated.

use std::{cell::RefCell, ops::Range, path::Path};

use psi_service::{Database, FilterKind, GroupName, KeyShape, Kind, Partitioning, Protocol, Rows};
use psi_store::{Description, Shape, Store};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::{
    files::scratch,
    input::{encode, rng},
};

pub(crate) const DH: Protocol = Protocol::Dh { group: GroupName::Ristretto255, verifiable: false };
pub(crate) const PLAIN: Set =
    Set { protocol: DH, filter: FilterKind::Golomb, labelled: false, partitioned: false };
pub(crate) const LABELLED: Set = Set { filter: FilterKind::Cuckoo, labelled: true, ..PLAIN };
pub(crate) const PARTITIONED: Set = Set { filter: FilterKind::Bloom, partitioned: true, ..PLAIN };
pub(crate) const COUNTING: Set = Set { filter: FilterKind::CountingBloom, ..PLAIN };
pub(crate) const COMMUTATIVE: Set =
    Set { protocol: Protocol::CommutativeDh(GroupName::Ristretto255), ..PLAIN };

/// Every filter, and every form of row.
pub(crate) const SETS: [Set; 5] = [PLAIN, LABELLED, PARTITIONED, COUNTING, COMMUTATIVE];

/// What a client asks for: items that are removed, that stay, and that are added.
pub(crate) const ASKED: [&str; 4] =
    ["+14155550100", "+4915112345601", "+4915112345663", "+4915112345664"];

/// The padding's mark and the tag.
const LABEL_OVERHEAD: u16 = 17;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Set {
    pub(crate) protocol: Protocol,
    pub(crate) filter: FilterKind,
    pub(crate) labelled: bool,
    pub(crate) partitioned: bool,
}

/// How far a set's history has come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Age {
    Built,
    /// It has deltas.
    Changed,
    /// They have been folded into the base.
    Folded,
}

thread_local! {
    static RUNTIME: &'static Runtime =
        Box::leak(Builder::new_current_thread().enable_time().build().unwrap().into());
    /// Not a static, so that the directories are removed at the end.
    static MADE: RefCell<Vec<(Set, Age, Database, TempDir)>> = const { RefCell::new(Vec::new()) };
}

impl Set {
    /// A database that nobody changes.
    pub(crate) fn shared(self, age: Age) -> Database {
        MADE.with_borrow_mut(|made| {
            let known = made.iter().position(|made| (made.0, made.1) == (self, age));
            let position = known.unwrap_or_else(|| {
                let directory = scratch();
                made.push((self, age, self.create(directory.path(), age), directory));
                made.len() - 1
            });
            made[position].2.clone()
        })
    }

    pub(crate) fn create(self, directory: &Path, age: Age) -> Database {
        let description = self.description(4);
        let writer = Store::create(directory).unwrap().writer().unwrap();
        let nothing = writer.sorter(description.shape.value_len.into()).finish().unwrap();
        writer.replace(description, &nothing).unwrap();
        drop(writer);
        block_on(async {
            let database = Database::open(directory).await.unwrap();
            database.add(rows(0..64, self.labelled)).await.unwrap();
            if age >= Age::Changed {
                database.remove(rows(0..1, false)).await.unwrap();
                database.add(rows(64..65, self.labelled)).await.unwrap();
            }
            if age >= Age::Folded {
                database.add(rows(65..73, self.labelled)).await.unwrap();
            }
            database
        })
    }

    /// What `Database::builder` would write, but under a fixed key.
    pub(crate) fn description(self, label_size: u16) -> Description {
        let key = self.protocol.generate(&mut rng());
        let key_id: [u8; 16] =
            *blake3::derive_key("psi key id v1", &key.secret()).first_chunk().unwrap();
        let kind = KeyShape::from(if self.partitioned { Kind::Phone } else { Kind::Text });
        let names = if self.labelled { vec!["a", "b"] } else { Vec::new() };
        let partitioning = self.partitioned.then_some(Partitioning::Country);
        let about = (self.protocol, key.public(), key_id, kind, names, self.filter, partitioning);
        let (filter, value_len) = match self.protocol {
            Protocol::CommutativeDh(_) => (None, 32),
            _ if self.labelled => (Some(self.filter), label_size + LABEL_OVERHEAD),
            _ => (Some(self.filter), 0),
        };
        let partition_bits = if self.partitioned { 16 } else { 0 };
        Description {
            shape: Shape { filter, fpp_bits: 16, value_len, partition_bits },
            about: encode(&about),
            secret: [&[7; 32], &key.secret()[..]].concat().into(),
        }
    }
}

/// Phone numbers of two countries.
pub(crate) fn rows(numbers: Range<usize>, labelled: bool) -> Rows {
    let items = numbers.map(|number| match number % 4 {
        0 if number < 64 => format!("+141555501{number:02}"),
        _ => format!("+49151123456{number:02}"),
    });
    if labelled { Rows::labelled(items.map(|item| (item, ["x", "yz"]))) } else { items.into() }
}

/// Runs a future on a runtime that has no sockets.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.with(|runtime| runtime.block_on(future))
}
