//! The Diffie-Hellman OPRF on GLS-254 and P-256, beside crrl, `voprf` and OpenSSL.

#[path = "../../peers/crrl-native/src/setup.rs"]
mod crrl_setup;

use std::{hint::black_box, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use psi_benches::{
    inputs::{phone_numbers, slices},
    measure::side_by_side,
    table::{Table, figure, ratio},
};
use psi_group::{Gls254, Group, P256, Ristretto255};
use psi_oprf::{
    Key,
    dh::{DhKey, Mode},
};
use voprf::OprfServer;
use voprf_p256::NistP256;
use voprf_rand::{SeedableRng, rngs::StdRng};

use super::dh::query;

const ITEMS: u64 = 1024;
const ROUNDS: usize = 3;
/// Turns that we and crrl take. They are short, so it takes many to find a quiet one.
const TURNS: usize = 20;

pub(super) fn run() -> Result<()> {
    let numbers = phone_numbers(0..ITEMS);
    let items = slices(&numbers);
    let (gls254, p256) = (key::<Gls254>(), key::<P256>());

    // The first run of the native build compiles it.
    native_crrl_seconds()?;
    let (mut ours, mut native) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..TURNS {
        ours = ours.min(setup_seconds(&gls254, &items));
        native = native.min(native_crrl_seconds()?);
    }
    let table = Table::new(
        "Diffie-Hellman setup on one core, µs an item",
        ["group", "back end", "ours", "peer", "peer's", "speed-up"],
    );
    let row = |[group, backend]: [&str; 2], ours: f64, peer: &str, theirs: f64| {
        let micros = [ours, theirs].map(|seconds| figure(seconds * 1e6));
        table.row([group, backend, &micros[0], peer, &micros[1], &ratio(theirs, ours)]);
    };
    let group = ["gls254", Gls254::backend()];
    row(group, ours, "crrl, `target-cpu=native`", native);
    row(group, ours, "crrl, default build", crrl_setup::seconds_per_item());

    let server = OprfServer::<NistP256>::new(&mut StdRng::from_entropy()).expect("a key");
    let [ours, voprf] = side_by_side(
        ROUNDS,
        [&mut || drop(black_box(p256.evaluate(&items))), &mut || {
            items.iter().for_each(|item| _ = black_box(server.evaluate(item)));
        }],
    )
    .map(|time| time.cpu / items.len() as f64);
    let group = ["p256", P256::backend()];
    row(group, ours, "voprf", voprf);
    if let Some(openssl) = openssl_seconds() {
        row(group, ours, "`openssl speed ecdhp256`, which does not hash to the curve", openssl);
    }

    let ristretto255 = key::<Ristretto255>();
    let times = side_by_side(
        ROUNDS,
        [
            &mut || query(Mode::Plain, &ristretto255, &items),
            &mut || query(Mode::Plain, &gls254, &items),
            &mut || {
                query(Mode::Plain, &p256, &items);
            },
        ],
    )
    .map(|time| figure(time.cpu * 1e3));
    Table::new(
        "Diffie-Hellman online, both parties, CPU ms for 1,024 items",
        ["ristretto255", "gls254", "p256"],
    )
    .row([&times[0], &times[1], &times[2]]);
    Ok(())
}

fn key<G: Group>() -> DhKey<G> {
    DhKey::generate(Mode::Plain, &mut rand::rng())
}

fn setup_seconds(key: &DhKey<Gls254>, items: &[&[u8]]) -> f64 {
    let [time] = side_by_side(ROUNDS, [&mut || drop(black_box(key.evaluate(items)))]);
    time.wall / items.len() as f64
}

/// Builds crrl for this processor, in a target directory of its own, and runs its setup.
fn native_crrl_seconds() -> Result<f64> {
    let benches = Path::new(env!("CARGO_MANIFEST_DIR"));
    let output = Command::new(env!("CARGO"))
        .args(["run", "--quiet", "--release", "--locked", "--target-dir"])
        .arg(benches.join("../target/crrl-native"))
        .current_dir(benches.join("peers/crrl-native"))
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-cpu=native")
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "crrl-native: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

/// The seconds of one key agreement, if `openssl` is installed.
fn openssl_seconds() -> Option<f64> {
    let output =
        Command::new("openssl").args(["speed", "-mr", "-seconds", "1", "ecdhp256"]).output();
    // The line is `+F5:index:bits:agreements a second:...`.
    let report = String::from_utf8(output.ok()?.stdout).ok()?;
    let rate = report.lines().find_map(|line| line.strip_prefix("+F5:"))?.split(':').nth(2)?;
    rate.parse().ok().map(f64::recip)
}
