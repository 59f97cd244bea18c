//! Counters that start over after a day, in a file that any number of processes may share.
//!
//! The file is a header page and a series of hash tables, each four times the size of the last. A
//! counter lives in the first table whose bucket had room, so the file grows on demand up to a
//! fixed size, and nothing is kept in memory. An entry never spans a disk sector, so a crash
//! leaves it either old or new. A live counter is never dropped to make room.

use std::{
    fs::{DirBuilder, File, OpenOptions},
    io::{self, Cursor, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use crate::{Error, error::At};

const MAGIC: &[u8] = b"PSI ledger\0\x01";
const PAGE: usize = 4096;
const ENTRY: usize = 32;
/// Buckets in the first table.
const BUCKETS: u64 = 16;
/// Together they hold eleven million counters in 358 MB.
const TABLES: u32 = 7;
/// Entries of each bucket that only privileged charges may take.
const RESERVED: usize = 8;

/// Counters in a directory or in memory.
#[derive(Debug)]
pub struct Ledger(Place);

#[derive(Debug)]
enum Place {
    Memory(Cursor<Vec<u8>>),
    Directory(PathBuf),
}

/// An amount that goes on all of some counters or on none.
#[derive(Clone, Debug)]
pub struct Charge {
    /// Each counter's name, which must be a hash, and its limit.
    pub counters: Vec<([u8; 12], u64)>,
    /// The amount.
    pub amount: u64,
    /// Whether it must survive a power failure too, and not only the end of the process.
    pub synced: bool,
    /// Whether it may use the room that other charges must leave.
    pub privileged: bool,
}

/// What became of a charge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is recorded.
    Charged,
    /// A counter would pass its limit.
    Short {
        /// Which of the charge's counters.
        counter: usize,
        /// What is left of its limit.
        left: u64,
        /// When it starts over.
        refills_in_seconds: u64,
    },
    /// There is no room for another counter.
    Full,
}

/// A counter's entry, or a free one for it.
struct Entry {
    offset: u64,
    used: u64,
    ends: u64,
}

impl Ledger {
    /// How long a counter lasts from its first charge, in seconds.
    pub const DAY: u64 = 24 * 60 * 60;

    /// A ledger that lasts as long as this value.
    pub fn memory() -> Self {
        Self(Place::Memory(Cursor::default()))
    }

    /// The ledger in this directory, which is created when it is first needed.
    pub fn directory(path: &Path) -> Self {
        Self(Place::Directory(path.to_owned()))
    }

    /// Decides charges in order, and waits for the disk once for all of them. The time is in
    /// seconds since 1970. After an error, any of them may have been recorded.
    pub fn apply(&mut self, charges: &[Charge], now: u64) -> Result<Vec<Verdict>, Error> {
        let directory = match &mut self.0 {
            Place::Memory(bytes) => return decide(bytes, charges, now).at("(memory)".as_ref()),
            Place::Directory(directory) => directory,
        };
        let path = directory.join("ledger");
        let applied = open(directory, &path).and_then(|mut file| {
            let verdicts = decide(&mut file, charges, now)?;
            file.unlock()?;
            let mut decided = charges.iter().zip(&verdicts);
            if decided.any(|(charge, verdict)| charge.synced && *verdict == Verdict::Charged) {
                file.sync_data()?;
            }
            Ok(verdicts)
        });
        match applied {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(Error::Damaged(path)),
            applied => applied.at(&path),
        }
    }
}

/// Opens and locks the file.
fn open(directory: &Path, path: &Path) -> io::Result<File> {
    let (mut folders, mut options) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    folders.recursive(true).create(directory)?;
    let mut file = options.read(true).write(true).create(true).open(path)?;
    file.lock()?;
    if file.metadata()?.len() == 0 {
        file.write_all(MAGIC)?;
        file.sync_all()?;
        if cfg!(unix) {
            File::open(directory)?.sync_all()?;
        }
    }
    match read_page(&mut file, 0)?.starts_with(MAGIC) {
        true => Ok(file),
        false => Err(io::ErrorKind::InvalidData.into()),
    }
}

fn decide<F>(file: &mut F, charges: &[Charge], now: u64) -> io::Result<Vec<Verdict>>
where
    F: Read + Write + Seek,
{
    let mut decide_one = |charge: &Charge| {
        for (counter, (name, limit)) in charge.counters.iter().enumerate() {
            let Some(entry) = find(file, name, charge.privileged, now)? else {
                return Ok(Verdict::Full);
            };
            let left = limit.saturating_sub(entry.used);
            if charge.amount > left {
                return Ok(Verdict::Short { counter, left, refills_in_seconds: entry.ends - now });
            }
        }
        // Found again, since two new counters may have been offered the same entry.
        for (name, _) in &charge.counters {
            let Some(Entry { offset, used, ends }) = find(file, name, charge.privileged, now)?
            else {
                return Ok(Verdict::Full);
            };
            let used = used.saturating_add(charge.amount);
            let mut entry = [&name[..], &used.to_le_bytes(), &ends.to_le_bytes()].concat();
            entry.extend(crc32fast::hash(&entry).to_le_bytes());
            file.seek(SeekFrom::Start(offset))?;
            file.write_all(&entry)?;
        }
        Ok(Verdict::Charged)
    };
    charges.iter().map(&mut decide_one).collect()
}

fn find(
    file: &mut (impl Read + Seek),
    name: &[u8; 12],
    privileged: bool,
    now: u64,
) -> io::Result<Option<Entry>> {
    let number = |bytes: &[u8]| u64::from_le_bytes(*bytes.first_chunk().expect("eight bytes"));
    let (mut free, mut first_page) = (None, 1);
    for buckets in (0..TABLES).map(|table| BUCKETS << (2 * table)) {
        let start = (first_page + number(name) % buckets) * PAGE as u64;
        first_page += buckets;
        let page = read_page(file, start)?;
        for (index, entry) in page.as_chunks::<ENTRY>().0.iter().enumerate() {
            let (offset, unused) = (start + (index * ENTRY) as u64, *entry == [0; ENTRY]);
            if !unused && entry[28..] != crc32fast::hash(&entry[..28]).to_le_bytes() {
                return Err(io::ErrorKind::InvalidData.into());
            }
            let (used, ends) = (number(&entry[12..]), number(&entry[20..]));
            if now < ends && entry.starts_with(name) {
                return Ok(Some(Entry { offset, used, ends }));
            }
            if now >= ends && (privileged || index >= RESERVED) {
                free.get_or_insert(Entry { offset, used: 0, ends: now + Ledger::DAY });
            }
        }
        // An entry that was never used means that this bucket has never overflowed.
        if page.ends_with(&[0; ENTRY]) {
            break;
        }
    }
    Ok(free)
}

/// What lies past the end reads as zeros.
fn read_page(file: &mut (impl Read + Seek), offset: u64) -> io::Result<Vec<u8>> {
    let mut page = Vec::with_capacity(PAGE);
    file.seek(SeekFrom::Start(offset))?;
    file.take(PAGE as u64).read_to_end(&mut page)?;
    page.resize(PAGE, 0);
    Ok(page)
}

#[cfg(test)]
mod tests {
    use std::{collections::HashMap, fs, thread};

    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    /// Names that fall into the same bucket of every table.
    fn charge(counters: &[(u32, u64)], amount: u64) -> Charge {
        let name = |number: u32| [&[0; 8][..], &number.to_le_bytes()].concat().try_into().unwrap();
        let counters = counters.iter().map(|&(number, limit)| (name(number), limit)).collect();
        Charge { counters, amount, synced: false, privileged: false }
    }

    #[test]
    fn it_agrees_with_a_map_through_overflow_and_expiry() {
        let (mut ledger, mut rng) = (Ledger::memory(), StdRng::seed_from_u64(1));
        let mut days: HashMap<u32, (u64, u64)> = HashMap::new();
        for now in (0..4000).map(|step| step * 80) {
            let counters = [(rng.random_range(0..500), 10), (rng.random_range(500..510), 300)];
            let amount = rng.random_range(1..7);
            days.retain(|_, (_, ends)| now < *ends);
            let short = counters.iter().enumerate().find_map(|(counter, (name, limit))| {
                let (used, ends) = days.get(name)?;
                let (left, refills_in_seconds) = (limit - used, ends - now);
                (amount > left).then_some(Verdict::Short { counter, left, refills_in_seconds })
            });
            for (name, _) in counters.iter().filter(|_| short.is_none()) {
                days.entry(*name).or_insert((0, now + Ledger::DAY)).0 += amount;
            }
            let verdicts = ledger.apply(&[charge(&counters, amount)], now).unwrap();
            assert_eq!(verdicts, [short.unwrap_or(Verdict::Charged)]);
        }
    }

    #[test]
    fn a_full_ledger_forgets_nobody_and_has_room_for_the_privileged() {
        let directory = tempfile::tempdir().unwrap();
        let mut ledger = Ledger::directory(directory.path());
        let charges: Vec<_> = (0..841).map(|name| charge(&[(name, 1)], 1)).collect();
        assert_eq!(ledger.apply(&charges, 0).unwrap()[839..], [Verdict::Charged, Verdict::Full]);
        assert!(!ledger.apply(&charges, 1).unwrap().contains(&Verdict::Charged));
        let privileged = Charge { privileged: true, ..charge(&[(999, 1)], 1) };
        assert_eq!(ledger.apply(&[privileged], 1).unwrap(), [Verdict::Charged]);
    }

    #[test]
    fn writers_on_one_directory_share_one_limit() {
        let directory = tempfile::tempdir().unwrap();
        let spend = || {
            let mut ledger = Ledger::directory(directory.path());
            let verdicts =
                (0..400).flat_map(|_| ledger.apply(&[charge(&[(1, 999)], 1)], 0).unwrap());
            verdicts.filter(|verdict| *verdict == Verdict::Charged).count()
        };
        let charged: usize = thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(spend)).map(|thread| thread.join().unwrap()).iter().sum()
        });
        assert_eq!(charged, 999);
    }

    #[test]
    fn damage_refuses_rather_than_refills() {
        let directory = tempfile::tempdir().unwrap();
        let (mut ledger, path) =
            (Ledger::directory(directory.path()), directory.path().join("ledger"));
        ledger.apply(&[charge(&[(1, 5)], 5)], 0).unwrap();
        let mut bytes = fs::read(&path).unwrap();
        bytes[PAGE + RESERVED * ENTRY + 12] = 0;
        fs::write(&path, bytes).unwrap();
        assert!(matches!(ledger.apply(&[charge(&[(1, 5)], 1)], 0), Err(Error::Damaged(_))));
    }
}
