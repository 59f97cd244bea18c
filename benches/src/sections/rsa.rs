//! The RSA OPRF beside bare GMP, OpenSSL and De Cristofaro and Tsudik's figures, and the MODP
//! groups, which share its arithmetic.

use std::{collections::HashSet, hint::black_box, process::Command};

use anyhow::{Result, ensure};
use psi_benches::{
    inputs::{phone_numbers, slices},
    measure::{once, side_by_side},
    table::{Table, figure, ratio},
};
use psi_group::{Group, Modp2048, Modp3072, Scalar, modular::Backend};
use psi_oprf::{
    Key, Output, Querier,
    rsa::{Bits, RsaKey, RsaQuerier},
};
use rayon::prelude::*;

/// The sizes, and the bounds in seconds from table 3 of the paper.
const PAPER: [(Bits, f64); 2] = [(Bits::Rsa2048, 2.0), (Bits::Rsa3072, 5.0)];

pub(crate) fn run() -> Result<()> {
    let keys = PAPER.map(|(bits, _)| RsaKey::generate(bits, &mut rand::rng()));
    setup(&keys)?;
    client(&keys)?;
    whole_runs(&keys)?;
    let columns = ["group", "back end", "hash", "any base", "generator", "decode"];
    let table = Table::new("MODP groups, µs an element on one core", columns);
    modp::<Modp2048>(&table);
    modp::<Modp3072>(&table);
    Ok(())
}

fn setup(keys: &[RsaKey]) -> Result<()> {
    const ROUNDS: usize = 8;
    let numbers = phone_numbers(0..16);
    let items = slices(&numbers);
    let micros = |seconds: f64| figure(seconds * 1e6 / items.len() as f64);
    let table = Table::new(
        "RSA setup, µs an item on one core",
        ["bits", "back end", "ours", "bare GMP CRT", "speed-up", "`openssl speed`", "speed-up"],
    );
    for (key, (bits, _)) in keys.iter().zip(PAPER) {
        let openssl = openssl_seconds(bits).map(|seconds| seconds * items.len() as f64);
        let gmp = bare_gmp(&key.secret(), items.len());
        for backend in Backend::supported() {
            let key = RsaKey::from_secret_on(backend, bits, &key.secret())?;
            let [ours, bare] = side_by_side(
                ROUNDS,
                [&mut || drop(black_box(key.evaluate(&items))), &mut || {
                    gmp.iter().for_each(|sign| sign());
                }],
            );
            let cells = |peer: Option<f64>| {
                peer.map_or(["-".into(), "-".into()], |peer| [micros(peer), ratio(peer, ours.cpu)])
            };
            let (gmp, openssl) = (cells(gmp.as_ref().map(|_| bare.cpu)), cells(openssl));
            let (bits, ours) = (bits.to_string(), micros(ours.cpu));
            table.row([&bits, backend.name(), &ours, &gmp[0], &gmp[1], &openssl[0], &openssl[1]]);
        }
    }
    Ok(())
}

fn client(keys: &[RsaKey]) -> Result<()> {
    let table = Table::new(
        "RSA client, on one core",
        ["bits", "checking the key, ms", "base, µs an item", "online, µs an item"],
    );
    let rng = &mut rand::rng();
    for (key, (bits, _)) in keys.iter().zip(PAPER) {
        let (querier, check) = once(|| RsaQuerier::new(bits, &key.public()));
        let querier = querier?;
        let numbers = phone_numbers(0..querier.batch_limit() as u64);
        let items = slices(&numbers);
        let (material, base) = once(|| querier.precompute(0..items.len() as u64, rng));
        let (blinded, blind) = once(|| querier.blind(Some(material?), &items, rng));
        let (pending, request) = blinded?;
        let reply = key.answer(None, items.len(), &request, rng)?;
        let (outputs, finish) = once(|| pending.finish(&items, &reply));
        let count = outputs?.len() as f64;
        let micros = |seconds: f64| figure(seconds * 1e6 / count);
        let (check, online) = (figure(check.cpu * 1e3), micros(blind.cpu + finish.cpu));
        table.row([&bits.to_string(), &check, &micros(base.cpu), &online]);
    }
    Ok(())
}

fn whole_runs(keys: &[RsaKey]) -> Result<()> {
    let title = format!(
        "RSA, 1,024 by 1,024 items with no precomputation, both parties in memory on {} threads",
        rayon::current_num_threads()
    );
    let table = Table::new(&title, ["bits", "wall, s", "CPU, s", "paper's bound, s", "speed-up"]);
    let (server, client) = (phone_numbers(0..1024), phone_numbers(512..1536));
    for (key, (bits, bound)) in keys.iter().zip(PAPER) {
        let (matches, time) = once(|| count_matches(key, bits, &slices(&server), &slices(&client)));
        ensure!(matches? == 512, "the intersection is wrong");
        let (wall, cpu, gain) = (figure(time.wall), figure(time.cpu), ratio(bound, time.wall));
        table.row([&bits.to_string(), &wall, &cpu, &bound.to_string(), &gain]);
    }
    Ok(())
}

/// Everything but key generation, as in the paper.
fn count_matches(key: &RsaKey, bits: Bits, server: &[&[u8]], client: &[&[u8]]) -> Result<usize> {
    let querier = RsaQuerier::new(bits, &key.public())?;
    let query = |items: &[&[u8]]| {
        let (pending, request) = querier.blind(None, items, &mut rand::rng())?;
        let reply = key.answer(None, items.len(), &request, &mut rand::rng())?;
        pending.finish(items, &reply)
    };
    let batch = querier.batch_limit();
    let server = server.par_chunks(batch).map(|items| key.evaluate(items));
    let server: Vec<_> = server.collect::<Result<_, _>>()?;
    let set: HashSet<_> = server.iter().flatten().map(Output::digest).collect();
    let client: Vec<_> = client.par_chunks(batch).map(query).collect::<Result<_, _>>()?;
    Ok(client.iter().flatten().filter(|output| set.contains(&output.digest())).count())
}

fn modp<G: Group>(table: &Table<6>) {
    let numbers = phone_numbers(0..16);
    let items = slices(&numbers);
    let scalars = G::Scalar::random_batch(items.len(), &mut rand::rng());
    let batch = G::hash_to_group(&items, b"bench");
    let encoded = G::encode(&batch);
    let times = side_by_side(
        4,
        [
            &mut || drop(black_box(G::hash_to_group(&items, b"bench"))),
            &mut || drop(black_box(G::mul(&batch, &scalars[0]))),
            &mut || drop(black_box(G::mul_base(&scalars))),
            &mut || drop(black_box(G::decode(&encoded))),
        ],
    );
    let [hash, mul, base, decode] = times.map(|time| figure(time.cpu * 1e6 / items.len() as f64));
    table.row([G::IDENTIFIER, G::backend(), &hash, &mul, &base, &decode]);
}

/// The seconds of one signature by `openssl speed`, if that program is there.
fn openssl_seconds(bits: Bits) -> Option<f64> {
    let arguments = ["speed", "-mr", "-seconds", "1", &format!("rsa{bits}")];
    let report = String::from_utf8(Command::new("openssl").args(arguments).output().ok()?.stdout);
    // The line is `+F2:index:bits:signatures a second:...`.
    let line = report.ok()?.lines().find(|line| line.starts_with("+F2:"))?.to_owned();
    Some(line.split(':').nth(3)?.parse::<f64>().ok()?.recip())
}

/// Work that takes `count` roots with `mpz_powm_sec` and the Chinese remainder theorem, with no
/// hash and no check.
#[cfg(feature = "gmp")]
fn bare_gmp(secret: &[u8], count: usize) -> Option<Box<dyn Fn()>> {
    use rug::{Integer, integer::Order};

    let (p, q) = secret.split_at(secret.len() / 2);
    let [p, q] = [p, q].map(|prime| Integer::from_digits(prime, Order::Msf));
    let [d_p, d_q] = [&p, &q].map(|prime| Integer::from(65537).invert(&(prime.clone() - 1)).ok());
    let (d_p, d_q, q_inverse) = (d_p?, d_q?, q.clone().invert(&p).ok()?);
    let value: Integer = p.clone() * &q / 3;
    Some(Box::new(move || {
        for _ in 0..count {
            let mod_p = value.clone().secure_pow_mod(&d_p, &p);
            let mod_q = value.clone().secure_pow_mod(&d_q, &q);
            black_box(((mod_p - &mod_q) * &q_inverse).modulo(&p) * &q + mod_q);
        }
    }))
}

#[cfg(not(feature = "gmp"))]
fn bare_gmp(_secret: &[u8], _count: usize) -> Option<Box<dyn Fn()>> {
    None
}
