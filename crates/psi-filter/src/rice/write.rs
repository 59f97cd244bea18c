//! Encoding a list.

use super::{BLOCK_BITS, BLOCK_LIMIT, Code, INDEX_WIDTH_LIMIT, LIST_LIMIT, Line, Split};
use crate::{
    Error,
    bits::{SLACK, Writer},
    space::fits,
};

impl Code {
    /// Encodes ascending entries whose keys are all possible.
    pub(crate) fn encode(
        self,
        entries: impl ExactSizeIterator<Item = u128>,
    ) -> Result<Vec<u8>, Error> {
        let len = entries.len();
        fits(len, LIST_LIMIT)?;
        let split = Split::new(self, len as u64);
        let blocks = split.blocks as usize;
        let mut header = varint(len as u64);
        if blocks > 1 {
            // The width of the index's fields, known at the end.
            header.push(0);
        }

        let tail_bits = len as u64 * u64::from(split.tail_bits);
        let mut quotients = vec![0u32; (len + (blocks << BLOCK_BITS)) / 32 + 1];
        let room = tail_bits.div_ceil(8) as usize + 4 * quotients.len() + 7 * (blocks + 1);
        let mut bytes = vec![0; header.len() + len + room + SLACK];
        bytes[..header.len()].copy_from_slice(&header);
        let (middles, rest) = bytes[header.len()..].split_at_mut(len);
        let mut writer = Writer::new(rest);

        // For each block, the entries and the quotient bits before it.
        let mut starts = Vec::with_capacity(blocks + 1);
        let (mut previous, mut previous_head, mut unary) = (0, 0, 0);
        for (index, (entry, middle)) in entries.zip(middles).enumerate() {
            if entry < previous {
                return Err(Error::Unsorted);
            }
            let (block, head) = split.locate(entry);
            if block as usize >= starts.len() {
                starts.resize(block as usize + 1, [index as u64, unary]);
                previous_head = 0;
            }
            *middle = head as u8;
            writer.put_wide(entry, split.tail_bits);
            unary += (head - previous_head) >> 8;
            quotients[(unary / 32) as usize] |= 1 << (unary % 32);
            (previous, previous_head, unary) = (entry, head, unary + 1);
        }
        starts.resize(blocks + 1, [len as u64, unary]);
        if starts.windows(2).any(|pair| pair[1][0] - pair[0][0] > BLOCK_LIMIT) {
            return Err(Error::Full);
        }

        for (word, at) in quotients.into_iter().zip((0..unary).step_by(32)) {
            writer.put(word.into(), (unary - at).min(32) as u32);
        }
        let mut end = header.len() + len + writer.finish();
        if blocks > 1 {
            let padded_unary = (tail_bits + unary).next_multiple_of(8) - tail_bits;
            let lines = [len as u64, padded_unary].map(|total| Line::new(total, split.blocks));
            let mut writer = Writer::new(&mut bytes[end..]);
            let width = write_index(&starts, lines, &mut writer)?;
            end += writer.finish();
            bytes[header.len() - 1] = width as u8;
        }
        bytes.truncate(end);
        Ok(bytes)
    }
}

/// Writes each start as its distance from its line, and gives the width of those fields.
fn write_index(
    starts: &[[u64; 2]],
    lines: [Line; 2],
    writer: &mut Writer<'_>,
) -> Result<u32, Error> {
    let distances = starts.iter().zip(0..).flat_map(|(start, block)| {
        [0, 1].map(|run| start[run] as i64 - lines[run].at(block) as i64)
    });
    let widest = distances.clone().map(i64::unsigned_abs).max().unwrap_or(0);
    let width = (2 * widest + 1).ilog2() + 1;
    if width > INDEX_WIDTH_LIMIT {
        return Err(Error::Full);
    }
    for distance in distances {
        writer.put((distance + (1 << (width - 1))) as u64, width);
    }
    Ok(width)
}

/// Unsigned LEB128.
fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}
