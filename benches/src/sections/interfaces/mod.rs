//! Every protocol and lookup through each interface that users call, beside its bare kernels.
//!
//! The servers are `psi-cli` processes. No other section uses these inputs or sizes.

mod clients;
mod kernels;

use std::{env, time::Instant};

use anyhow::{Result, ensure};
use psi_benches::{
    process::{Scratch, Served},
    table::{Table, figure},
};
use psi_service::{Cipher, GroupName, Protocol, RsaBits};

use self::clients::{Asker, Interface};

const LARGE: usize = 100_000;
const SIZES: [usize; 3] = [1, 1024, LARGE];
/// Each figure is the best of this many runs, or of as many as start within the seconds.
const RUNS: (usize, f64) = (4, 6.0);

/// Where the client's digests are looked up.
#[derive(Clone, Copy, PartialEq)]
enum Lookup {
    Snapshot,
    Trusted,
    Pir,
}

struct Job {
    name: &'static str,
    /// The server's flags.
    flags: &'static str,
    /// None stands for `ole`.
    protocol: Option<Protocol>,
    lookup: Lookup,
    members: usize,
}

/// The main server comes first.
struct Servers {
    scratch: Scratch,
    processes: Vec<Served>,
}

/// `PSI_BENCH_JOBS` picks jobs by name, with commas between them.
pub(super) fn run() -> Result<()> {
    let table = Table::new(
        "Each interface: ms to the result, cold / warm; and CPU µs an item of all parties at 100,000",
        ["job", "interface", "1 item", "1,024", "100,000", "CPU", "bare kernels", "over them"],
    );
    let wanted = env::var("PSI_BENCH_JOBS").ok();
    for job in jobs() {
        if wanted.as_ref().is_some_and(|wanted| wanted.split(',').all(|name| name != job.name)) {
            continue;
        }
        let servers = Servers::start(&job)?;
        for interface in Interface::ALL {
            let Some(mut asker) = interface.start(&job, &servers)? else { continue };
            let (mut cells, mut cpu, mut kernels) = (Vec::new(), 0.0, 0.0);
            for items in SIZES {
                let best = measure(&job, &servers, &mut *asker, items)?;
                cells.push(format!("{} / {}", figure(best[0] * 1e3), figure(best[1] * 1e3)));
                [_, _, cpu, kernels] = best;
            }
            let over = format!("{:+.0}%", (cpu / kernels - 1.0) * 100.0);
            let [cpu, kernels] = [cpu, kernels].map(|seconds| figure(seconds * 1e6 / LARGE as f64));
            let name = interface.name();
            table.row([job.name, name, &cells[0], &cells[1], &cells[2], &cpu, &kernels, &over]);
        }
    }
    Ok(())
}

/// A set is smaller where each member is slow to build, or costs the client in every run.
fn jobs() -> [Job; 10] {
    let job = |name, flags, protocol, members| Job {
        name,
        flags,
        protocol: Some(protocol),
        lookup: Lookup::Snapshot,
        members,
    };
    let (dh, group) = (Protocol::default(), GroupName::default());
    let gls254 = Protocol::Dh { group: GroupName::Gls254, verifiable: false };
    [
        job("dh", "--protocol dh", dh, 300_007),
        job("dh on gls254", "--group gls254", gls254, 300_007),
        Job { lookup: Lookup::Trusted, ..job("dh with a trusted lookup", "", dh, 300_007) },
        Job { lookup: Lookup::Pir, ..job("dh with PIR", "", dh, 300_007) },
        job("commutative-dh", "--protocol commutative-dh", Protocol::CommutativeDh(group), 10_007),
        job("rsa", "--protocol rsa --rsa-bits 2048", Protocol::Rsa(RsaBits::Rsa2048), 10_007),
        job("nr", "--protocol nr", Protocol::Nr(group), 300_007),
        job("gc-lowmc", "--protocol gc-lowmc", Protocol::Gc(Cipher::LOWMC), 300_007),
        job("gc-aes", "--protocol gc-aes", Protocol::Gc(Cipher::Aes), 300_007),
        Job { protocol: None, ..job("ole", "--protocol ole", dh, 300_007) },
    ]
}

/// The elapsed seconds with an empty cache and with a full one, the latter's CPU seconds and, for
/// the large size, those of the kernels, which are timed in turns with it.
fn measure(job: &Job, servers: &Servers, asker: &mut dyn Asker, items: usize) -> Result<[f64; 4]> {
    // Every third contact is a member, as far as the set reaches.
    let person = |n: usize| if n.is_multiple_of(3) { n / 3 } else { job.members + LARGE + n };
    servers.scratch.write("contacts", (0..items).map(|n| number(person(n), n)))?;
    let members = (0..items).filter(|&n| person(n) < job.members).count();
    let (mut best, start) = ([f64::INFINITY; 4], Instant::now());
    for _ in (0..RUNS.0).take_while(|_| start.elapsed().as_secs_f64() < RUNS.1) {
        let cache = format!("cache-{}", rand::random::<u64>());
        let cold = asker.ask("contacts", &cache)?;
        let before = servers.cpu()?;
        let warm = asker.ask("contacts", &cache)?;
        let cpu = warm.time.cpu + servers.cpu()? - before;
        ensure!([cold.matches, warm.matches] == [members; 2], "a wrong result");
        let kernels = if items == LARGE { kernels::seconds(job)? } else { 0.0 };
        let run = [cold.time.wall, warm.time.wall, cpu, kernels];
        best = std::array::from_fn(|figure| best[figure].min(run[figure]));
    }
    Ok(best)
}

/// A British mobile number in one of the spellings that address books have.
fn number(person: usize, spelling: usize) -> String {
    let digits = format!("{:08}", (person as u64 * 48_271 + 11) % 100_000_000);
    let (area, rest) = digits.split_at(2);
    match spelling % 4 {
        0 => format!("+4474{digits}"),
        1 => format!("074{area} {rest}"),
        2 => format!("+44 (0)74{area} {rest}"),
        _ => format!("0044-74{area}-{rest}"),
    }
}

impl Servers {
    fn start(job: &Job) -> Result<Self> {
        let scratch = Scratch::new()?;
        let rows = (0..job.members).map(|person| format!("{},user {person}", number(person, 0)));
        scratch.write("users.csv", ["phone,name".to_owned()].into_iter().chain(rows))?;
        let set = format!("--input users.csv --column phone {}", job.flags);
        let mut processes = Vec::new();
        if matches!(job.protocol, None | Some(Protocol::CommutativeDh(_))) {
            processes.push(scratch.serve(&format!("server {set}"))?);
        } else {
            scratch.run(&format!("db build --db db {set} --label-column name"))?;
            processes.push(scratch.serve("server --db db")?);
        }
        for state in job.lookup.servers() {
            scratch.run("db publish --db db --to public")?;
            let serve = format!("lookup-server --snapshot public --state {state}");
            processes.push(scratch.serve(&serve)?);
        }
        Ok(Self { scratch, processes })
    }

    fn addresses(&self) -> Vec<&str> {
        self.processes.iter().map(|process| process.address.as_str()).collect()
    }

    fn cpu(&self) -> Result<f64> {
        self.processes.iter().map(Served::cpu).sum()
    }
}

impl Lookup {
    fn servers(self) -> &'static [&'static str] {
        match self {
            Self::Snapshot => &[],
            Self::Trusted => &["trusted"],
            Self::Pir => &["first", "second"],
        }
    }
}
