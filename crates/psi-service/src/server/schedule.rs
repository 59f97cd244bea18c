//! Shares rayon's pool fairly among clients.
//!
//! Parties take turns, however many sessions each has. Within a party the oldest job goes first,
//! but each job that its session has already had makes it count as a little younger. So a short
//! session overtakes bulk ones under the same token, and cannot hold them up for ever.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use super::{lock, seats::Seat};

const HANDICAP: Duration = Duration::from_millis(100);
const MAX_HANDICAPS: u64 = 100;

static QUEUE: Mutex<Queue<Box<dyn FnOnce() + Send>>> = Mutex::new(Queue::new());

tokio::task_local! {
    /// The seat of the session that a task serves.
    pub(super) static SEAT: Arc<Seat>;
}

/// Starts a job on rayon's pool; in a session, when it is that session's turn.
pub(crate) fn spawn(job: impl FnOnce() + Send + 'static) {
    let Ok(seat) = SEAT.try_with(Arc::clone) else { return rayon::spawn_fifo(job) };
    let (party, earlier_jobs) = (seat.party(), seat.start_job());
    let job = Box::new(move || {
        job();
        seat.end_job();
    });
    lock(&QUEUE).push(party, Instant::now(), earlier_jobs, job);
    rayon::spawn_fifo(|| {
        let next = lock(&QUEUE).pop();
        next.expect("each job brings one turn")();
    });
}

/// The jobs that wait for a thread.
pub(super) fn waiting() -> u64 {
    lock(&QUEUE).parties.values().map(|jobs| jobs.len() as u64).sum()
}

struct Queue<J> {
    turns: VecDeque<u64>,
    parties: BTreeMap<u64, BTreeMap<(Instant, u64), J>>,
    pushed: u64,
}

impl<J> Queue<J> {
    const fn new() -> Self {
        Self { turns: VecDeque::new(), parties: BTreeMap::new(), pushed: 0 }
    }

    fn push(&mut self, party: u64, now: Instant, earlier_jobs: u64, job: J) {
        let jobs = self.parties.entry(party).or_default();
        if jobs.is_empty() {
            self.turns.push_back(party);
        }
        self.pushed += 1;
        jobs.insert((now + HANDICAP * earlier_jobs.min(MAX_HANDICAPS) as u32, self.pushed), job);
    }

    fn pop(&mut self) -> Option<J> {
        let party = self.turns.pop_front()?;
        let jobs = self.parties.get_mut(&party)?;
        let (_, job) = jobs.pop_first()?;
        if jobs.is_empty() {
            self.parties.remove(&party);
        } else {
            self.turns.push_back(party);
        }
        Some(job)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_party_with_a_thousand_sessions_gets_every_other_turn() {
        let (mut queue, now) = (Queue::new(), Instant::now());
        (0..1000).for_each(|_| queue.push(1, now, 0, "many"));
        (0..2).for_each(|earlier| queue.push(2, now, earlier, "few"));
        assert_eq!([(); 5].map(|()| queue.pop().unwrap()), ["many", "few", "many", "few", "many"]);
    }

    #[test]
    fn a_short_session_overtakes_a_bulk_one_that_has_not_waited_long() {
        let (mut queue, now) = (Queue::new(), Instant::now());
        queue.push(1, now, 5000, "bulk");
        queue.push(1, now + Duration::from_secs(1), 0, "short");
        queue.push(1, now + Duration::from_secs(11), 0, "late");
        assert_eq!(
            [(); 4].map(|()| queue.pop()),
            [Some("short"), Some("bulk"), Some("late"), None]
        );
    }
}
