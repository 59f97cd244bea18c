//! The one file format: numbered sections, checksummed by page so that they can be read in place.
//!
//! `docs/formats.md` has the layout.

use std::{
    fmt,
    io::{self, Write},
    ops::Range,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use bytes::Bytes;
use psi_filter::Source;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::Error;

const MAGIC: [u8; 4] = *b"PSI\x1a";
const VERSION: u16 = 1;
const PAGE: usize = 16 << 10;
/// Directory length, version, magic and checksum.
const FOOTER: usize = 4 + 2 + 4 + 4;

/// A BLAKE3 hash that names a piece or a state of the set.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id([u8; 32]);

/// A piece's hash and length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PieceRef {
    /// The hash of all its bytes.
    pub id: Id,
    /// The number of its bytes.
    pub len: u64,
}

impl Id {
    /// The hash of these bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// Where the piece with this hash is, below the top of a publication.
    pub fn published_name(&self) -> String {
        format!("{}/{self}.psi", crate::shelf::PIECES)
    }

    /// The hash itself.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl std::str::FromStr for Id {
    type Err = blake3::HexError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(hex).map(|hash| Self(hash.into()))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:.12}")
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Directory {
    /// For each section that is not empty: how many empty ones precede it, and its length.
    sections: Vec<(u32, u64)>,
    page_checksums: Vec<[u8; 4]>,
}

/// An open piece. Each page is checked when it is first read.
pub(crate) struct Piece {
    path: PathBuf,
    bytes: Bytes,
    payload_len: usize,
    sections: Vec<(usize, Range<usize>)>,
    pages: Vec<([u8; 4], AtomicBool)>,
}

impl Piece {
    /// Checks the footer and the directory. The path is for error messages.
    pub(crate) fn parse(path: PathBuf, bytes: Bytes) -> Result<Self, Error> {
        let Some((version, payload_len, directory)) = split(&bytes) else {
            return Err(Error::Damaged(path));
        };
        if version != VERSION {
            return Err(Error::Version { path, version });
        }
        let Some((sections, checksums)) = read_directory(directory, payload_len) else {
            return Err(Error::Damaged(path));
        };
        let pages = checksums.into_iter().map(|checksum| (checksum, false.into())).collect();
        Ok(Self { path, bytes, payload_len, sections, pages })
    }

    /// The whole file, unchecked.
    pub(crate) fn raw(&self) -> &Bytes {
        &self.bytes
    }

    /// A section; one that was not written is empty.
    pub(crate) fn section(&self, number: usize) -> Section<'_> {
        let found = self.sections.binary_search_by_key(&number, |(number, _)| *number);
        Section { piece: self, range: found.map_or(0..0, |at| self.sections[at].1.clone()) }
    }

    /// The sections that are not empty.
    pub(crate) fn sections(&self) -> impl Iterator<Item = Section<'_>> {
        self.sections.iter().map(|(_, range)| Section { piece: self, range: range.clone() })
    }

    /// Checks every page against its checksum.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.checked(0..self.payload_len).map(drop).ok_or_else(|| self.damaged())
    }

    /// Decodes a piece written by [`encode`].
    pub(crate) fn decode<T: DeserializeOwned>(&self) -> Result<T, Error> {
        postcard::from_bytes(self.section(0).bytes()?).map_err(|_| self.damaged())
    }

    /// Checks every byte against the hash and every page against its checksum.
    pub(crate) fn verify(&self, id: &Id) -> Result<(), Error> {
        if Id::of(&self.bytes) == *id { self.check() } else { Err(self.damaged()) }
    }

    pub(crate) fn damaged(&self) -> Error {
        Error::Damaged(self.path.clone())
    }

    #[inline]
    fn checked(&self, range: Range<usize>) -> Option<&[u8]> {
        let mut pages = range.start / PAGE..range.end.div_ceil(PAGE);
        let intact = pages.all(|page| self.pages[page].1.load(Relaxed) || self.check_page(page));
        intact.then(|| &self.bytes[range])
    }

    #[cold]
    fn check_page(&self, page: usize) -> bool {
        let bytes = &self.bytes[page * PAGE..self.payload_len.min((page + 1) * PAGE)];
        let (checksum, checked) = &self.pages[page];
        let intact = crc32fast::hash(bytes).to_le_bytes() == *checksum;
        checked.store(intact, Relaxed);
        intact
    }
}

impl fmt::Debug for Piece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Piece").field(&self.path).finish()
    }
}

/// One section of a piece.
pub(crate) struct Section<'a> {
    pub(crate) piece: &'a Piece,
    range: Range<usize>,
}

impl<'a> Section<'a> {
    pub(crate) fn bytes(&self) -> Result<&'a [u8], Error> {
        self.piece.checked(self.range.clone()).ok_or_else(|| self.piece.damaged())
    }
}

impl Source for Section<'_> {
    #[inline]
    fn len(&self) -> usize {
        self.range.len()
    }

    #[inline]
    fn get(&self, range: Range<usize>) -> Option<&[u8]> {
        let start = self.range.start;
        let inside = range.start <= range.end && range.end <= self.range.len();
        inside.then(|| self.piece.checked(start + range.start..start + range.end))?
    }
}

/// Writes a piece, section by section.
pub(crate) struct Encoder<W> {
    output: W,
    hash: blake3::Hasher,
    page: crc32fast::Hasher,
    directory: Directory,
    next_section: usize,
}

impl<W: Write> Encoder<W> {
    pub(crate) fn new(output: W) -> Self {
        let (hash, page, directory) = Default::default();
        Self { output, hash, page, directory, next_section: 0 }
    }

    /// Writes a section. Numbers must ascend.
    pub(crate) fn section(&mut self, number: usize, mut bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.directory.sections.push(((number - self.next_section) as u32, bytes.len() as u64));
        self.next_section = number + 1;
        let mut room = PAGE - self.hash.count() as usize % PAGE;
        self.write(bytes)?;
        while let Some((page_end, rest)) = bytes.split_at_checked(room) {
            self.page.update(page_end);
            self.end_page();
            (bytes, room) = (rest, PAGE);
        }
        self.page.update(bytes);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> io::Result<(W, PieceRef)> {
        if !self.hash.count().is_multiple_of(PAGE as u64) {
            self.end_page();
        }
        let mut tail = postcard::to_vec(&self.directory).map_err(io::Error::other)?;
        tail.extend((tail.len() as u32).to_le_bytes());
        tail.extend(VERSION.to_le_bytes());
        tail.extend(MAGIC);
        tail.extend(crc32fast::hash(&tail).to_le_bytes());
        self.write(&tail)?;
        Ok((self.output, PieceRef { id: Id(self.hash.finalize().into()), len: self.hash.count() }))
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hash.update(bytes);
        self.output.write_all(bytes)
    }

    fn end_page(&mut self) {
        let checksum = std::mem::take(&mut self.page).finalize();
        self.directory.page_checksums.push(checksum.to_le_bytes());
    }
}

/// A piece made of these sections, in memory.
pub(crate) fn assemble(sections: &[&[u8]]) -> (Vec<u8>, PieceRef) {
    let len: usize = sections.iter().map(|section| section.len()).sum();
    // Room for the directory too: growing would leave a stray copy of a secret.
    let mut encoder = Encoder::new(Vec::with_capacity(len + len / 1024 + 128));
    let written = sections.iter().enumerate().try_for_each(|(n, bytes)| encoder.section(n, bytes));
    written.and_then(|()| encoder.finish()).expect("writing to memory succeeds")
}

/// A piece that holds one value.
pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    assemble(&[&postcard::to_vec(value).expect("stored types serialize")]).0
}

/// The value in a piece written by [`encode`].
pub(crate) fn decode<T: DeserializeOwned>(path: &Path, bytes: Bytes) -> Result<T, Error> {
    Piece::parse(path.to_owned(), bytes)?.decode()
}

/// The version, the payload's length and the directory, if the footer is intact.
fn split(bytes: &[u8]) -> Option<(u16, usize, &[u8])> {
    let (checked, checksum) = bytes.split_last_chunk()?;
    let (rest, magic) = checked.split_last_chunk()?;
    let (rest, version) = rest.split_last_chunk()?;
    let directory_len = u32::from_le_bytes(*rest.last_chunk()?) as usize;
    let directory_end = bytes.len() - FOOTER;
    let payload_len = directory_end.checked_sub(directory_len)?;
    let intact = crc32fast::hash(&checked[payload_len..]).to_le_bytes() == *checksum;
    let directory = &bytes[payload_len..directory_end];
    (intact && *magic == MAGIC).then_some((u16::from_le_bytes(*version), payload_len, directory))
}

type Sections = Vec<(usize, Range<usize>)>;

fn read_directory(bytes: &[u8], payload_len: usize) -> Option<(Sections, Vec<[u8; 4]>)> {
    let directory: Directory = postcard::from_bytes(bytes).ok()?;
    let (mut sections, mut next, mut end) = (Vec::new(), 0usize, 0usize);
    for (skipped, len) in directory.sections {
        let (number, start) = (next.checked_add(skipped as usize)?, end);
        (next, end) = (number.checked_add(1)?, start.checked_add(len.try_into().ok()?)?);
        sections.push((number, start..end));
    }
    let whole = end == payload_len && directory.page_checksums.len() == end.div_ceil(PAGE);
    whole.then_some((sections, directory.page_checksums))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(bytes: Vec<u8>) -> Result<Vec<Vec<u8>>, Error> {
        let piece = Piece::parse(PathBuf::new(), bytes.into())?;
        (0..4).map(|number| piece.section(number).bytes().map(<[u8]>::to_vec)).collect()
    }

    #[test]
    fn sections_round_trip_around_page_boundaries() {
        for first in [0, 1, PAGE - 1, PAGE, PAGE + 1] {
            for last in [0, 1, PAGE - 1, 2 * PAGE] {
                let sections = [vec![1; first], vec![], vec![2; last], vec![]];
                let (bytes, piece) = assemble(&sections.each_ref().map(Vec::as_slice));
                assert_eq!(piece, PieceRef { id: Id::of(&bytes), len: bytes.len() as u64 });
                assert_eq!(read_all(bytes).unwrap(), sections);
            }
        }
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_noticed() {
        let (bytes, _) = assemble(&[b"first", b"", b"third"]);
        for bit in 0..bytes.len() * 8 {
            let mut flipped = bytes.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(matches!(read_all(flipped), Err(Error::Damaged(_))), "bit {bit}");
            assert!(matches!(read_all(bytes[..bit / 8].to_vec()), Err(Error::Damaged(_))));
        }
    }

    #[test]
    fn a_later_format_is_not_mistaken_for_damage() {
        let mut tail = [&[0; 4][..], &2u16.to_le_bytes(), &MAGIC].concat();
        tail.extend(crc32fast::hash(&tail).to_le_bytes());
        assert!(matches!(read_all(tail), Err(Error::Version { version: 2, .. })));
    }
}
