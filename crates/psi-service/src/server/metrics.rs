//! Prometheus metrics and a health check, over plain HTTP on a port of their own.

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};

use super::{door::Door, listener::accept, lock, log::Throttle, schedule};
use crate::{Error, Refusal, Resource};

/// The upper bounds of the histogram of session times, in seconds.
const BOUNDS: [f64; 8] = [0.01, 0.03, 0.1, 0.3, 1.0, 10.0, 100.0, f64::INFINITY];
const SCRAPERS: usize = 16;
const REQUEST_BYTES: u64 = 8192;
const REQUEST_TIME: Duration = Duration::from_secs(5);

/// No label names a client, so their number is fixed.
#[derive(Default)]
pub(super) struct Metrics(Mutex<Counts>);

#[derive(Clone, Default)]
struct Counts {
    failed_handshakes: u64,
    outcomes: BTreeMap<String, u64>,
    charged: BTreeMap<String, u64>,
    within_bounds: [u64; BOUNDS.len()],
    seconds: f64,
    draining: bool,
}

impl Metrics {
    pub(super) fn handshake_failed(&self) {
        lock(&self.0).failed_handshakes += 1;
    }

    pub(super) fn charged(&self, resource: Resource, amount: u64) {
        let mut counts = lock(&self.0);
        let total = counts.charged.entry(format!("{resource:?}").to_lowercase()).or_default();
        *total = total.saturating_add(amount);
    }

    pub(super) fn session_ended(&self, outcome: &Result<(), Error>, time: Duration) {
        let outcome = match outcome {
            Ok(()) => "ok",
            Err(Error::Refused(Refusal::Token)) => "token",
            Err(Error::Refused(Refusal::Budget { .. })) => "budget",
            Err(Error::Refused(Refusal::Busy)) => "busy",
            Err(Error::Refused(Refusal::Idle)) => "idle",
            Err(Error::Refused(Refusal::StateDown) | Error::State { .. }) => "state",
            Err(Error::Refused(_)) => "refused",
            Err(Error::Transport(_)) => "connection",
            Err(Error::Oprf(_) | Error::Unexpected(_) | Error::Unsupported(_)) => "invalid",
            #[cfg(feature = "ole")]
            Err(Error::Ole(_)) => "invalid",
            Err(_) => "error",
        };
        let (mut counts, seconds) = (lock(&self.0), time.as_secs_f64());
        *counts.outcomes.entry(outcome.to_owned()).or_default() += 1;
        counts.seconds += seconds;
        for (count, bound) in counts.within_bounds.iter_mut().zip(BOUNDS) {
            *count += u64::from(seconds <= bound);
        }
    }

    pub(super) fn start_draining(&self) {
        lock(&self.0).draining = true;
    }
}

pub(super) async fn serve(listener: TcpListener, door: Arc<Door>) {
    let (mut scrapers, faults) = (JoinSet::new(), Throttle::new(2));
    loop {
        let (stream, _) = accept(&listener, &faults).await;
        scrapers.spawn(timeout(REQUEST_TIME, answer(stream, Arc::clone(&door))));
        if scrapers.len() >= SCRAPERS {
            scrapers.join_next().await;
        }
    }
}

async fn answer(mut stream: TcpStream, door: Arc<Door>) -> io::Result<()> {
    let mut lines = BufReader::new((&mut stream).take(REQUEST_BYTES)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let (status, body) = match request.split([' ', '?']).nth(1) {
        Some("/metrics") => ("200 OK", render(&door)),
        Some("/health") => match health(&door).await {
            Ok(()) => ("200 OK", "ok\n".to_owned()),
            Err(reason) => ("503 Service Unavailable", reason + "\n"),
        },
        _ => ("404 Not Found", "try /metrics or /health\n".to_owned()),
    };
    let reply = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: {}\r\n\
         Connection: close\r\n\r\n{}",
        body.len(),
        if request.starts_with("HEAD ") { "" } else { &body },
    );
    stream.write_all(reply.as_bytes()).await
}

async fn health(door: &Door) -> Result<(), String> {
    if lock(&door.metrics.0).draining {
        return Err("draining".to_owned());
    }
    door.state.0.check().await.map_err(|error| error.to_string())
}

fn render(door: &Door) -> String {
    let (counts, mut text) = (lock(&door.metrics.0).clone(), String::new());
    let mut family = |name: &str, kind: &str, help: &str, samples: Vec<String>| {
        text += &format!("# HELP psi_{name} {help}\n# TYPE psi_{name} {kind}\n");
        text.extend(samples.iter().map(|sample| format!("psi_{name}{sample}\n")));
    };
    let [connections, sessions, memory] = door.seats.usage();
    let gauges = [
        ("connections", "Open connections, with or without a session.", connections),
        ("sessions", "Running sessions.", sessions),
        ("sessions_limit", "The most sessions at once.", door.seats.limits().connections as u64),
        ("session_memory_bytes", "Memory that sessions hold.", memory),
        ("waiting_jobs", "Batches that wait for a thread.", schedule::waiting()),
    ];
    for (name, help, value) in gauges.into_iter().chain(door.endpoint.gauges()) {
        family(name, "gauge", help, vec![format!(" {value}")]);
    }

    let by = |label: &str, counts: &BTreeMap<String, u64>| {
        counts.iter().map(|(value, count)| format!("{{{label}=\"{value}\"}} {count}")).collect()
    };
    let failed = vec![format!(" {}", counts.failed_handshakes)];
    family("failed_handshakes_total", "counter", "Connections that never got to a token.", failed);
    family("sessions_total", "counter", "Sessions by outcome.", by("outcome", &counts.outcomes));
    family("charged_total", "counter", "What budgets paid for.", by("resource", &counts.charged));

    let buckets = BOUNDS.iter().zip(counts.within_bounds).map(|(bound, count)| {
        format!("_bucket{{le=\"{}\"}} {count}", bound.to_string().replace("inf", "+Inf"))
    });
    let all = counts.within_bounds[BOUNDS.len() - 1];
    let totals = [format!("_sum {}", counts.seconds), format!("_count {all}")];
    family("session_seconds", "histogram", "Session times.", buckets.chain(totals).collect());
    text
}

#[cfg(all(test, feature = "ole"))]
mod tests {
    use super::*;

    #[test]
    fn a_bad_ole_request_is_not_counted_as_the_servers_error() {
        let (metrics, spent) = (Metrics::default(), psi_ole::Error::RangeUnavailable(0));
        metrics.session_ended(&Err(spent.into()), Duration::ZERO);
        assert_eq!(lock(&metrics.0).outcomes, BTreeMap::from([("invalid".to_owned(), 1)]));
    }
}
