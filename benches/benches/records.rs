//! The canonical form of each kind, and reading a table.

use std::{hint::black_box, io::Cursor};

use criterion::{Criterion, Throughput};
use psi_benches::inputs::phone_numbers;
use psi_records::{Canonicalizer, Input, Kind, ReadOptions};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    canonical_forms(&mut criterion);
    table(&mut criterion);
    criterion.final_summary();
}

fn canonical_forms(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("canonicalise");
    for (name, kind, value) in [
        ("e164", Kind::Phone, "+4915112345678"),
        ("national", Kind::Phone, "(0151) 1234-5678"),
        ("email", Kind::Email, "First.Last@Example.org"),
        ("hex", Kind::Hex, "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8"),
        ("text", Kind::Text, "José Müller"),
        ("caseless", Kind::Caseless, "José Müller"),
    ] {
        let (canonicalizer, mut item) = (Canonicalizer::new(kind, "DE".parse().ok()), Vec::new());
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                item.clear();
                canonicalizer.append(black_box(value.as_bytes()), &mut item).expect("a valid value")
            });
        });
    }
}

fn table(criterion: &mut Criterion) {
    const ROWS: u64 = 100_000;
    let file = format!("name,phone\nAda,{}\n", phone_numbers(0..ROWS).join("\nAda,"));
    let read =
        || Input::from_reader(Cursor::new(file.clone()), &ReadOptions::default())?.into_records();
    let mut group = criterion.benchmark_group("read");
    group.throughput(Throughput::Elements(ROWS));
    group.bench_function("csv", |bencher| bencher.iter(|| read().expect("a valid table")));
}
