//! Precomputed slots that may be spent once, on the client and on the server.
//!
//! Spending is recorded durably before the slots are handed out. A backup or a copy would rewind
//! that record, so it is tied to something that no copy preserves: the inode and change time of
//! an *anchor* file that every spend replaces. A pool whose anchor does not match is void.
//!
//! A snapshot of a disk preserves even those, so a server's pools also end with the boot that made
//! them. What goes unnoticed is a rollback with no reboot: of a running machine, or of a file system
//! under it. An honest peer's counter then disagrees, but a malicious peer can have slots spent
//! again: delete the pools before using such a snapshot.

use std::{
    collections::VecDeque,
    fmt, fs,
    ops::Range,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    Error, PieceRef,
    error::At,
    manifest::total_len,
    piece::{self, Piece},
    shelf::{LOCK, Lock, ROOT, Role, Shelf},
};

const ANCHOR: &str = "anchor";

// A peer chooses how finely a pool is filled and spent, and a process has few memory maps.
/// Every piece but a pool's last has at least this many bytes.
const PIECE_BYTES: usize = 1 << 20;
/// Fewer bytes of a piece than this are copied when they are spent, and not kept mapped.
const MAPPED_BYTES: usize = 64 << 10;
/// Far more slots than any pool has, and few enough that callers can add and multiply them.
const MAX_SLOTS: u64 = 1 << 32;

/// A directory of pools. Keep it out of backups.
#[derive(Clone, Debug)]
pub struct Pools {
    directory: PathBuf,
    /// The boot that new pools are tied to.
    boot: Option<Vec<u8>>,
}

/// A pool that is being written. It counts only once it is finished.
#[derive(Debug)]
pub struct Filling {
    shelf: Shelf,
    ledger: Ledger,
    /// The slots since the last piece.
    unwritten: Secret,
    finished: bool,
    _lock: Lock,
}

/// An intact pool, locked against other threads and processes.
#[derive(Debug)]
pub struct Pool {
    shelf: Shelf,
    ledger: Ledger,
    _lock: Lock,
}

/// What is known of a pool without locking it.
#[derive(Clone, Debug)]
pub struct Claim {
    /// Its name.
    pub name: [u8; 16],
    /// Its unspent slots.
    pub unspent: Range<u64>,
    /// The bytes that it takes.
    pub bytes: u64,
    /// When it becomes void.
    expires: SystemTime,
}

/// Slots that have been recorded as spent, to be taken in order.
pub struct Spent {
    slots: Range<u64>,
    slot_len: usize,
    pieces: VecDeque<(Range<u64>, Bytes)>,
}

#[derive(Serialize, Deserialize)]
struct Ledger {
    header: Secret,
    expires: SystemTime,
    slot_len: u64,
    unspent: Range<u64>,
    pieces: Vec<(Range<u64>, PieceRef)>,
    anchor: Anchor,
    boot: Option<Vec<u8>>,
}

#[derive(Serialize, Deserialize, zeroize::ZeroizeOnDrop)]
struct Secret(Vec<u8>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Anchor {
    inode: u64,
    changed: (i64, i64),
}

impl Pools {
    /// The pools in this directory, which is created when it is first needed.
    pub fn new(directory: &Path) -> Self {
        Self { directory: directory.to_owned(), boot: None }
    }

    /// Makes new pools void once the machine reboots, as it does to restore or clone its disk.
    /// That needs Linux.
    #[must_use]
    pub fn until_reboot(self) -> Self {
        Self { boot: boot_id(), ..self }
    }

    /// Starts a pool under a random name. The header, which may be secret, comes back with it.
    pub fn create(
        &self,
        name: [u8; 16],
        header: Zeroizing<Vec<u8>>,
        slot_len: usize,
        lifetime: Duration,
    ) -> Result<Filling, Error> {
        // Slots need not reach the disk: losing them voids the pool.
        let shelf = Shelf::directory(&self.path(name), false);
        let ledger = Ledger {
            header: Secret(header.to_vec()),
            expires: SystemTime::now() + lifetime,
            slot_len: slot_len as u64,
            unspent: 0..0,
            pieces: Vec::new(),
            anchor: Anchor::default(),
            boot: self.boot.clone(),
        };
        // Never reallocated, which would leave slots behind.
        let unwritten = Secret(Vec::with_capacity(if slot_len > 0 { PIECE_BYTES } else { 0 }));
        Ok(Filling { _lock: shelf.lock(None)?, shelf, ledger, unwritten, finished: false })
    }

    /// Locks a pool. One that is damaged, expired, restored or copied is removed instead.
    pub fn open(&self, name: [u8; 16]) -> Result<Option<Pool>, Error> {
        let shelf = Shelf::directory(&self.path(name), true);
        if !shelf.path(ROOT).exists() {
            return Ok(None);
        }
        let lock = match shelf.lock(None) {
            Err(_) if !shelf.path(ROOT).exists() => return Ok(None),
            result => result?,
        };
        match read_ledger(&shelf).filter(|ledger| ledger.holds(&shelf)) {
            Some(ledger) => Ok(Some(Pool { shelf, ledger, _lock: lock })),
            None => erase(&shelf).map(|()| None),
        }
    }

    /// The pools that look usable, those that expire first in front. Others are removed.
    pub fn list(&self) -> Vec<Claim> {
        let entries = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            Some(u128::from_str_radix(name.strip_suffix(".pool")?, 16).ok()?.to_be_bytes())
        });
        let mut claims: Vec<_> = names.filter_map(|name| self.claim(name)).collect();
        claims.sort_by_key(|claim| claim.expires);
        claims
    }

    fn claim(&self, name: [u8; 16]) -> Option<Claim> {
        let shelf = Shelf::directory(&self.path(name), true);
        let Some(ledger) = read_ledger(&shelf).filter(|ledger| ledger.holds(&shelf)) else {
            // Unless somebody is filling or spending it right now, it is of no more use.
            let settled = fs::metadata(shelf.path(LOCK)).and_then(|lock| lock.modified());
            let settled = settled.is_ok_and(|at| at + Duration::from_secs(1) < SystemTime::now());
            if settled
                && let Ok(_lock) = shelf.lock(Some(Duration::ZERO))
                && !read_ledger(&shelf).is_some_and(|ledger| ledger.holds(&shelf))
            {
                _ = erase(&shelf);
            }
            return read_ledger(&shelf).map(|ledger| ledger.claim(name));
        };
        Some(ledger.claim(name))
    }

    fn path(&self, name: [u8; 16]) -> PathBuf {
        self.directory.join(format!("{:032x}.pool", u128::from_be_bytes(name)))
    }
}

impl Filling {
    /// Appends the bytes of the next slots.
    pub fn push(&mut self, slots: u64, bytes: &[u8]) -> Result<(), Error> {
        let expected = (slots * self.ledger.slot_len) as usize;
        if bytes.len() != expected {
            return Err(Error::ValueLength { given: bytes.len(), expected });
        }
        self.ledger.unspent.end += slots;
        if self.unwritten.0.len() + bytes.len() >= PIECE_BYTES {
            return self.write_piece(bytes);
        }
        self.unwritten.0.extend_from_slice(bytes);
        Ok(())
    }

    /// Makes the pool count.
    pub fn finish(mut self) -> Result<(), Error> {
        if !self.unwritten.0.is_empty() {
            self.write_piece(&[])?;
        }
        self.ledger.commit(&self.shelf)?;
        self.finished = true;
        Ok(())
    }

    /// Writes the unwritten slots, followed by these.
    fn write_piece(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let Ledger { pieces, unspent, .. } = &mut self.ledger;
        let start = pieces.last().map_or(0, |(range, _)| range.end);
        let piece = self.shelf.put(Role::Slots, &[&self.unwritten.0, bytes])?;
        pieces.push((start..unspent.end, piece));
        self.unwritten.0.clear();
        Ok(())
    }
}

impl Drop for Filling {
    fn drop(&mut self) {
        if !self.finished {
            _ = erase(&self.shelf);
        }
    }
}

impl Pool {
    /// What it was created with.
    pub fn header(&self) -> &[u8] {
        &self.ledger.header.0
    }

    /// The slots that are left.
    pub fn unspent(&self) -> Range<u64> {
        self.ledger.unspent.clone()
    }

    /// The next slots: as many as asked for, or as are left.
    pub fn next(&self, slots: u64) -> Range<u64> {
        let Range { start, end } = self.unspent();
        start..end.min(start.saturating_add(slots))
    }

    /// Whether the [`next`](Self::next) slots pass their checksums. Ask before spending them.
    pub fn is_intact(&self, slots: u64) -> bool {
        self.pieces(slots).all(|opened| opened.and_then(|(_, piece)| piece.check()).is_ok())
    }

    /// Spends the [`next`](Self::next) slots. When this returns they are spent for good.
    pub fn spend(&mut self, slots: u64) -> Result<Spent, Error> {
        let (next, slot_len) = (self.next(slots), self.ledger.slot_len as usize);
        let cut = |(range, piece): (Range<u64>, Piece)| {
            let part = range.start.max(next.start)..range.end.min(next.end);
            let offset = |slot: u64| (slot - range.start) as usize * slot_len;
            let bytes = piece.raw().slice(offset(part.start)..offset(part.end));
            let copy = || Bytes::from_owner(Zeroizing::new(bytes.to_vec()));
            (part, if bytes.len() < MAPPED_BYTES { copy() } else { bytes })
        };
        let pieces = self.pieces(slots).map(|opened| opened.map(cut)).collect::<Result<_, _>>()?;
        let slots = next;
        self.ledger.unspent.start = slots.end;
        self.ledger.pieces.retain(|(range, _)| range.end > slots.end);
        self.ledger.commit(&self.shelf)?;
        if self.ledger.unspent.is_empty() {
            self.void()?;
        } else {
            let keep = self.ledger.pieces.iter().map(|(_, piece)| Role::Slots.name(piece));
            self.shelf.sweep(&keep.collect())?;
        }
        Ok(Spent { slots, slot_len, pieces })
    }

    /// Removes the pool.
    pub fn void(&mut self) -> Result<(), Error> {
        self.ledger.unspent.start = self.ledger.unspent.end;
        erase(&self.shelf)
    }

    fn pieces(&self, slots: u64) -> impl Iterator<Item = Result<(Range<u64>, Piece), Error>> {
        let end = self.next(slots).end;
        let needed = self.ledger.pieces.iter().filter(move |(range, _)| range.start < end);
        needed.map(|(range, piece)| Ok((range.clone(), self.shelf.open(Role::Slots, piece)?)))
    }
}

impl Spent {
    /// Slots that another store has recorded as spent, if these are all their bytes.
    pub fn new(slots: Range<u64>, slot_len: usize, bytes: Bytes) -> Option<Self> {
        let whole = slots.clone().count().checked_mul(slot_len) == Some(bytes.len());
        whole.then(|| Self { pieces: [(slots.clone(), bytes)].into(), slots, slot_len })
    }

    /// The slots that have not been taken yet.
    pub fn slots(&self) -> Range<u64> {
        self.slots.clone()
    }

    /// Splits off the next slots, if there are so many. It does not wait for the disk.
    pub fn take(&mut self, slots: u64) -> Option<Self> {
        let taken = self.slots.start..self.slots.start.checked_add(slots)?;
        if taken.end > self.slots.end {
            return None;
        }
        self.slots.start = taken.end;
        let needed = self.pieces.iter().take_while(|(range, _)| range.start < taken.end);
        let pieces = needed.cloned().collect();
        while self.pieces.pop_front_if(|(range, _)| range.end <= taken.end).is_some() {}
        Some(Self { slots: taken, slot_len: self.slot_len, pieces })
    }

    /// The slots' bytes, back to back.
    pub fn into_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.slots.clone().count() * self.slot_len);
        for (range, piece) in &self.pieces {
            let offset = |slot: u64| (slot.clamp(range.start, range.end) - range.start) as usize;
            let (start, end) = (offset(self.slots.start), offset(self.slots.end));
            bytes.extend_from_slice(&piece[start * self.slot_len..end * self.slot_len]);
        }
        bytes
    }
}

impl fmt::Debug for Spent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spent").field("slots", &self.slots).finish_non_exhaustive()
    }
}

impl Ledger {
    /// Whether each unspent slot that has any bytes lies within exactly one piece.
    fn is_consistent(&self) -> bool {
        let Range { start, end } = self.unspent;
        let fits = |(slots, piece): &(Range<u64>, PieceRef)| {
            !slots.is_empty() && (slots.end - slots.start).saturating_mul(self.slot_len) < piece.len
        };
        let covered = match self.pieces.first().zip(self.pieces.last()) {
            Some(((first, _), (last, _))) => first.contains(&start) && last.end == end,
            None => self.slot_len == 0 || start == end,
        };
        (start..=MAX_SLOTS).contains(&end)
            && covered
            && self.pieces.iter().all(fits)
            && self.pieces.is_sorted_by(|(earlier, _), (later, _)| earlier.end == later.start)
    }

    fn holds(&self, shelf: &Shelf) -> bool {
        SystemTime::now() < self.expires
            && (self.boot.is_none() || self.boot == boot_id())
            && Anchor::of(shelf).is_ok_and(|now| now == self.anchor)
    }

    fn claim(&self, name: [u8; 16]) -> Claim {
        let bytes = total_len(self.pieces.iter().map(|(_, piece)| *piece));
        Claim { name, unspent: self.unspent.clone(), bytes, expires: self.expires }
    }

    /// The old anchor goes first, so a crash halfway voids the pool.
    fn commit(&mut self, shelf: &Shelf) -> Result<(), Error> {
        let old = self.anchor;
        // File times are coarse. Once they have moved on, no file can pass for the old anchor.
        loop {
            shelf.keep(shelf.draft()?, ANCHOR)?;
            self.anchor = Anchor::of(shelf)?;
            if self.anchor.changed != old.changed {
                return shelf.commit(self);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl fmt::Debug for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ledger").field("unspent", &self.unspent).finish_non_exhaustive()
    }
}

impl Anchor {
    #[cfg(unix)]
    fn of(shelf: &Shelf) -> Result<Self, Error> {
        use std::os::unix::fs::MetadataExt;
        let file = fs::metadata(shelf.path(ANCHOR)).at(&shelf.path(ANCHOR))?;
        Ok(Self { inode: file.ino(), changed: (file.ctime(), file.ctime_nsec()) })
    }

    #[cfg(not(unix))]
    fn of(shelf: &Shelf) -> Result<Self, Error> {
        Err(std::io::Error::other("stored precomputation needs a Unix file system"))
            .at(&shelf.path(""))
    }
}

fn boot_id() -> Option<Vec<u8>> {
    fs::read("/proc/sys/kernel/random/boot_id").ok()
}

fn read_ledger(shelf: &Shelf) -> Option<Ledger> {
    piece::decode(Path::new(ROOT), shelf.read(ROOT).ok()??.into())
        .ok()
        .filter(Ledger::is_consistent)
}

fn erase(shelf: &Shelf) -> Result<(), Error> {
    shelf.remove(ANCHOR)?;
    // Whoever waited for the lock may be creating the directory again; it holds no pool then.
    _ = fs::remove_dir_all(shelf.path(""));
    Ok(())
}

#[cfg(test)]
mod tests;
