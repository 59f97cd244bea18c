//! A server's files: pieces, the database, runs, the publication and the budgets.

use std::{collections::BTreeSet, fs, path::Path, sync::LazyLock};

use psi_pir::Layout;
use psi_service::{Database, Directory, LookupTables, PublishOptions, TableSource};
use psi_store::{
    Charge, Description, Id, Ledger, PieceRef, PrivateFile, Seal, Shape, Sorted, Sorter, Store,
    Verdict,
};

use crate::{
    Decoder,
    files::{self, MANIFEST, scratch},
    input::{PART, behind, choose, encode, for_each, join, parts, split},
    sessions::shown,
    sets::{Age, LABELLED, PLAIN, SETS, block_on, rows},
};

pub(super) const DECODERS: &[Decoder] = &[
    Decoder { run: piece, seeds: pieces, mutations: 200 },
    Decoder { run: database, seeds: databases, mutations: 30 },
    Decoder { run: root, seeds: roots, mutations: 40 },
    Decoder { run: runs, seeds: sorted_runs, mutations: 60 },
    Decoder { run: publication, seeds: publications, mutations: 20 },
    Decoder { run: ledger, seeds: ledgers, mutations: 60 },
];

const OPERATIONS: [Operation; 5] =
    [Operation::Verify, Operation::Change, Operation::Grow, Operation::Rotate, Operation::Publish];

/// The bytes of a run's values, and the bits of its partitions.
const RUN_SHAPES: [(u16, u8); 2] = [(0, 0), (3, 16)];

const LEDGER_PAGE: usize = 4096;
const LEDGER_ENTRY: usize = 32;
const NOW: u64 = 1_800_000_000;

/// Each set's pieces as an input, and its manifest as the rest of that input.
static DATABASES: LazyLock<[(Vec<u8>, Vec<u8>); 5]> = LazyLock::new(|| {
    SETS.map(|set| {
        let home = scratch();
        set.create(home.path(), Age::Changed);
        let files = files::read(home.path());
        let pieces = files::to_input(&files[..files.len() - 1]);
        let manifest = files::to_input(&files).split_off(pieces.len());
        (pieces, manifest)
    })
});

enum Operation {
    Verify,
    Change,
    Grow,
    Rotate,
    Publish,
}

/// A publication's manifest: its kind, its owner, its tables and its retired pieces.
type Published = ([u8; 15], Id, Option<Tables>, Vec<(Id, u64)>);
/// The base table's origin, layout, pieces and tag, and each epoch's seal and overlay.
type Tables = ((Id, Pieces), Layout, Pieces, [u8; 32], Vec<(Seal, Pieces)>);
type Pieces = Vec<PieceRef>;

/// A payload, a directory and a version; or the whole piece. It is read as revoked tokens are.
fn piece(input: &[u8]) -> Option<()> {
    let piece = match parts(input) {
        [payload, directory, &[version]] => files::with_footer(payload, directory, version.into()),
        _ => input.to_vec(),
    };
    let home = scratch();
    fs::write(home.path().join(MANIFEST), piece).unwrap();
    shown(PrivateFile::directory(home.path()).read::<BTreeSet<[u8; 32]>>()).map(drop)
}

fn pieces() -> Vec<Vec<u8>> {
    let home = scratch();
    PrivateFile::directory(home.path()).write(&BTreeSet::from([[1_u8; 32]])).unwrap();
    let piece = fs::read(home.path().join(MANIFEST)).unwrap();
    let (payload, directory) = files::without_footer(&piece);
    vec![join([payload, directory, &[1]]), piece]
}

/// An operation, and all files of a database.
fn database(input: &[u8]) -> Option<()> {
    let (operation, input) = choose(&OPERATIONS, input)?;
    let home = scratch();
    let directory = home.path().join("database");
    files::write(&files::from_input(input), &directory);
    block_on(async {
        let database = shown(Database::open(&directory).await)?;
        let labelled = !database.info().label_names.is_empty();
        match operation {
            Operation::Verify => {
                let store = Store::open(&directory);
                let epoch = store.load(None).ok()?;
                _ = (epoch.values(), store.contains(&[0, u128::MAX]), store.count_uses(&epoch, 1));
                shown(database.tokens().revoke("default").await)?;
                shown(Database::verify(&directory).await)?;
            }
            Operation::Change => {
                shown(database.remove(rows(1..3, false)).await)?;
                shown(database.add(rows(63..76, labelled)).await)?;
            }
            // A new partition, or more than a filter of any set has room for.
            Operation::Grow if database.info().partitioning.is_some() => {
                shown(database.add(["+33612345678"]).await)?;
            }
            Operation::Grow => _ = shown(database.add(rows(64..330, labelled)).await)?,
            Operation::Rotate => _ = shown(database.rotate_key(rows(1..65, labelled)).await)?,
            Operation::Publish => shown(publish(&database, &home.path().join("public")).await)?,
        }
        Some(())
    })
}

fn databases() -> Vec<Vec<u8>> {
    let seeds = SETS.map(|set| {
        let (home, public) = (scratch(), scratch());
        let (database, store) = (set.create(home.path(), Age::Changed), Store::open(home.path()));
        store.count_uses(&store.load(None).unwrap(), 5).unwrap();
        block_on(database.tokens().create("name", Some(9))).unwrap();
        block_on(publish(&database, public.path())).unwrap();
        files::to_input(&files::read(home.path()))
    });
    (0..).zip(seeds).map(|(operation, files)| [vec![operation], files].concat()).collect()
}

/// Likewise with the manifest alone, which few mutations of a whole database hit.
fn root(input: &[u8]) -> Option<()> {
    let ((pieces, _), input) = choose(&*DATABASES, input)?;
    let (operation, manifest) = input.split_at_checked(1)?;
    database(&[operation, pieces, manifest].concat())
}

fn roots() -> Vec<Vec<u8>> {
    for_each(&*DATABASES, |(_, manifest)| for_each(&OPERATIONS, |_| vec![manifest.clone()]))
}

/// The sections of a run, which is merged with itself. What that builds must be a sound database.
fn runs(input: &[u8]) -> Option<()> {
    let (&(value_len, partition_bits), input) = choose(&RUN_SHAPES, input)?;
    let home = scratch();
    let path = home.path().join("run");
    fs::write(&path, files::piece(&split(input, PART))).unwrap();
    let sorted = shown(Sorted::of_runs(&[path.clone(), path], b"key", value_len.into()))?;
    let (shape, store) = (Shape { value_len, partition_bits, ..Shape::default() }, Store::memory());
    let description = Description { shape, about: Vec::new(), secret: Vec::new().into() };
    let outcome = shown(store.writer().unwrap().replace(description, &sorted))?;
    assert!(outcome.added <= sorted.run_rows() && sorted.partitions().is_ok());
    store.verify().unwrap();
    Some(())
}

fn sorted_runs() -> Vec<Vec<u8>> {
    for_each(&RUN_SHAPES, |&(value_len, _)| {
        let (mut sorter, mut run) = (Sorter::new("unused".into(), value_len.into()), Vec::new());
        for line in 1..5 {
            sorter.push(u128::MAX / u128::from(line), &vec![1; value_len.into()], line).unwrap();
        }
        sorter.finish().unwrap().write_run(b"key", &mut run).unwrap();
        vec![join(files::sections(&run))]
    })
}

/// The files of a publication, as a lookup server and the next publisher read them.
fn publication(input: &[u8]) -> Option<()> {
    let (set, input) = choose(&[PLAIN, LABELLED], input)?;
    let mut files = files::from_input(input);
    for file in files.iter_mut().filter(|file| file.name == MANIFEST) {
        if let Some(renamed) = rename_tables(files::without_footer(&file.bytes).0) {
            file.bytes = files::piece(&[&renamed]);
        }
    }
    let (home, database) = (scratch(), set.shared(Age::Changed));
    let public = home.path().join("public");
    files::write(&files, &public);
    block_on(async {
        let tables = LookupTables::open(TableSource::Directory(public.clone()), home.path()).await;
        shown(publish(&database, &public).await)?;
        shown(shown(tables)?.refresh().await)
    })
}

fn publications() -> Vec<Vec<u8>> {
    let seed = |choice, set: crate::sets::Set| {
        let (home, public) = (scratch(), scratch());
        let database = set.create(home.path(), Age::Built);
        // An overlay holds at most one change for every hundred items.
        for numbers in [64..100, 100..101] {
            block_on(database.add(rows(numbers, set.labelled))).unwrap();
            block_on(publish(&database, public.path())).unwrap();
        }
        behind(&[choice], vec![files::to_input(&files::read(public.path()))])
    };
    [seed(0, PLAIN), seed(1, LABELLED)].concat()
}

/// Entries, each after its number in the file and without its checksum. Whatever they say, a whole
/// budget is never granted twice.
fn ledger(input: &[u8]) -> Option<()> {
    let home = scratch();
    let (mut ledger, path) = (Ledger::directory(home.path()), home.path().join("ledger"));
    ledger.apply(&[], NOW).unwrap();
    let mut file = fs::read(&path).unwrap();
    for [low, high, entry @ ..] in input.as_chunks::<{ LEDGER_ENTRY - 2 }>().0 {
        let start = LEDGER_PAGE + usize::from(u16::from_le_bytes([*low, *high])) * LEDGER_ENTRY;
        file.resize(file.len().max(start + LEDGER_ENTRY), 0);
        let checked = [&entry[..], &crc32fast::hash(entry).to_le_bytes()].concat();
        file[start..][..LEDGER_ENTRY].copy_from_slice(&checked);
    }
    fs::write(path, file).unwrap();
    let verdicts = shown(ledger.apply(&[charge(60), charge(60)], NOW))?;
    assert_ne!(verdicts, [Verdict::Charged; 2]);
    Some(())
}

fn ledgers() -> Vec<Vec<u8>> {
    let home = scratch();
    Ledger::directory(home.path()).apply(&[charge(10)], NOW).unwrap();
    let file = fs::read(home.path().join("ledger")).unwrap();
    let entries = (0_u16..).zip(file[LEDGER_PAGE..].chunks(LEDGER_ENTRY));
    let used = entries.filter(|(_, entry)| *entry != [0; LEDGER_ENTRY]);
    vec![used.flat_map(|(at, entry)| [&at.to_le_bytes(), &entry[..28]].concat()).collect()]
}

fn charge(amount: u64) -> Charge {
    let counters = vec![([1; 12], 100), ([17; 12], u64::MAX)];
    Charge { counters, amount, synced: false, privileged: false }
}

async fn publish(database: &Database, to: &Path) -> Result<(), psi_service::Error> {
    database.publish(Directory::new(to), PublishOptions::default()).await.map(drop)
}

/// Gives each table the name that its layout and pieces hash to.
fn rename_tables(manifest: &[u8]) -> Option<Vec<u8>> {
    let mut published: Published = postcard::from_bytes(manifest).ok()?;
    let (_, _, base, _, versions) = published.2.as_mut()?;
    for (seal, overlay) in versions {
        let contents = encode(&(seal.layout, [&base[..], overlay].concat()));
        seal.name.contents = Id::of(&files::piece(&[&contents]));
    }
    Some(encode(&published))
}
