//! Looks for secret-dependent time in the hand-written kernels, in the manner of dudect (Reparaz,
//! Balasch and Verbauwhede, 2017).
//!
//! Calls on one fixed, extreme secret and on random secrets are interleaved at random, and Welch's
//! t-test compares their times. A variable-time function is the control: it must be caught.

use std::{hint::black_box, time::Instant};

use anyhow::{Result, ensure};
use psi_benches::table::{Table, figure};
use psi_group::{Gls254, Group, P256, Ristretto255, Scalar};
use rand::RngExt;

const SAMPLES: usize = 4000;
/// Enough elements to fill the widest lanes.
const BATCH: usize = 8;
/// dudect's threshold for "definitely not constant time".
const THRESHOLD: f64 = 10.0;

pub(super) fn run() -> Result<()> {
    let table = Table::new(
        &format!("Welch's |t| for a fixed against a random secret; a leak is above {THRESHOLD}"),
        ["group", "back end", "multiply", "multiply each", "fixed base", "hash", "control"],
    );
    group::<Ristretto255>(&table)?;
    group::<P256>(&table)?;
    group::<Gls254>(&table)
}

fn group<G: Group>(table: &Table<7>) -> Result<()> {
    let random = || G::Scalar::random(&mut rand::rng());
    let one = random();
    let one = one * one.invert();
    let scalars = |fixed| [(); BATCH].map(|()| if fixed { one } else { random() });
    let items = |fixed| [(); BATCH].map(|()| if fixed { [0; 16] } else { rand::random() });
    let points = G::mul_base(&scalars(false));

    let kernels = [
        welch(scalars, |scalars| G::mul_encode(&points, &scalars[0])),
        welch(scalars, |scalars| G::mul_each_encode(&points, scalars)),
        welch(scalars, |scalars| G::mul_base_encode(scalars)),
        welch(items, |items| G::hash_to_group(&items.each_ref().map(|item| &item[..]), b"timing")),
    ];
    let control = welch(scalars, |scalars| {
        let mut bytes = Vec::new();
        scalars[0].encode(&mut bytes);
        let extra = bytes.iter().filter(|&&byte| byte != 0).count() > 1;
        (G::mul_encode(&points, &scalars[0]), extra.then(|| G::mul_base(scalars)))
    });
    let [a, b, c, d] = kernels.map(figure);
    table.row([G::IDENTIFIER, G::backend(), &a, &b, &c, &d, &figure(control)]);
    ensure!(control > THRESHOLD, "the control's leak was missed; run this on a quieter machine");
    ensure!(kernels.iter().all(|&t| t < THRESHOLD), "the time of {} leaks", G::IDENTIFIER);
    Ok(())
}

/// Inputs are made beforehand, and the slowest quarter of all calls is capped, as interrupts
/// make most of it.
fn welch<I, O>(input: impl Fn(bool) -> I, work: impl Fn(&I) -> O) -> f64 {
    let classes: Vec<bool> = (0..SAMPLES).map(|_| rand::rng().random()).collect();
    let inputs: Vec<I> = classes.iter().copied().map(input).collect();
    let time = |input| {
        let start = Instant::now();
        black_box(work(black_box(input)));
        start.elapsed().as_secs_f64()
    };
    let times: Vec<f64> = inputs.iter().map(time).collect();
    let cap = *times.clone().select_nth_unstable_by(SAMPLES * 3 / 4, f64::total_cmp).1;

    let [(fixed, fixed_spread), (random, random_spread)] = [true, false].map(|class| {
        let of_class = times.iter().zip(&classes).filter(|(_, fixed)| **fixed == class);
        let times: Vec<f64> = of_class.map(|(time, _)| time.min(cap)).collect();
        let count = times.len() as f64;
        let mean = times.iter().sum::<f64>() / count;
        (mean, times.iter().map(|time| (time - mean).powi(2)).sum::<f64>() / (count - 1.0) / count)
    });
    (fixed - random).abs() / (fixed_spread + random_spread).sqrt()
}
