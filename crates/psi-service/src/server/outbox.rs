//! Sends a session's replies in order while several are being computed.

use std::{hint::black_box, iter::from_fn};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use psi_transport::Receiver;
use tokio::sync::{Semaphore, mpsc};

use super::schedule::SEAT;
use crate::{
    Error, Refusal,
    compute::{blocking, compute, parallelism},
    wire::{CHUNK, Reply, Request, ServerLink},
};

/// The smallest page of any system.
const PAGE: usize = 4096;

/// Sessions that may wait for the disk at once. Each takes a thread, and each thread a heap.
static READERS: Semaphore = Semaphore::const_new(8);

type Job = BoxFuture<'static, Result<(Reply, Bytes), Error>>;

/// A session's queue of replies. It is short, so a client that does not read holds little.
pub(crate) struct Outbox(mpsc::Sender<Job>);

impl Outbox {
    pub(crate) async fn reply(&self, reply: Reply, body: impl Into<Bytes>) -> Result<(), Error> {
        let body = body.into();
        self.start(|| async { Ok((reply, body)) }).await
    }

    /// Replies with [`Reply::Data`] that rayon's pool computes.
    pub(crate) async fn compute(
        &self,
        work: impl FnOnce() -> Result<Vec<u8>, Error> + Send + 'static,
    ) -> Result<(), Error> {
        self.start(|| {
            // A reply counts as memory while it waits for those before it.
            let seat = SEAT.get();
            let body = compute(move || work().map(|body| (seat.hold(body.len() as u64), body)));
            async { Ok((Reply::Data, body.await?.1.into())) }
        })
        .await
    }

    /// Replies with [`Reply::Data`] in chunks. The parts may be mapped files.
    pub(crate) async fn stream(&self, parts: Vec<Bytes>) -> Result<(), Error> {
        for chunk in chunks(parts) {
            let load = async {
                let _reader = READERS.acquire().await;
                Ok((Reply::Data, blocking(|| load(chunk)).await))
            };
            self.start(|| load).await?;
        }
        Ok(())
    }

    /// Starts a job when there is room. Its future runs when those before it have been sent.
    pub(crate) async fn start<F>(&self, job: impl FnOnce() -> F) -> Result<(), Error>
    where
        F: Future<Output = Result<(Reply, Bytes), Error>> + Send + 'static,
    {
        let room = self.0.reserve().await.map_err(|_| psi_transport::Error::Closed)?;
        room.send(Box::pin(job()));
        Ok(())
    }
}

/// Cuts long parts and gathers short ones, up to [`CHUNK`] bytes at a time.
fn chunks(parts: Vec<Bytes>) -> impl Iterator<Item = Vec<Bytes>> {
    let cut = |mut part: Bytes| {
        from_fn(move || (!part.is_empty()).then(|| part.split_to(CHUNK.min(part.len()))))
    };
    let mut parts = parts.into_iter().flat_map(cut).peekable();
    from_fn(move || {
        let (mut chunk, mut room) = (Vec::new(), CHUNK);
        while let Some(part) = parts.next_if(|part| part.len() <= room) {
            room -= part.len();
            chunk.push(part);
        }
        (!chunk.is_empty()).then_some(chunk)
    })
}

/// Waits for the disk. A lone part is not copied, so all sessions share its pages.
fn load(chunk: Vec<Bytes>) -> Bytes {
    let [part] = &chunk[..] else { return chunk.concat().into() };
    part.iter().step_by(PAGE).chain(part.last()).for_each(|&byte| _ = black_box(byte));
    part.clone()
}

/// The next request, or `None` if the client has finished.
pub(crate) async fn next_request(
    receiver: &mut Receiver<Request>,
) -> Result<Option<(Request, Bytes)>, Error> {
    match receiver.receive().await {
        Err(psi_transport::Error::Closed) => Ok(None),
        received => Ok(Some(received?)),
    }
}

/// Runs `intake`, which reads requests and queues their replies, and sends those. A failure on
/// either side ends the session, and the client is told why.
pub(crate) async fn converse(
    mut link: ServerLink,
    intake: impl for<'a> FnOnce(&'a mut Receiver<Request>, Outbox) -> BoxFuture<'a, Result<(), Error>>,
) -> Result<(), Error> {
    let (outbox, mut jobs) = mpsc::channel::<Job>(parallelism() - 1);
    let output = async {
        while let Some(job) = jobs.recv().await {
            let (reply, body) = job.await?;
            link.sender.send(&reply, body).await?;
        }
        Ok(())
    };
    let result = tokio::try_join!(intake(&mut link.receiver, Outbox(outbox)), output).map(drop);
    if let Err(error) = &result {
        _ = link.sender.send(&Reply::Refused(refusal(error)), Vec::new()).await;
    }
    link.close().await;
    result
}

/// What the client may know of a failure.
fn refusal(error: &Error) -> Refusal {
    match error {
        Error::Refused(refusal) => refusal.clone(),
        Error::DataLimit(_) => Refusal::DataLimit,
        Error::State { .. } => Refusal::StateDown,
        Error::Transport(_) | Error::Oprf(_) | Error::Unexpected(_) | Error::Unsupported(_) => {
            Refusal::Invalid(error.to_string())
        }
        #[cfg(feature = "ole")]
        Error::Ole(_) => Refusal::Invalid(error.to_string()),
        _ => Refusal::Unavailable,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_parts_share_a_frame_and_a_long_one_is_not_copied() {
        let long: Bytes = (0..CHUNK + 5).map(|n| n as u8).collect();
        let parts = [long.clone(), Bytes::new(), vec![1; 10].into(), vec![2; CHUNK - 14].into()];
        let frames: Vec<_> = chunks(parts.to_vec()).map(load).collect();
        assert!(frames.iter().map(Bytes::len).eq([CHUNK, 15, CHUNK - 14]));
        assert_eq!(frames.concat(), parts.concat());
        assert_eq!(frames[0].as_ptr(), long.as_ptr());
    }
}
