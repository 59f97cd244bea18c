//! One pass over a table at a time, shared by the requests that were waiting when it began.

use std::{collections::VecDeque, sync::Arc};

use psi_pir::{MAX_PASS, Request};
use tokio::sync::{mpsc, oneshot};

use super::follow::Loaded;
use crate::{Error, Refusal, compute::compute};

/// A pass answers at most this many of the largest batches, since each of its threads holds a copy
/// of every reply.
const FULL_BATCHES: usize = 4;

/// The queue for passes. Parties take turns in it, however many sessions each has.
pub(super) struct Passes(mpsc::UnboundedSender<Job>);

pub(super) struct Job {
    pub(super) party: u64,
    /// Jobs wait in the order of their rounds, and a party has one in each.
    pub(super) round: u64,
    pub(super) table: Arc<Loaded>,
    pub(super) request: Vec<u8>,
    /// The request's padded size.
    pub(super) batch: usize,
    pub(super) done: oneshot::Sender<Vec<u8>>,
}

impl Passes {
    /// Starts a task that runs passes until this is dropped.
    pub(super) fn start() -> Self {
        let (queue, mut arrivals) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let (mut waiting, mut arrived) = (VecDeque::new(), Vec::new());
            while !waiting.is_empty() || arrivals.recv_many(&mut arrived, usize::MAX).await > 0 {
                let more = std::iter::from_fn(|| arrivals.try_recv().ok());
                arrived.drain(..).chain(more).for_each(|job| enqueue(&mut waiting, job));
                let pass = next_pass(&mut waiting);
                compute(|| run(pass)).await;
            }
        });
        Self(queue)
    }

    /// The reply to a request that has been parsed once already.
    pub(super) async fn answer(
        &self,
        party: u64,
        table: Arc<Loaded>,
        request: Vec<u8>,
        batch: usize,
    ) -> Result<Vec<u8>, Error> {
        let (done, reply) = oneshot::channel();
        _ = self.0.send(Job { party, round: 0, table, request, batch, done });
        Ok(reply.await.map_err(|_| Refusal::Unavailable)?)
    }
}

pub(super) fn enqueue(waiting: &mut VecDeque<Job>, job: Job) {
    let own = waiting.iter().rfind(|other| other.party == job.party);
    let round = own.or(waiting.front()).map_or(0, |before| before.round + 1);
    waiting.insert(waiting.partition_point(|other| other.round <= round), Job { round, ..job });
}

/// Takes the first job that somebody still waits for, and later ones that can share its pass.
pub(super) fn next_pass(waiting: &mut VecDeque<Job>) -> Vec<Job> {
    waiting.retain(|job| !job.done.is_closed());
    let Some(seal) = waiting.front().map(|job| job.table.seal) else { return Vec::new() };
    let (mut pass, mut room) = (Vec::new(), FULL_BATCHES * seal.layout.max_batch());
    for job in std::mem::take(waiting) {
        let same_table = job.table.seal.name.contents == seal.name.contents;
        if same_table && job.batch <= room && pass.len() < MAX_PASS {
            room -= job.batch;
            pass.push(job);
        } else {
            waiting.push_back(job);
        }
    }
    pass
}

fn run(pass: Vec<Job>) {
    let Some(table) = pass.first().map(|job| &job.table) else { return };
    let replies = table.with(|rows| {
        let requests = pass.iter().map(|job| Request::parse(&table.seal.layout, &job.request));
        rows.answer(&requests.collect::<Result<Vec<_>, _>>()?)
    });
    match replies {
        Ok(replies) => {
            pass.into_iter().zip(replies).for_each(|(job, reply)| _ = job.done.send(reply))
        }
        Err(error) => tracing::warn!(%error, "a pass over the lookup table failed"),
    }
}
