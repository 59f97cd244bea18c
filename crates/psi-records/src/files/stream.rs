//! From the bytes of a file to its text: decompression and decoding.

use std::{
    io::{self, BufReader, Cursor, Read},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Encoding, Error, limits::expanded_limit};

/// How much of a text is examined to tell its format.
const HEAD_BYTES: usize = 64 << 10;

pub(super) type Bytes = Box<dyn Read + Send>;

/// UTF-8 text, or bytes of an unknown encoding, whose beginning can be looked at.
pub(super) struct Text {
    /// The first whole lines.
    pub(super) head: Vec<u8>,
    /// All of the text, including `head`.
    pub(super) reader: BufReader<Bytes>,
}

impl Text {
    pub(super) fn new(bytes: Bytes, encoding: Option<Encoding>) -> Result<Self, Error> {
        // Decoding UTF-8 as such would replace the bytes that must pass through or be reported.
        let encoding = encoding.map(|named| named.0).filter(|&named| named != encoding_rs::UTF_8);
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(true)
            .bom_override(true)
            .strip_bom(true)
            .build(bytes);
        let (mut head, all) = peek(Box::new(decoded), HEAD_BYTES)?;
        if head.len() == HEAD_BYTES {
            head.truncate(memchr::memrchr2(b'\n', b'\r', &head).map_or(HEAD_BYTES, |end| end + 1));
        }
        Ok(Self { head, reader: BufReader::with_capacity(HEAD_BYTES, all) })
    }

    /// The byte that ends lines: a lone carriage return in files from old Macs.
    pub(super) fn line_end(&self) -> u8 {
        if self.head.contains(&b'\r') && !self.head.contains(&b'\n') { b'\r' } else { b'\n' }
    }

    /// The line break for results.
    pub(super) fn newline(&self) -> &'static [u8] {
        let first_line = self.head.split_inclusive(|&byte| byte == b'\n').next();
        if first_line.is_some_and(|line| line.ends_with(b"\r\n")) { b"\r\n" } else { b"\n" }
    }

    /// The lines of `head` that are not blank, trimmed.
    pub(super) fn head_lines(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let lines = self.head.split(|byte| b"\r\n".contains(byte));
        lines.map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
    }
}

/// Up to `length` first bytes, and a reader that still begins with them.
pub(super) fn peek(mut bytes: Bytes, length: usize) -> io::Result<(Vec<u8>, Bytes)> {
    let mut head = Vec::new();
    bytes.by_ref().take(length as u64).read_to_end(&mut head)?;
    // A terminal that has signalled its end would block if it were read again.
    let rest = if head.len() < length { Box::new(io::empty()) } else { bytes };
    Ok((head.clone(), Box::new(Cursor::new(head).chain(rest))))
}

/// Unwraps gzip or zstd, if `magic`, the first bytes, announces either.
pub(super) fn decompress(magic: &[u8], bytes: Bytes) -> io::Result<Bytes> {
    let compressed = Arc::new(AtomicU64::new(0));
    let counted = |bytes| Counted { bytes, count: Arc::clone(&compressed) };
    let decoder: Bytes = match magic {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(counted(bytes))),
        // Parallel compressors begin with a skippable frame.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::new(counted(bytes))?)
        }
        _ => return Ok(bytes),
    };
    Ok(Box::new(Bounded { decoder, compressed, expanded: 0 }))
}

struct Counted {
    bytes: Bytes,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Small reads keep the count close to what the decoder has really used.
        let room = buffer.len().min(16 << 10);
        let length = self.bytes.read(&mut buffer[..room])?;
        self.count.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}

/// Fails as soon as a decoder has given out of all proportion to what it took.
struct Bounded {
    decoder: Bytes,
    compressed: Arc<AtomicU64>,
    expanded: u64,
}

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer)?;
        self.expanded += length as u64;
        if self.expanded > expanded_limit(self.compressed.load(Ordering::Relaxed)) {
            return Err(io::Error::other(Error::Bomb));
        }
        Ok(length)
    }
}
