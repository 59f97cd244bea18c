//! Reading and canonicalising users' files, with `phonenumber` beside our phone numbers.

use std::{fs, hint::black_box, path::Path};

use anyhow::{Result, ensure};
use phonenumber::{Mode, country};
use psi_benches::{
    inputs::phone_number,
    measure::{once, side_by_side},
    table::{Table, figure, ratio},
};
use psi_records::{Input, Kind, ReadOptions};
use rayon::prelude::*;

const ROWS: u64 = 1_000_000;

pub(super) fn run() -> Result<()> {
    let directory = tempfile::tempdir()?;
    plain_rows(directory.path())?;
    free_form_numbers(directory.path())?;
    growth(directory.path())
}

fn plain_rows(directory: &Path) -> Result<()> {
    let table = Table::new(
        "Reading and canonicalising a million rows, µs a row",
        ["file", "kind picked", "CPU", "wall", "CPU, keeping records as a client"],
    );
    let hash = |n: u64| format!("{:040X}", u128::from(n).wrapping_mul(u128::MAX / 0x9e37_79b9));
    type Row<'a> = &'a dyn Fn(u64) -> String;
    let files: [(&str, &str, &str, Row<'_>); 6] = [
        ("E.164 lines", "a.txt", "", &phone_number),
        ("email lines", "a.txt", "", &|n| format!("First.Last{n}@Example.org")),
        ("SHA-1 lines", "a.txt", "", &hash),
        ("HASH:count lines", "a.txt", "", &|n| format!("{}:{}", hash(n), n % 1000)),
        ("text lines", "a.txt", "", &|n| format!("Customer {n}")),
        ("CSV of four columns", "a.csv", "id,name,phone,city\n", &|n| {
            format!("{n},\"Last, First\",{},Berlin", phone_number(n))
        }),
    ];
    for (title, name, header, row) in files {
        let path = directory.join(name);
        write(&path, header, ROWS, row)?;
        let open =
            || Input::open(&path, &ReadOptions::default()).expect("the file was just written");
        let [server, client] = side_by_side(
            2,
            [&mut || assert_eq!(count(open()), ROWS), &mut || {
                assert_eq!(open().into_records().expect("valid rows").report().usable, ROWS);
            }],
        );
        let [cpu, wall, kept] =
            [server.cpu, server.wall, client.cpu].map(|time| micros(time, ROWS));
        table.row([title, open().shape().kind().name(), &cpu, &wall, &kept]);
    }
    Ok(())
}

fn free_form_numbers(directory: &Path) -> Result<()> {
    const NUMBERS: u64 = 40_000;
    let spelled = |n: u64| {
        let number = phone_number(n);
        let (area, first, last) = (&number[3..6], &number[6..10], &number[10..]);
        match n % 5 {
            0 => format!("0{area} {first}{last}"),
            1 => format!("+49 {area} {first}-{last}"),
            2 => format!("(0{area}) {first} {last}"),
            3 => format!("0049 {area}/{first}{last}"),
            _ => format!("+1 (415) 555-{last}"),
        }
    };
    let path = directory.join("free-form.txt");
    write(&path, "", NUMBERS, &spelled)?;
    let numbers: Vec<String> = (0..NUMBERS).map(spelled).collect();
    let options =
        ReadOptions { kind: Some(Kind::Phone), region: Some("DE".parse()?), ..Default::default() };
    let open = || Input::open(&path, &options).expect("the file was just written");
    let library = |number: &String| {
        let parsed = phonenumber::parse(Some(country::DE), number).expect("valid numbers");
        parsed.format().mode(Mode::E164).to_string()
    };
    let expected = numbers.iter().map(library).collect();
    ensure!(*open().into_records()?.items() == expected, "the results differ from phonenumber's");

    let [ours, serial, parallel] = side_by_side(
        2,
        [
            &mut || assert_eq!(count(open()), NUMBERS),
            &mut || numbers.iter().for_each(|number| drop(black_box(library(number)))),
            &mut || numbers.par_iter().for_each(|number| drop(black_box(library(number)))),
        ],
    );
    let table = Table::new(
        "Free-form phone numbers to E.164, with equal results, µs a number",
        ["contestant", "CPU", "wall", "our lead in wall time"],
    );
    for (name, time) in [
        ("psi-records, from a file, all cores", ours),
        ("`phonenumber`, from memory, one core", serial),
        ("`phonenumber`, from memory, all cores", parallel),
    ] {
        let lead = ratio(time.wall, ours.wall);
        table.row([name, &micros(time.cpu, NUMBERS), &micros(time.wall, NUMBERS), &lead]);
    }
    Ok(())
}

fn growth(directory: &Path) -> Result<()> {
    let table = Table::new("Growth with E.164 lines", ["rows", "CPU seconds", "wall seconds"]);
    let path = directory.join("growth.txt");
    for rows in [ROWS, 10 * ROWS] {
        write(&path, "", rows, &phone_number)?;
        let (items, time) = once(|| Input::open(&path, &ReadOptions::default()).map(count));
        ensure!(items? == rows, "rows were lost");
        table.row([&rows.to_string(), &figure(time.cpu), &figure(time.wall)]);
    }
    Ok(())
}

fn write(path: &Path, header: &str, rows: u64, row: &dyn Fn(u64) -> String) -> Result<()> {
    let mut text = String::from(header);
    (0..rows).for_each(|n| text.extend([&row(n), "\n"]));
    Ok(fs::write(path, text)?)
}

fn count(input: Input) -> u64 {
    input.map(|batch| batch.expect("valid rows").items.len() as u64).sum()
}

fn micros(seconds: f64, rows: u64) -> String {
    figure(seconds * 1e6 / rows as f64)
}
