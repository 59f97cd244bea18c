//! Puts a server process under load while its set changes, and checks every result.
//!
//! The clients run in this process, on the same machine. The server's own processor time and
//! memory come from Linux's `/proc`.

use std::{
    env,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use psi_benches::{
    inputs::phone_number,
    process::{Scratch, Served},
    table::{Table, figure},
};
use psi_service::{Address, Client};
use tokio::{task::JoinSet, time::sleep};

const CLIENTS: usize = 1000;
/// Each client holds its own snapshot, which bounds the set's size here.
const MEMBERS: u64 = 50_000;
const CONTACTS: usize = 500;
const BULK: u64 = 1_000_000;
/// Numbers from `MEMBERS` up come and go in steps, so an epoch's size says which it holds.
const STEP: u64 = 100;
const STEPS: u64 = 10;
const SAMPLES: u32 = 8;
/// Memory counts as flat if the second half's peak is at most this multiple of the first half's.
const GROWTH: f64 = 1.1;

fn main() -> Result<()> {
    let argument = |position| env::args().nth(position).context("run `cargo xtask load`");
    let (time, group) = (Duration::from_secs(argument(1)?.parse()?), argument(2)?);
    rlimit::increase_nofile_limit(u64::MAX)?;
    let scratch = Scratch::new()?;
    let build = format!("db build --db db --input - --kind phone --group {group}");
    scratch.run_on_numbers(&build, 0..MEMBERS)?;
    let server = scratch.serve("server --db db")?;
    let address: Address = server.address.parse()?;
    let runtime = tokio::runtime::Runtime::new()?;

    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        let updates = scope.spawn(|| update(&scratch, &stop));
        let outcome = runtime.block_on(crowd(&server, &address, time));
        stop.store(true, Relaxed);
        println!("\nThe set changed {} times meanwhile.", updates.join().expect("it returns")?);
        outcome
    })?;
    runtime.block_on(beside_bulk(&scratch, &server, address, time / 4))
}

async fn crowd(server: &Served, address: &Address, time: Duration) -> Result<()> {
    let (start, cpu, done) = (Instant::now(), server.cpu()?, Arc::new(AtomicU64::new(0)));
    let mut clients = JoinSet::new();
    for _ in 0..CLIENTS {
        let (client, done) = (Client::new(address.clone()), Arc::clone(&done));
        clients.spawn(async move {
            while start.elapsed() < time {
                query(&client, CONTACTS).await?;
                done.fetch_add(1, Relaxed);
            }
            anyhow::Ok(())
        });
    }
    let title = format!("{CLIENTS} clients with {CONTACTS} contacts each, during updates");
    let table = Table::new(&title, ["seconds", "correct runs", "server's memory, MB"]);
    let mut memory = Vec::new();
    for sample in 0..=SAMPLES {
        sleep((time * sample / SAMPLES).saturating_sub(start.elapsed())).await;
        let (now, runs) = (start.elapsed().as_secs().to_string(), done.load(Relaxed).to_string());
        let megabytes = server.memory("Rss")? / 1e6;
        table.row([&now, &runs, &figure(megabytes)]);
        memory.push(megabytes);
    }
    clients.join_all().await.into_iter().collect::<Result<()>>()?;
    let contacts = (done.load(Relaxed) * CONTACTS as u64) as f64;
    println!(
        "\nNo run failed or was wrong. The server answered {} contacts a second of its processor \
         time, with handshakes, snapshots and deltas.",
        figure(contacts / (server.cpu()? - cpu))
    );
    let (early, late) = memory.split_at(memory.len().div_ceil(2));
    let peak = |samples: &[f64]| samples.iter().copied().fold(0.0, f64::max);
    ensure!(peak(late) <= peak(early) * GROWTH, "the server's memory grew in the second half");
    Ok(())
}

async fn beside_bulk(
    scratch: &Scratch,
    server: &Served,
    address: Address,
    time: Duration,
) -> Result<()> {
    let client = Client::new(address);
    let table = Table::new("Ten contacts, in ms", ["", "runs", "median", "p99", "slowest"]);
    let measure = async |name: &str, go_on: &mut dyn FnMut() -> Result<bool>| {
        let mut times = Vec::new();
        while times.is_empty() || go_on()? {
            let start = Instant::now();
            query(&client, 10).await?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
            sleep(Duration::from_millis(5)).await;
        }
        times.sort_by(f64::total_cmp);
        let at = |percent: usize| figure(times[(times.len() * percent).div_ceil(100) - 1]);
        table.row([name, &times.len().to_string(), &at(50), &at(99), &at(100)]);
        anyhow::Ok(())
    };
    query(&client, 10).await?;
    let start = Instant::now();
    measure("alone", &mut || Ok(start.elapsed() < Duration::from_secs(1))).await?;

    scratch.write_numbers("bulk.txt", 0..BULK)?;
    let (cpu, arguments) = (server.cpu()?, format!("client {} --input bulk.txt", server.address));
    let mut bulk = scratch.cli(&arguments)?.stdout(Stdio::null()).spawn()?;
    let measured = async {
        while server.cpu()? < cpu + 0.1 {
            ensure!(bulk.try_wait()?.is_none(), "the bulk client ended early");
            sleep(Duration::from_millis(10)).await;
        }
        let start = Instant::now();
        let mut go_on = || Ok(start.elapsed() < time && bulk.try_wait()?.is_none());
        measure("beside a million", &mut go_on).await
    };
    let measured = measured.await;
    bulk.kill()?;
    ensure!(bulk.wait()?.code().is_none_or(|code| code == 0), "the bulk client failed");
    measured
}

/// Asks for members, strangers and numbers that come and go.
async fn query(client: &Client, contacts: usize) -> Result<()> {
    let pick = |position: usize| match position % 3 {
        0 => rand::random_range(0..MEMBERS),
        1 => rand::random_range(MEMBERS..MEMBERS + STEP * STEPS),
        _ => rand::random_range(BULK..2 * BULK),
    };
    let numbers: Vec<u64> = (0..contacts).map(pick).collect();
    let session = client.connect().await?;
    let members = session.info().items;
    let items = numbers.iter().copied().map(phone_number).collect();
    let found = session.intersect(items).await?;
    let expected = (0..contacts).filter(|&position| numbers[position] < members);
    ensure!(found.indices().eq(expected), "a result is wrong");
    Ok(())
}

/// Gives the number of changes.
fn update(scratch: &Scratch, stop: &AtomicBool) -> Result<usize> {
    let grow = (0..STEPS).map(|step| ("add", step));
    let changes = grow.chain((0..STEPS).rev().map(|step| ("remove", step))).cycle();
    let mut count = 0;
    for (verb, step) in changes.take_while(|_| !stop.load(Relaxed)) {
        let first = MEMBERS + step * STEP;
        scratch.run_on_numbers(&format!("db {verb} --db db --input -"), first..first + STEP)?;
        count += 1;
        thread::sleep(Duration::from_millis(250));
    }
    Ok(count)
}
