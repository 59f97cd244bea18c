//! Two-server private lookup, in memory and on one thread. Every table is really built, from
//! random digests, and every timed batch is checked.

use std::{hint::black_box, ops::RangeInclusive};

use anyhow::{Result, ensure};
use psi_benches::{
    measure::{once, side_by_side},
    table::{Table, figure},
};
use psi_pir::{Entries, Error, Layout, Params, Query, Request};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rayon::{ThreadPoolBuilder, prelude::*};

const ROUNDS: usize = 3;
const CONTACTS: [usize; 3] = [1, 1024, 10_000];

pub(super) fn run() -> Result<()> {
    let sets = [22, 24, 26].map(|bits| sorted_digests(bits, 1 << bits));
    ThreadPoolBuilder::new().num_threads(1).build()?.install(|| {
        let table = Table::new(
            "Lookup tables of random digests at 2^-40, on one thread",
            ["entries", "label bytes", "bytes an entry", "ns an entry to build"],
        );
        let mut built = Vec::new();
        let small = sorted_digests(0, 1 << 18);
        let plain = sets.iter().map(|set| (set, 0));
        for (set, label_len) in plain.chain([(&sets[0], 32), (&small, 1000)]) {
            let one = Built::new(set, label_len)?;
            let each = |total: f64| figure(total / set.len() as f64);
            let bytes = one.layout.base_pieces() * one.layout.base_piece_len();
            table.row([
                &one.size(),
                &label_len.to_string(),
                &each(bytes as f64),
                &each(one.seconds * 1e9),
            ]);
            built.push(one);
        }
        batches(&built)?;
        let largest = &built[sets.len() - 1];
        bandwidth(largest)?;
        overlays(largest)
    })
}

/// The processor seconds of both servers and the client, for a set with short labels.
#[cfg(feature = "interfaces")]
pub(super) fn seconds(entries: usize, contacts: usize) -> Result<f64> {
    let set = sorted_digests(0, entries);
    let built = Built::new(&set, 32)?;
    let batch = contacts.min(built.layout.max_batch());
    let [server, client, _] = built.cost(&built.layout, &built.pieces(), batch)?;
    Ok((2.0 * server + client) * contacts as f64 / batch as f64)
}

fn thousands(value: f64) -> String {
    figure(value * 1e3)
}

fn batches(tables: &[Built<'_>]) -> Result<()> {
    let table = Table::new(
        "Private lookups, half of them members",
        [
            "entries",
            "label bytes",
            "contacts",
            "CPU ms, each server",
            "CPU ms, client",
            "kB, both servers",
        ],
    );
    for built in tables {
        for contacts in CONTACTS.into_iter().filter(|&count| count <= built.layout.max_batch()) {
            let [server, client, bytes] =
                built.cost(&built.layout, &built.pieces(), contacts)?.map(thousands);
            let (label_len, contacts) =
                (built.layout.label_len().to_string(), contacts.to_string());
            table.row([&built.size(), &label_len, &contacts, &server, &client, &bytes]);
        }
    }
    Ok(())
}

fn bandwidth(built: &Built<'_>) -> Result<()> {
    let pieces = built.pieces();
    let server = psi_pir::Table::new(&built.layout, &pieces)?;
    let gigabytes = (pieces.len() * built.layout.base_piece_len()) as f64 / 1e9;
    let (_, [request, _]) = Query::new(&built.layout, &built.set[..1], &mut rand::rng())?;
    let request = Request::parse(&built.layout, &request)?;
    let [memory, alone, shared] = side_by_side(
        ROUNDS,
        [
            &mut || pieces.iter().for_each(|piece| read_memory(piece)),
            &mut || drop(black_box(server.answer(&[request]))),
            &mut || drop(black_box(server.answer(&[request; 8]))),
        ],
    );
    let table = Table::new(
        &format!("A pass over {} entries beside memory bandwidth", built.size()),
        ["pass", "GB/s", "time over a plain read"],
    );
    for (name, time) in
        [("plain read", memory), ("one contact", alone), ("8 clients, one contact each", shared)]
    {
        table.row([name, &figure(gigabytes / time.wall), &figure(time.wall / memory.wall)]);
    }
    Ok(())
}

fn overlays(built: &Built<'_>) -> Result<()> {
    let table = Table::new(
        &format!("10,000 contacts after additions to {} entries", built.size()),
        ["changes", "ms to build", "overlay kB", "CPU ms, each server", "kB, both servers"],
    );
    for count in [1000, built.set.len() / 1024, built.set.len() / 8] {
        let (added, mut overlay) = (sorted_digests(1, count), Vec::new());
        let read = |range, entries: &mut Entries| entries.add(within(&added, range), &[]);
        let (layout, time) = once(|| {
            psi_pir::overlay(&built.layout, count as u64, None, read, collect(&mut overlay))
        });
        let mut pieces = built.pieces();
        pieces.extend(overlay.iter().map(Vec::as_slice));
        let [server, _, bytes] = built.cost(&layout?, &pieces, 10_000)?.map(thousands);
        let size = figure(overlay.iter().map(Vec::len).sum::<usize>() as f64 / 1e3);
        table.row([&count.to_string(), &figure(time.cpu * 1e3), &size, &server, &bytes]);
    }
    Ok(())
}

struct Built<'a> {
    set: &'a [u128],
    layout: Layout,
    /// Each piece starts at the first multiple of 64 in its buffer, as it would in a mapped file.
    buffers: Vec<Vec<u8>>,
    seconds: f64,
}

impl<'a> Built<'a> {
    fn new(set: &'a [u128], label_len: usize) -> Result<Self> {
        let params =
            Params { entries: set.len() as u64, fpp_bits: 40, label_len, partitions: None };
        let (labels, mut buffers) = (vec![1; set.len() * label_len], Vec::new());
        let read = |range, entries: &mut Entries| {
            let digests = within(set, range);
            entries.add(digests, &labels[..digests.len() * label_len])
        };
        let (layout, time) = once(|| psi_pir::build(params, read, collect(&mut buffers)));
        for buffer in &mut buffers {
            let len = buffer.len();
            buffer.reserve_exact(64);
            buffer.resize(len + 64, 0);
            let start = buffer.as_ptr().align_offset(64);
            buffer.copy_within(..len, start);
        }
        Ok(Self { set, layout: layout?, buffers, seconds: time.cpu })
    }

    fn size(&self) -> String {
        format!("2^{}", self.set.len().ilog2())
    }

    fn pieces(&self) -> Vec<&[u8]> {
        let aligned = self.buffers.iter().map(|buffer| &buffer[buffer.as_ptr().align_offset(64)..]);
        aligned.map(|piece| &piece[..self.layout.base_piece_len()]).collect()
    }

    /// The seconds of the faster server and of the client, and the megabytes, of one batch.
    fn cost(&self, layout: &Layout, pieces: &[&[u8]], contacts: usize) -> Result<[f64; 3]> {
        let (server, mut rng) = (psi_pir::Table::new(layout, pieces)?, rand::rng());
        let contact = |index: usize| match index % 2 {
            0 => self.set[rng.random_range(0..self.set.len())],
            _ => rng.random(),
        };
        let digests: Vec<u128> = (0..contacts).map(contact).collect();
        let (query, asking) = once(|| Query::new(layout, &digests, &mut rng));
        let (query, requests) = query?;
        let bytes = 2 * (requests[0].len() + query.reply_len());
        let [(first, one), (second, other)] =
            requests.map(|request| once(|| server.answer(&[Request::parse(layout, &request)?])));
        let (first, second) = (first?, second?);
        let (found, reading) = once(|| query.finish([&first[0], &second[0]]));
        let exact = found?.iter().enumerate().all(|(i, found)| found.is_some() == (i % 2 == 0));
        ensure!(exact, "a private lookup gave a wrong result");
        Ok([one.cpu.min(other.cpu), asking.cpu + reading.cpu, bytes as f64 / 1e6])
    }
}

fn collect(pieces: &mut Vec<Vec<u8>>) -> impl FnMut(Vec<u8>) -> Result<(), Error> {
    |piece| {
        pieces.push(piece);
        Ok(())
    }
}

fn sorted_digests(seed: u64, count: usize) -> Vec<u128> {
    let mut digests: Vec<u128> = StdRng::seed_from_u64(seed).random_iter().take(count).collect();
    digests.par_sort_unstable();
    digests
}

fn within(sorted: &[u128], range: RangeInclusive<u128>) -> &[u128] {
    let rest = &sorted[sorted.partition_point(|digest| digest < range.start())..];
    &rest[..rest.partition_point(|digest| digest <= range.end())]
}

/// Touches every cache line in four streams, which one core reads faster than a single stream.
fn read_memory(bytes: &[u8]) {
    let quarter = bytes.len() / 4;
    let lines = (0..quarter).step_by(64);
    black_box(
        lines.fold(0, |sum, at| (0..4).fold(sum, |sum, part| sum ^ bytes[part * quarter + at])),
    );
}
