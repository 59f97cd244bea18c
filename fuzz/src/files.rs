//! An input that stands for the store's files, whose checksums and hashes are always right.
//!
//! Each file is a byte that chooses its name, and its sections as parts. A file names an earlier
//! one by a mark, which becomes that file's hash, its hash and length, or its bytes. The pieces are
//! put together here from docs/formats.md, so the seeds check that page too.

use std::{fs, path::Path};

use psi_store::{Id, PieceRef};
use tempfile::TempDir;

use crate::input::{PART, choose, encode, join, replace, split};

pub(crate) const MANIFEST: &str = "manifest";
pub(crate) const PUBLIC: &str = "pieces/*.public";
/// No piece, but the messages and bodies of a connection.
pub(crate) const FRAMES: &str = "frames";

/// A star stands for the file's hash. Files come after those that they name.
const NAMES: [&str; 11] = [
    "pieces/*.key",
    "pieces/*.exact",
    PUBLIC,
    "pieces/*.slots",
    "pieces/*.psi",
    MANIFEST,
    "usage/manifest",
    "tokens/manifest",
    "publishing/manifest",
    "built/manifest",
    FRAMES,
];

const FILE: &[u8] = b"\xf5==\xf5";
/// Followed by the form and the file's number.
const REFERENCE: &[u8] = b"\xf5->";
const PAGE: usize = 16 << 10;
const FOOTER: usize = 14;

/// Each section's skipped predecessors and length, and each page's checksum.
type Directory = (Vec<(u32, u64)>, Vec<[u8; 4]>);

#[derive(Clone, PartialEq)]
pub(crate) struct File {
    pub(crate) name: &'static str,
    pub(crate) bytes: Vec<u8>,
}

impl File {
    /// The ways to name it, longest first.
    fn forms(&self) -> [Vec<u8>; 3] {
        let piece = PieceRef { id: Id::of(&self.bytes), len: self.bytes.len() as u64 };
        [self.bytes.clone(), encode(&piece), encode(&piece.id)]
    }
}

pub(crate) fn from_input(input: &[u8]) -> Vec<File> {
    let (mut files, mut forms) = (Vec::new(), Vec::<[Vec<u8>; 3]>::new());
    for (&name, text) in split(input, FILE).into_iter().filter_map(|file| choose(&NAMES, file)) {
        let mut stretches = split(text, REFERENCE).into_iter();
        let mut text = stretches.next().unwrap_or_default().to_vec();
        for stretch in stretches {
            let [form, number, rest @ ..] = stretch else { continue };
            // Only frames hold whole files, so that files cannot double in length one by one.
            let form = usize::from(form % 3).max((name != FRAMES).into());
            let named = forms.get(usize::from(*number)).map(|forms| &forms[form][..]);
            text.extend([named.unwrap_or_default(), rest].concat());
        }
        let file =
            File { name, bytes: if name == FRAMES { text } else { piece(&split(&text, PART)) } };
        forms.push(file.forms());
        files.push(file);
        if name == FRAMES {
            break;
        }
    }
    files
}

pub(crate) fn to_input(files: &[File]) -> Vec<u8> {
    let mut texts = Vec::new();
    for (position, File { name, bytes }) in files.iter().enumerate() {
        let mut text = if *name == FRAMES { bytes.clone() } else { join(sections(bytes)) };
        for (number, earlier) in files[..position].iter().enumerate().rev() {
            for (form, named) in (0..).zip(earlier.forms()) {
                text = replace(&text, &named, &[REFERENCE, &[form, number as u8]].concat());
            }
        }
        let choice = NAMES.iter().position(|known| known == name).expect("a known name");
        texts.push([vec![choice as u8], text].concat());
    }
    texts.join(FILE)
}

pub(crate) fn read(directory: &Path) -> Vec<File> {
    let mut files = Vec::new();
    for name in NAMES {
        let mut paths = vec![directory.join(name)];
        if let Some((folder, extension)) = name.split_once("/*.") {
            let entries = fs::read_dir(directory.join(folder)).into_iter().flatten().flatten();
            paths = entries.map(|entry| entry.path()).collect();
            paths.retain(|path| path.extension().is_some_and(|found| found == extension));
            paths.sort();
        }
        files.extend(paths.iter().flat_map(fs::read).map(|bytes| File { name, bytes }));
    }
    files
}

pub(crate) fn write(files: &[File], directory: &Path) {
    for File { name, bytes } in files {
        let path = directory.join(name.replace('*', &Id::of(bytes).to_string()));
        fs::create_dir_all(path.parent().expect("it is in the directory")).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

/// A temporary directory; in memory if that can be, since the store waits for the disk.
pub(crate) fn scratch() -> TempDir {
    TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap()
}

pub(crate) fn piece(sections: &[&[u8]]) -> Vec<u8> {
    let (payload, mut listed, mut skipped) = (sections.concat(), Vec::new(), 0);
    for section in sections {
        match section.len() {
            0 => skipped += 1,
            len => listed.push((std::mem::take(&mut skipped), len as u64)),
        }
    }
    let checksums = payload.chunks(PAGE).map(|page| crc32fast::hash(page).to_le_bytes());
    let directory: Directory = (listed, checksums.collect());
    with_footer(&payload, &encode(&directory), 1)
}

pub(crate) fn with_footer(payload: &[u8], directory: &[u8], version: u16) -> Vec<u8> {
    let len = (directory.len() as u32).to_le_bytes();
    let tail = [directory, &len, &version.to_le_bytes(), b"PSI\x1a"].concat();
    [payload, &tail, &crc32fast::hash(&tail).to_le_bytes()].concat()
}

/// The payload and the directory of a piece that is known to be valid.
pub(crate) fn without_footer(piece: &[u8]) -> (&[u8], &[u8]) {
    let (rest, footer) = piece.split_at(piece.len() - FOOTER);
    rest.split_at(rest.len() - u32::from_le_bytes(*footer.first_chunk().unwrap()) as usize)
}

/// The sections of a piece that is known to be valid.
pub(crate) fn sections(piece: &[u8]) -> Vec<&[u8]> {
    let (mut payload, directory) = without_footer(piece);
    let mut sections = Vec::new();
    for (skipped, len) in postcard::from_bytes::<Directory>(directory).unwrap().0 {
        sections.resize(sections.len() + skipped as usize, &[][..]);
        sections.push(payload.split_off(..len as usize).unwrap());
    }
    sections
}
