//! Time and traffic by phase.

use std::time::Instant;

use psi_transport::Traffic;
use serde::Serialize;

/// A part of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Precomputation that does not depend on any input.
    Base,
    /// Connecting, and following the server's set: its snapshot and deltas.
    Setup,
    /// What depends on the client's items.
    Online,
}

/// How far a phase has come: in bytes while downloading, otherwise in items.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The phase.
    pub phase: Phase,
    /// The part that is done.
    pub done: u64,
    /// The whole.
    pub total: u64,
}

/// What a run cost.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Stats {
    /// See [`Phase::Base`]. What is precomputed and spent in one message counts as online.
    pub base: PhaseStats,
    /// See [`Phase::Setup`].
    pub setup: PhaseStats,
    /// See [`Phase::Online`].
    pub online: PhaseStats,
}

/// What a phase cost. Bytes are those of the messages, without TLS.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct PhaseStats {
    /// Elapsed time.
    pub seconds: f64,
    /// Bytes sent.
    pub sent: u64,
    /// Bytes received.
    pub received: u64,
}

/// Books time and traffic to phases as they end.
#[derive(Debug)]
pub(crate) struct Meter {
    pub(crate) stats: Stats,
    since: Instant,
    booked: Traffic,
}

impl Meter {
    pub(crate) fn start() -> Self {
        Self { stats: Stats::default(), since: Instant::now(), booked: Traffic::default() }
    }

    /// Leaves out the time since the last booking: it was the caller's.
    pub(crate) fn resume(&mut self) {
        self.since = Instant::now();
    }

    /// Books the time since the last booking, and the connection's traffic since then.
    pub(crate) fn book(&mut self, phase: Phase, traffic: Traffic) {
        self.add(phase, traffic - self.booked);
        self.booked = traffic;
    }

    /// Books the time since the last booking, and traffic from elsewhere.
    pub(crate) fn add(&mut self, phase: Phase, traffic: Traffic) {
        let stats = match phase {
            Phase::Base => &mut self.stats.base,
            Phase::Setup => &mut self.stats.setup,
            Phase::Online => &mut self.stats.online,
        };
        stats.seconds += self.since.elapsed().as_secs_f64();
        stats.sent += traffic.sent;
        stats.received += traffic.received;
        self.resume();
    }
}
