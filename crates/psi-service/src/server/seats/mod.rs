//! Caps on connections and memory, and who gives way when one is reached.
//!
//! A full server that only refused newcomers would belong to whoever came first and stalled. So a
//! newcomer takes the seat of a session that has stalled, or of a party that has more than its own.

#[cfg(test)]
mod tests;

use std::{
    any::Any,
    hash::BuildHasher,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use foldhash::{HashMap, quality::RandomState};
use futures_util::future::BoxFuture;
use psi_transport::Supervisor;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Account, Limits, lock};
use crate::{Refusal, wire::Reply};

/// On a full server, a session or a handshake that makes no progress for so long gives way.
const STALL: Duration = Duration::from_secs(1);
/// How long a newcomer waits for a seat.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);
/// How long a dismissed client gets to read the reason.
const FAREWELL: Duration = Duration::from_secs(1);
/// File descriptors that are left for everything but clients.
const OTHER_FILES: u64 = 128;

/// All connections of a server.
pub(super) struct Seats {
    limits: Limits,
    table: Mutex<Table>,
    /// Those who wait for a seat queue here, so that only one of them looks for it.
    line: tokio::sync::Mutex<()>,
    held: AtomicU64,
    parties: RandomState,
}

#[derive(Default)]
struct Table {
    entries: HashMap<u64, Entry>,
    /// The number of sessions, in all and of each party.
    seated: (usize, HashMap<u64, usize>),
    last_id: u64,
    last_sweep: Option<Instant>,
}

struct Entry {
    seat: Arc<Seat>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Arriving,
    Seated { anonymous: bool },
    Leaving,
}

/// One connection.
pub(crate) struct Seat {
    seats: Arc<Seats>,
    id: u64,
    party: AtomicU64,
    born: Instant,
    /// When a frame last moved or a job ended, in milliseconds since `born`.
    active: AtomicU64,
    moved: AtomicU64,
    held: AtomicU64,
    jobs_started: AtomicU64,
    jobs_ended: AtomicU64,
    reason: OnceLock<Refusal>,
    dismissed: CancellationToken,
    cut: CancellationToken,
}

/// Keeps a connection counted. It lasts as long as the socket.
pub(super) struct Ticket(pub(super) Arc<Seat>);

/// Bytes that count as a session's memory until this is dropped.
#[must_use]
pub(crate) struct Hold(Arc<Seat>, u64);

impl Seats {
    pub(super) fn new(mut limits: Limits) -> Arc<Self> {
        #[cfg(unix)]
        if let Ok((files, _)) = rlimit::Resource::NOFILE.get() {
            let sockets = files.saturating_sub(OTHER_FILES).max(files / 2);
            limits.connections =
                limits.connections.min((sockets / 8 * 7).try_into().unwrap_or(usize::MAX));
        }
        let (table, line, held, parties) = Default::default();
        Arc::new(Self { limits, table, line, held, parties })
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Open connections, running sessions, and the bytes that they hold.
    pub(super) fn usage(&self) -> [u64; 3] {
        let table = lock(&self.table);
        [table.entries.len() as u64, table.seated.0 as u64, self.held.load(Relaxed)]
    }

    /// Waits for room for a handshake, which there is within [`STALL`].
    pub(super) async fn arrive(self: &Arc<Self>, from: &Account) -> Arc<Ticket> {
        let sockets = self.limits.connections.saturating_add((self.limits.connections / 7).max(16));
        loop {
            {
                let mut table = lock(&self.table);
                if table.entries.len() < sockets || table.cut_a_bystander() {
                    table.last_id += 1;
                    let seat = Arc::new(Seat::new(self, table.last_id, self.party(from)));
                    table
                        .entries
                        .insert(seat.id, Entry { seat: seat.clone(), stage: Stage::Arriving });
                    return Arc::new(Ticket(seat));
                }
            }
            sleep(POLL).await;
        }
    }

    fn party(&self, account: &Account) -> u64 {
        self.parties.hash_one(account.party())
    }

    fn try_seat(&self, seat: &Seat, anonymous: bool) -> bool {
        let (mut table, party) = (lock(&self.table), seat.party());
        let sessions = |party| table.seated.1.get(&party).copied().unwrap_or(0);
        let own = sessions(party);
        let at_own_cap = own >= self.limits.connections_per_client;
        if at_own_cap || table.seated.0 >= self.limits.connections {
            let rank = |(other, anonymous): (&Arc<Seat>, bool)| {
                let (theirs, idle) = (sessions(other.party()), other.idle());
                let yields = idle >= STALL || theirs > own + 1;
                (yields && (!at_own_cap || other.party() == party))
                    .then_some((anonymous, theirs, idle, other.id))
            };
            let Some((.., id)) = table.sessions().filter_map(rank).max() else { return false };
            table.dismiss(id, Refusal::Busy);
        }
        table.set_stage(seat.id, Stage::Seated { anonymous });
        true
    }

    /// The largest session is not counted, so that one large run needs no tuning.
    fn sweep_memory(&self) {
        let mut table = lock(&self.table);
        if table.last_sweep.is_some_and(|last| last.elapsed() < POLL) {
            return;
        }
        table.last_sweep = Some(Instant::now());
        let mut by_party = HashMap::<u64, u64>::default();
        let mut holders = Vec::from_iter(table.sessions().map(|(seat, _)| {
            let held = seat.held.load(Relaxed);
            *by_party.entry(seat.party()).or_default() += held;
            (seat.party(), seat.idle() >= STALL, held, seat.id)
        }));
        let largest = holders.iter().map(|&(_, _, held, _)| held).max().unwrap_or(0);
        let mut total = by_party.values().sum::<u64>() - largest;
        holders.retain(|&(_, _, held, _)| held > 0);
        holders.sort_by_key(|&(party, stalled, held, _)| (by_party[&party], stalled, held));
        while let Some((_, _, held, id)) = holders.pop().filter(|_| total > self.limits.memory) {
            table.dismiss(id, Refusal::Busy);
            total = total.saturating_sub(held);
        }
    }
}

impl Table {
    /// Each session's seat, and whether it is anonymous.
    fn sessions(&self) -> impl Iterator<Item = (&Arc<Seat>, bool)> {
        self.entries.values().filter_map(|entry| match entry.stage {
            Stage::Seated { anonymous } => Some((&entry.seat, anonymous)),
            _ => None,
        })
    }

    /// Closes a connection that has no session, from the party that has most of those.
    fn cut_a_bystander(&mut self) -> bool {
        let bystanders =
            || self.entries.values().filter(|entry| !matches!(entry.stage, Stage::Seated { .. }));
        let mut counts = HashMap::<u64, usize>::default();
        bystanders().for_each(|entry| *counts.entry(entry.seat.party()).or_default() += 1);
        let rank =
            |Entry { seat, .. }: &Entry| (counts.get(&seat.party()).copied(), seat.idle(), seat.id);
        let stalled = bystanders().map(rank).filter(|(_, idle, _)| *idle >= STALL).max();
        let entry = stalled.and_then(|(.., id)| self.entries.remove(&id));
        entry.map(|entry| entry.seat.cut.cancel()).is_some()
    }

    fn dismiss(&mut self, id: u64, reason: Refusal) {
        self.set_stage(id, Stage::Leaving);
        if let Some(Entry { seat, .. }) = self.entries.get(&id) {
            _ = seat.reason.set(reason);
            seat.dismissed.cancel();
        }
    }

    fn set_stage(&mut self, id: u64, stage: Stage) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        let seated = |stage| usize::from(matches!(stage, Stage::Seated { .. }));
        let (was, is) = (seated(std::mem::replace(&mut entry.stage, stage)), seated(stage));
        let (all, by_party) = &mut self.seated;
        let own = by_party.entry(entry.seat.party()).or_default();
        (*all, *own) = (*all + is - was, *own + is - was);
        if *own == 0 {
            by_party.remove(&entry.seat.party());
        }
    }
}

impl Seat {
    fn new(seats: &Arc<Seats>, id: u64, party: u64) -> Self {
        let (active, moved, held, jobs_started, jobs_ended, reason, dismissed, cut) =
            Default::default();
        let (seats, party, born) = (Arc::clone(seats), party.into(), Instant::now());
        Self {
            seats,
            id,
            party,
            born,
            active,
            moved,
            held,
            jobs_started,
            jobs_ended,
            reason,
            dismissed,
            cut,
        }
    }

    /// Says whose connection this has turned out to be, before it has a session.
    pub(super) fn belongs_to(&self, account: &Account) {
        self.party.store(self.seats.party(account), Relaxed);
    }

    /// Waits a few seconds for room for a session.
    pub(super) async fn take(&self, account: &Account) -> Result<(), Refusal> {
        self.belongs_to(account);
        let try_seat = || self.seats.try_seat(self, account.is_anonymous());
        if !try_seat() {
            let wait = async {
                let _first = self.seats.line.lock().await;
                while !try_seat() {
                    sleep(POLL).await;
                }
            };
            timeout(PATIENCE, wait).await.map_err(|_| Refusal::Busy)?;
        }
        self.touch();
        Ok(())
    }

    /// Ends the session, and tells the client why.
    pub(super) fn dismiss(&self, reason: Refusal) {
        lock(&self.seats.table).dismiss(self.id, reason);
    }

    pub(super) async fn dismissal(&self) -> Refusal {
        self.dismissed.cancelled().await;
        self.reason.get().expect("the reason is set first").clone()
    }

    pub(super) fn leave(&self) {
        lock(&self.seats.table).set_stage(self.id, Stage::Leaving);
    }

    pub(super) fn has_overstayed(&self) -> bool {
        let earned = Duration::from_micros(self.moved.load(Relaxed).saturating_mul(100));
        self.idle() > self.seats.limits.idle.saturating_add(earned)
    }

    pub(super) fn hold(self: &Arc<Self>, bytes: u64) -> Hold {
        self.held.fetch_add(bytes, Relaxed);
        if self.seats.held.fetch_add(bytes, Relaxed) + bytes > self.seats.limits.memory {
            self.seats.sweep_memory();
        }
        Hold(Arc::clone(self), bytes)
    }

    pub(super) fn party(&self) -> u64 {
        self.party.load(Relaxed)
    }

    /// Gives the number of earlier jobs.
    pub(super) fn start_job(&self) -> u64 {
        self.jobs_started.fetch_add(1, Relaxed)
    }

    pub(super) fn end_job(&self) {
        self.touch();
        self.jobs_ended.fetch_add(1, Relaxed);
    }

    /// How long the server has been waiting for the client.
    fn idle(&self) -> Duration {
        if self.jobs_ended.load(Relaxed) < self.jobs_started.load(Relaxed) {
            return Duration::ZERO;
        }
        self.born.elapsed().saturating_sub(Duration::from_millis(self.active.load(Relaxed)))
    }

    fn touch(&self) {
        self.active.store(self.born.elapsed().as_millis() as u64, Relaxed);
    }
}

impl Supervisor for Ticket {
    fn frame(&self, bytes: usize) -> Box<dyn Any + Send> {
        self.0.touch();
        self.0.moved.fetch_add(bytes as u64, Relaxed);
        Box::new(self.0.hold(bytes as u64))
    }

    fn farewell(&self) -> Option<Vec<u8>> {
        postcard::to_vec(&Reply::Refused(self.0.reason.get()?.clone())).ok()
    }

    fn cut(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let lingered = async {
                self.0.dismissed.cancelled().await;
                sleep(FAREWELL).await;
            };
            self.0.cut.run_until_cancelled(lingered).await;
        })
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut table = lock(&self.0.seats.table);
        table.set_stage(self.0.id, Stage::Leaving);
        table.entries.remove(&self.0.id);
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.held.fetch_sub(self.1, Relaxed);
        self.0.seats.held.fetch_sub(self.1, Relaxed);
    }
}
