//! Sends a session's replies in order while several are being computed.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use psi_transport::Receiver;
use tokio::sync::mpsc;

use super::schedule::SEAT;
use crate::{
    Error, Refusal,
    compute::{blocking, compute, parallelism},
    wire::{CHUNK, Reply, Request, ServerLink},
};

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

    /// Replies with [`Reply::Data`] in chunks. The bytes may be a mapped file.
    pub(crate) async fn stream(&self, mut bytes: Bytes) -> Result<(), Error> {
        while !bytes.is_empty() {
            let chunk = bytes.split_to(CHUNK.min(bytes.len()));
            // Copying is what waits for the disk.
            let read = || blocking(move || Ok((Reply::Data, Bytes::copy_from_slice(&chunk))));
            self.start(read).await?;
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
