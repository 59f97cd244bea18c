//! Typed messages over frames. Messages are encoded with postcard; bodies travel as they are.

use std::{
    marker::PhantomData,
    ops::{Add, Sub},
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::{mpsc, oneshot};

use crate::{
    Error, Stream, Supervisor, Token,
    driver::{self, Frame, Side},
    greeting,
    supervisor::tie,
};

/// Frames that may wait in each direction, so that bytes move while the owner computes.
const QUEUE: usize = 2;

/// Both directions of a connection, usable at the same time. Dropping it closes the connection.
#[derive(Debug)]
pub struct Connection<Out, In> {
    /// The outgoing direction.
    pub sender: Sender<Out>,
    /// The incoming direction.
    pub receiver: Receiver<In>,
    flushed: oneshot::Receiver<()>,
}

/// Sends messages of one type.
#[derive(Debug)]
pub struct Sender<M> {
    frames: mpsc::Sender<Frame>,
    bytes: AtomicU64,
    supervisor: Option<Weak<dyn Supervisor>>,
    message: PhantomData<fn(M)>,
}

/// Receives messages of one type.
#[derive(Debug)]
pub struct Receiver<M> {
    frames: mpsc::Receiver<Result<Frame, Error>>,
    bytes: u64,
    message: PhantomData<fn() -> M>,
}

/// Bytes of frames, without TLS overhead and keep-alives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Bytes sent.
    pub sent: u64,
    /// Bytes received.
    pub received: u64,
}

impl<Out: Serialize, In: DeserializeOwned> Connection<Out, In> {
    /// Greets the server at the other end of a stream that is already confidential and
    /// authenticated. Frames received may have up to `body_limit` bytes of body.
    pub fn open(stream: impl Stream, token: Option<&Token>, body_limit: usize) -> Self {
        Self::start(stream, Side::Client, greeting::client(token), body_limit, None)
    }

    /// The traffic so far.
    pub fn traffic(&self) -> Traffic {
        Traffic { sent: self.sender.bytes.load(Relaxed), received: self.receiver.bytes }
    }

    /// Closes the connection, and waits until what was sent has left or cannot leave.
    pub async fn close(self) {
        drop((self.sender, self.receiver));
        _ = self.flushed.await;
    }

    pub(crate) fn start(
        stream: impl Stream,
        side: Side,
        greeting: Vec<u8>,
        limit: usize,
        supervisor: Option<Arc<dyn Supervisor>>,
    ) -> Self {
        let (to_driver, outgoing) = mpsc::channel(QUEUE);
        let (incoming, from_driver) = mpsc::channel(QUEUE);
        let (done, flushed) = oneshot::channel();
        let weak = supervisor.as_ref().map(Arc::downgrade);
        let ends = driver::Ends { outgoing, incoming, done, supervisor };
        tokio::spawn(driver::run(stream, side, greeting, limit, ends));
        Self {
            sender: Sender {
                frames: to_driver,
                bytes: 0.into(),
                supervisor: weak,
                message: PhantomData,
            },
            receiver: Receiver { frames: from_driver, bytes: 0, message: PhantomData },
            flushed,
        }
    }
}

impl<M: Serialize> Sender<M> {
    /// Queues a message with its body, and waits while the queue is full.
    ///
    /// A broken connection gives [`Error::Closed`]; the receiver then has the cause.
    pub async fn send(&self, message: &M, body: impl Into<Bytes>) -> Result<(), Error> {
        let message = postcard::to_vec(message).map_err(|_| Error::Malformed)?;
        let (body, supervisor) = (body.into(), self.supervisor.as_ref().and_then(Weak::upgrade));
        let guard = supervisor.map(|supervisor| supervisor.frame(body.len()));
        let frame = Frame::new(message, tie(body, guard))?;
        self.bytes.fetch_add(frame.len(), Relaxed);
        self.frames.send(frame).await.map_err(|_| Error::Closed)
    }
}

impl<M: DeserializeOwned> Receiver<M> {
    /// The next message and its body. Cancelling it loses nothing.
    pub async fn receive(&mut self) -> Result<(M, Bytes), Error> {
        let frame = self.frames.recv().await.ok_or(Error::Closed)??;
        self.bytes += frame.len();
        let message = postcard::from_bytes_exact(&frame.message).map_err(|_| Error::Malformed)?;
        Ok((message, frame.body))
    }
}

impl Add for Traffic {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { sent: self.sent + other.sent, received: self.received + other.received }
    }
}

impl Sub for Traffic {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self { sent: self.sent - earlier.sent, received: self.received - earlier.received }
    }
}
