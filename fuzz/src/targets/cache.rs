//! What a client fetches and keeps: manifests, snapshots, deltas, labels, its cache and its pools.

use std::{fs, path::Path, sync::LazyLock, time::Duration};

use aes_gcm_siv::{AeadInOut, Aes128GcmSiv, KeyInit, Nonce};
use psi_oprf::Output;
use psi_service::{
    Database, Server,
    steps::{self, Download, RemoteSet, Responder},
};
use psi_store::{Cache, Id, Manifest, Pools, Step, Store};

use crate::{
    Decoder,
    files::{self, File, MANIFEST, PUBLIC, scratch},
    input::{Wire, choose, encode, for_each, replace, rng},
    sessions::{SERVER_NAME, Sender, converse, shown},
    sets::{ASKED, Age, COMMUTATIVE, DH, LABELLED, PARTITIONED, SETS, Set, block_on},
};

pub(super) const DECODERS: &[Decoder] = &[
    Decoder { run: snapshots, seeds: histories, mutations: 300 },
    Decoder { run: label, seeds: labels, mutations: 15 },
    Decoder { run: cache, seeds: caches, mutations: 30 },
    Decoder { run: pool, seeds: pools, mutations: 60 },
];

const CACHED: [Set; 3] = [LABELLED, PARTITIONED, COMMUTATIVE];
const POOL: [u8; 16] = [0; 16];
/// Stands for the inode and the change time of a pool's anchor.
const ANCHOR: &[u8] = b"\xf5anchor";

static OUTPUTS: LazyLock<Vec<Output>> =
    LazyLock::new(|| DH.generate(&mut rng()).evaluate(&ASKED.map(str::as_bytes)).unwrap());

/// Pieces, and manifests that one cache follows in turn. No lookup may fail after a download.
fn snapshots(input: &[u8]) -> Option<()> {
    let (files, cache) = (files::from_input(input), Cache::memory());
    let ids: Vec<_> = files.iter().map(|file| Id::of(&file.bytes)).collect();
    let fetch = |id| Some(&files[ids.iter().position(|known| *known == id)?].bytes);
    let digests = OUTPUTS.iter().map(Output::digest);
    let keys: Vec<_> = digests.flat_map(|digest| [digest, 49 << 112 | digest >> 16]).collect();
    let mut state = None;
    for file in files.iter().filter(|file| file.name == MANIFEST) {
        let manifest = shown(Manifest::from_bytes(file.bytes.clone().into()))?;
        assert_eq!(Manifest::from_bytes(manifest.to_bytes().into()).unwrap(), manifest);
        shown(Download::new(file.bytes.clone()));
        for leg in manifest.route(state.replace(manifest.state())).legs {
            fetch(leg.piece.id).map(|piece| leg.read(piece.clone().into()));
        }
        let mut sync = cache.sync(manifest).unwrap();
        let snapshot = loop {
            match shown(sync.step())? {
                Step::Ready(snapshot) => break snapshot,
                Step::Fetch(wants) => {
                    for want in wants {
                        let piece = fetch(want.piece.id)?;
                        (piece.len() as u64 == want.piece.len).then_some(())?;
                        shown(sync.receive(&piece[want.offset as usize..]))?;
                    }
                }
            }
        };
        snapshot.lookup(&keys).unwrap();
    }
    state.map(drop)
}

fn histories() -> Vec<Vec<u8>> {
    let history = |set: Set| {
        let epochs = [Age::Changed, Age::Folded].map(|age| published(&set.shared(age)));
        let mut files = epochs[0].clone();
        files.extend(epochs[1].iter().filter(|file| !epochs[0].contains(file)).cloned());
        files::to_input(&files)
    };
    SETS.map(history).into()
}

/// Padded labels, which are encrypted here as a server that holds the key would.
fn label(input: &[u8]) -> Option<()> {
    let size = u8::try_from(input.len().checked_sub(1)?).ok()?;
    let (mut value, cipher) = (input.to_vec(), Aes128GcmSiv::new(OUTPUTS[0].label_key().into()));
    let tag = cipher.encrypt_inout_detached(&Nonce::default(), &[], (&mut value[..]).into());
    value.extend(tag.unwrap());
    let home = scratch();
    let writer = Store::create(home.path()).unwrap().writer().unwrap();
    let mut rows = writer.sorter(value.len());
    rows.push(OUTPUTS[0].digest(), &value, 1).unwrap();
    writer.replace(LABELLED.description(size.into()), &rows.finish().unwrap()).unwrap();
    let responder = block_on(Database::open(home.path())).unwrap().responder();
    let (pending, request) = download(&responder).query(&ASKED[..1], None).unwrap();
    let found = pending.finish(&responder.answer(&request, 1).unwrap().bytes).unwrap();
    assert_eq!(found.matches.first()?.labels.len(), 2);
    Some(())
}

fn labels() -> Vec<Vec<u8>> {
    let mut packed = Vec::new();
    psi_records::pack_fields(["one", "two"], &mut packed);
    vec![[&packed[..], b"\x80\0\0"].concat()]
}

/// The files of a cache, with which a client comes back to a server whose set has changed.
fn cache(input: &[u8]) -> Option<()> {
    let (set, input) = choose(&CACHED, input)?;
    let home = scratch();
    files::write(&files::from_input(input), &snapshot_directory(home.path()));
    let fetched = visit(set.shared(Age::Folded), home.path())?;
    (fetched < set.shared(Age::Folded).info().snapshot_bytes + 1000).then_some(())
}

fn caches() -> Vec<Vec<u8>> {
    for_each(&CACHED, |set| {
        let home = scratch();
        visit(set.shared(Age::Changed), home.path()).unwrap();
        vec![files::to_input(&files::read(&snapshot_directory(home.path())))]
    })
}

/// The files of a pool, which is spent in two steps.
fn pool(input: &[u8]) -> Option<()> {
    let home = scratch();
    let (pools, directory) = (Pools::new(home.path()), pool_directory(home.path()));
    fs::create_dir(&directory).unwrap();
    fs::write(directory.join("anchor"), []).unwrap();
    files::write(&files::from_input(&replace(input, ANCHOR, &anchor(&directory))), &directory);
    for claim in pools.list() {
        assert!(claim.unspent.start <= claim.unspent.end);
    }
    let mut pool = pools.open(POOL).unwrap()?;
    for slots in [3, 100] {
        pool.is_intact(slots).then_some(())?;
        let next = pool.next(slots);
        let mut spent = shown(pool.spend(slots))?;
        assert_eq!(spent.slots(), next);
        let first = spent.take(1)?.into_bytes();
        assert_eq!(spent.into_bytes().len(), first.len() * (next.count() - 1));
    }
    Some(())
}

fn pools() -> Vec<Vec<u8>> {
    let seed = |slot_len: usize| {
        let (home, lifetime) = (scratch(), Duration::from_secs(1 << 32));
        let pools = Pools::new(home.path()).until_reboot();
        let mut filling = pools.create(POOL, vec![1, 2].into(), slot_len, lifetime).unwrap();
        filling.push(8, &vec![5; 8 * slot_len]).and_then(|()| filling.finish()).unwrap();
        let directory = pool_directory(home.path());
        replace(&files::to_input(&files::read(&directory)), &anchor(&directory), ANCHOR)
    };
    [0, 4].map(seed).into()
}

/// The pieces that a database's manifest lists, and then the manifest.
pub(super) fn published(database: &Database) -> Vec<File> {
    let responder = database.responder();
    let manifest = Manifest::from_bytes(responder.manifest()).unwrap();
    let pieces = manifest.pieces().map(|piece| responder.piece(&piece.id.to_string()).unwrap());
    let files = pieces.map(|bytes| (PUBLIC, bytes)).chain([(MANIFEST, responder.manifest())]);
    files.map(|(name, bytes)| File { name, bytes: bytes.into() }).collect()
}

pub(super) fn download(responder: &Responder) -> RemoteSet {
    let mut download = Download::new(responder.manifest()).unwrap();
    loop {
        match download.step().unwrap() {
            steps::Step::Fetch(name) => download.receive(&responder.piece(&name).unwrap()).unwrap(),
            steps::Step::Ready(set) => return set,
        }
    }
}

/// Runs a query with this cache, and gives the bytes that its setup phase fetched.
fn visit(database: Database, cache: &Path) -> Option<u64> {
    let query = async |client: psi_service::Client| {
        client.cache_directory(cache).reuse_key(true).intersect(ASKED).await
    };
    let server = Server::new(database).public(true);
    Some(shown(converse(server, Sender::Server, &mut Wire::new(&[]), query))?.stats.setup.received)
}

fn snapshot_directory(cache: &Path) -> std::path::PathBuf {
    cache.join(format!("snapshots/{:.32}", Id::of(SERVER_NAME.as_bytes())))
}

fn pool_directory(pools: &Path) -> std::path::PathBuf {
    pools.join(format!("{:032x}.pool", u128::from_be_bytes(POOL)))
}

#[cfg(unix)]
fn anchor(pool: &Path) -> Vec<u8> {
    use std::os::unix::fs::MetadataExt;
    let file = fs::metadata(pool.join("anchor")).unwrap();
    encode(&(file.ino(), file.ctime(), file.ctime_nsec()))
}

#[cfg(not(unix))]
fn anchor(_: &Path) -> Vec<u8> {
    encode(&(0, 0, 0))
}
