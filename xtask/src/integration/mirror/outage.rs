//! Kills the mirror while new clients keep coming.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use anyhow::{Result, ensure};

use super::{Daemon, Desk, eventually, lines};

/// The runs of each client that start after the mirror has gone.
const LATE_RUNS: usize = 2;

/// A server with the whole database takes over, lookup servers serve their copy, and a replica's
/// clients are told what is missing. No result is wrong.
pub(super) fn run(desk: &Desk<'_>, mirror: Daemon, url: &str) -> Result<()> {
    let (_whole, whole) = desk.serve(&format!("server --db nginx.db --mirror {url}"))?;
    let (_replica, replica) = desk.serve(&format!("server --db nginx.replica --mirror {url}"))?;
    let (_lookup, lookup) = desk.serve(&format!("lookup-server --snapshot {url}"))?;
    let looking_up = format!("{replica} --trusted-lookup {lookup}");
    let (runs, killed) = (AtomicUsize::new(0), AtomicUsize::new(usize::MAX));
    let client = |target: &str, needs_mirror: bool| {
        let mut late_runs = 0;
        while late_runs < LATE_RUNS {
            let number = runs.fetch_add(1, Relaxed);
            let late = number >= killed.load(Relaxed);
            let arguments = format!("client {target} --input mine --quiet --cache new-{number}");
            let run = desk.cli(&arguments).output()?;
            let error = str::from_utf8(&run.stderr)?;
            if run.status.success() {
                ensure!(run.stdout == lines(4..10).as_bytes(), "a wrong result");
                ensure!(!(late && needs_mirror), "a replica's client did without the mirror");
            } else {
                ensure!(needs_mirror && error.contains("mirror"), "an unclear error: {error}");
            }
            late_runs += usize::from(late);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let clients = [(&whole, false), (&looking_up, false), (&replica, true)]
            .map(|(target, needs_mirror)| scope.spawn(move || client(target, needs_mirror)));
        let started = eventually(|| {
            ensure!(runs.load(Relaxed) >= 9, "the clients do not get going");
            Ok(())
        });
        drop(mirror);
        killed.store(runs.load(Relaxed), Relaxed);
        clients.into_iter().try_for_each(|client| client.join().expect("it returns")).and(started)
    })
}
