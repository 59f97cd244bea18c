//! Private lookups through the command line: a main server, two lookup servers and a client, as
//! four processes on this machine. It reads `/proc`, so it needs Linux.
//!
//! `PSI_LOOKUP_BITS` sets the largest size, from 22 to 30. The default is 26.

use std::{env, fs, hint::black_box, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use psi_benches::{
    digests,
    measure::side_by_side,
    process::{Cost, Scratch, Served, number},
    table::{Table, figure},
};
use psi_transport::{Address, link::Shape};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    runtime::Runtime,
};

/// The real items in each set. Random digests make up the rest.
const PLANTED: u64 = 1 << 16;
const CONTACTS: [u64; 3] = [1, 1024, 10_000];
/// The database, its publication, and the sorter's runs before that.
const DISK_BYTES_AN_ENTRY: u64 = 42;
/// The Wi-Fi of Kales et al.
const WIFI_MBIT: f64 = 230.0;
const WIFI_ROUND_TRIP: Duration = Duration::from_millis(70);

/// What one size gave, as rows of the two tables.
struct Measured {
    queries: Vec<[String; 7]>,
    hosting: [String; 8],
    /// Processor seconds to evaluate one item.
    item_cost: f64,
}

/// The mean cost of one query.
struct QueryCost {
    client: Cost,
    /// Processor seconds of the busier lookup server.
    server: f64,
    bytes: f64,
}

pub(super) fn run() -> Result<()> {
    let largest: u32 = env::var("PSI_LOOKUP_BITS").map_or(Ok(26), |bits| bits.parse())?;
    ensure!((22..=30).contains(&largest), "PSI_LOOKUP_BITS is 22 to 30");
    let table = Table::new(
        "Private lookups with `dh`, whole processes; each set is 2^16 real items and random digests",
        [
            "entries",
            "contacts",
            "link",
            "s to result",
            "CPU s a lookup server",
            "MB sent and received",
            "client MB",
        ],
    );
    let mut sizes = Vec::new();
    for bits in (22..largest).step_by(2).chain([largest]) {
        let scratch = Scratch::new()?;
        if free_bytes(&scratch)? < DISK_BYTES_AN_ENTRY << bits {
            table.row([&format!("2^{bits}"), "skipped: the disk is too small", "", "", "", "", ""]);
            continue;
        }
        let measured = measure(&scratch, bits)?;
        measured.queries.iter().for_each(|row| table.row(row.each_ref().map(String::as_str)));
        sizes.push((bits, measured));
    }
    let table = Table::new(
        "Hosting those sets; rates are for one contact, on one thread",
        [
            "entries",
            "s to store the digests",
            "s to publish",
            "s to publish 1,000 more",
            "resident bytes an entry, a server",
            "both servers together",
            "scan GB/s",
            "memory GB/s",
        ],
    );
    sizes.iter().for_each(|(_, size)| table.row(size.hosting.each_ref().map(String::as_str)));
    if let Some((bits, Measured { item_cost, .. })) = sizes.last() {
        let (each, all) = (figure(item_cost * 1e6), figure(item_cost * 2f64.powi(*bits as i32)));
        println!(
            "\nReal items cost {each} CPU µs each to build, measured on 2^16. At that rate, 2^{bits} \
             would take {all} CPU s."
        );
    }
    Ok(())
}

fn measure(scratch: &Scratch, bits: u32) -> Result<Measured> {
    let (size, entries) = (format!("2^{bits}"), 1u64 << bits);
    let build = scratch.run_on_numbers("db build --db db --input -", 0..PLANTED)?;
    let fill = digests::add(&scratch.path("db"), entries - PLANTED)?;
    let publish = scratch.run("db publish --db db --to public")?;

    let main = scratch.serve("server --db db")?;
    let lookup = || scratch.serve("lookup-server --snapshot public");
    let pair = [lookup()?, lookup()?];
    let direct = [&main, &pair[0], &pair[1]].map(|server| server.address.clone());
    let runtime = Runtime::new()?;
    // The lookup servers are asked at the same time, so each gets half of the link.
    let shaped =
        [(0, 1.0), (1, 0.5), (2, 0.5)].map(|(at, share)| relay(&runtime, &direct[at], share));
    let shaped: Vec<_> = shaped.into_iter().collect::<Result<_>>()?;

    let (mut queries, mut one_scan) = (Vec::new(), 0.0);
    let loopback = CONTACTS.map(|contacts| (contacts, "loopback", &direct[..]));
    for (contacts, link, addresses) in loopback.into_iter().chain([(1024, "Wi-Fi", &shaped[..])]) {
        // The kernel counts in hundredths of a second, so short scans are repeated.
        let runs = if contacts == 1 { ((1 << 30) / entries).clamp(3, 24) } else { 2 };
        let QueryCost { client, server, bytes } = query(scratch, addresses, &pair, contacts, runs)?;
        one_scan = if contacts == 1 { server } else { one_scan };
        let [wall, server, traffic, memory] =
            [client.wall, server, bytes / 1e6, client.memory].map(figure);
        queries.push([
            size.clone(),
            contacts.to_string(),
            link.into(),
            wall,
            server,
            traffic,
            memory,
        ]);
    }
    let resident = pair[0].memory("Rss")?;
    let together = pair[0].memory("Pss")? + pair[1].memory("Pss")?;
    let table_bytes = mapped_bytes(&pair[0])?;

    scratch.run_on_numbers("db add --db db --input -", PLANTED..PLANTED + 1000)?;
    let update = scratch.run("db publish --db db --to public")?;
    let (each, rate) = (|bytes: f64| bytes / entries as f64, table_bytes / one_scan / 1e9);
    let figures = [fill.wall, publish.wall, update.wall, each(resident), each(together), rate];
    let [fill, publish, update, resident, together, rate] = figures.map(figure);
    let hosting = [size, fill, publish, update, resident, together, rate, figure(memory_rate())];
    Ok(Measured { queries, hosting, item_cost: build.cpu / PLANTED as f64 })
}

/// Runs a client with no state, half of whose contacts are members.
fn query(
    scratch: &Scratch,
    addresses: &[String],
    pair: &[Served; 2],
    contacts: u64,
    runs: u64,
) -> Result<QueryCost> {
    let (members, [main, first, second]) =
        (contacts.div_ceil(2), [0, 1, 2].map(|at| &addresses[at]));
    scratch.write_numbers("mine", PLANTED - members..PLANTED - members + contacts)?;
    let command =
        format!("client {main} --pir {first} --pir {second} --no-cache --input mine --stats stats");
    let (before, mut costs) = ([pair[0].cpu()?, pair[1].cpu()?], Vec::new());
    for _ in 0..runs {
        costs.push(scratch.run(&command)?);
        ensure!(scratch.stats("stats")?["matches"] == members, "a wrong result");
    }
    let server = f64::max(pair[0].cpu()? - before[0], pair[1].cpu()? - before[1]) / runs as f64;
    let mean = |part: fn(&Cost) -> f64| costs.iter().map(part).sum::<f64>() / runs as f64;
    let client = Cost { wall: mean(|c| c.wall), cpu: mean(|c| c.cpu), memory: mean(|c| c.memory) };
    let stats = scratch.stats("stats")?;
    let parts = ["setup/sent", "setup/received", "online/sent", "online/received"];
    let bytes = parts.iter().map(|part| number(&stats, &format!("/phases/{part}")));
    Ok(QueryCost { client, server, bytes: bytes.sum::<Result<_>>()? })
}

/// An address that leads to a server through this share of a Wi-Fi link.
fn relay(runtime: &Runtime, server: &str, share: f64) -> Result<String> {
    let server: Address = server.parse()?;
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let address = Address { port: listener.local_addr()?.port(), ..server.clone() };
    let mbit = WIFI_MBIT * share;
    let shape = Shape { upload_mbit: mbit, download_mbit: mbit, round_trip: WIFI_ROUND_TRIP };
    runtime.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(carry(client, server.endpoint(), shape));
        }
    });
    Ok(address.expose())
}

async fn carry(mut client: TcpStream, endpoint: String, shape: Shape) -> Result<()> {
    // What TCP's own handshake would take.
    tokio::time::sleep(shape.round_trip).await;
    let (mut server, (mut near, mut far)) = (TcpStream::connect(endpoint).await?, shape.link());
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let near = copy_bidirectional(&mut client, &mut near);
    tokio::try_join!(near, copy_bidirectional(&mut far, &mut server))?;
    Ok(())
}

/// The length of the published pieces that a server has mapped.
fn mapped_bytes(server: &Served) -> Result<f64> {
    let maps = server.proc_file("maps")?;
    let files = maps.lines().filter_map(|line| line.find('/').map(|path| &line[path..]));
    files
        .filter(|file| file.ends_with(".psi"))
        .map(|file| Ok(fs::metadata(file)?.len() as f64))
        .sum()
}

/// Gigabytes a second that one thread reads from a buffer far larger than any cache.
fn memory_rate() -> f64 {
    let words = vec![1u64; 64 << 20];
    let mut read = || _ = black_box(black_box(&words).iter().fold(0, |sum, word| sum ^ word));
    size_of_val(&words[..]) as f64 / side_by_side(3, [&mut read])[0].cpu / 1e9
}

fn free_bytes(scratch: &Scratch) -> Result<u64> {
    let report =
        Command::new("df").args(["--output=avail", "-B1"]).arg(scratch.path("")).output()?;
    Ok(str::from_utf8(&report.stdout)?.split_whitespace().last().context("df failed")?.parse()?)
}
