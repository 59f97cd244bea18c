//! The task that moves a connection's frames, sends its keep-alives and notices a dead peer.
//!
//! A frame is the message's length (two bytes), the body's length (four bytes), both big-endian,
//! then the message and the body. A frame with neither is a keep-alive.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::{Buf, BufMut, Bytes};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, sink, split},
    sync::{mpsc, oneshot},
    time::timeout,
};

use crate::{
    Error, Stream, Supervisor,
    greeting::{self, LINGER},
    supervisor::tie,
};

/// How long a peer may be silent before it counts as dead.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(25);
const KEEP_ALIVE: Duration = Duration::from_secs(5);
const HEADER: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Client,
    Server,
}

#[derive(Debug, Default)]
pub(crate) struct Frame {
    pub(crate) message: Vec<u8>,
    pub(crate) body: Bytes,
}

/// The driver's ends of the channels to a `Connection`.
pub(crate) struct Ends {
    pub(crate) outgoing: mpsc::Receiver<Frame>,
    pub(crate) incoming: mpsc::Sender<Result<Frame, Error>>,
    /// Dropped when writing has ended.
    pub(crate) done: oneshot::Sender<()>,
    pub(crate) supervisor: Option<Arc<dyn Supervisor>>,
}

impl Frame {
    pub(crate) fn new(message: Vec<u8>, body: Bytes) -> Result<Self, Error> {
        check_length(message.len(), u16::MAX.into())?;
        check_length(body.len(), u32::MAX as usize)?;
        Ok(Self { message, body })
    }

    pub(crate) fn len(&self) -> u64 {
        (HEADER + self.message.len() + self.body.len()) as u64
    }

    fn into_wire(self) -> impl Buf {
        let mut head = Vec::with_capacity(HEADER + self.message.len());
        head.put_u16(self.message.len() as u16);
        head.put_u32(self.body.len() as u32);
        head.extend(self.message);
        Bytes::from(head).chain(self.body)
    }
}

pub(crate) async fn run(stream: impl Stream, side: Side, hello: Vec<u8>, limit: usize, ends: Ends) {
    match ends.supervisor.clone() {
        None => drive(stream, side, hello, limit, ends).await,
        Some(supervisor) => tokio::select! {
            () = drive(stream, side, hello, limit, ends) => {}
            () = supervisor.cut() => {}
        },
    }
}

async fn drive(stream: impl Stream, side: Side, hello: Vec<u8>, limit: usize, ends: Ends) {
    let Ends { outgoing, incoming, done, supervisor } = ends;
    let supervisor = supervisor.as_deref();
    let (reader, writer) = split(stream);
    let heard = AtomicBool::new(false);
    let mut reader = Reader { stream: reader, heard: &heard, supervisor };
    let writer = Writer { stream: writer, heard: &heard, supervisor };

    // Silence ends both directions. After any other fault the opposite direction goes on: it may
    // carry the reason, to the peer or from it.
    let reading = async {
        tokio::select! {
            error = reader.forward(side, limit, &incoming) => match error {
                Error::Silent => return Err(error),
                _ => _ = incoming.send(Err(error)).await,
            },
            () = incoming.closed() => {}
        }
        _ = timeout(LINGER, copy(&mut reader.stream, &mut sink())).await;
        Ok(())
    };
    let writing = async {
        let result = writer.forward(hello, outgoing).await;
        drop(done);
        if let Err(Error::Silent) = result { result } else { Ok(()) }
    };
    if let Err(error) = tokio::try_join!(reading, writing) {
        _ = incoming.send(Err(error)).await;
    }
}

struct Reader<'a, R> {
    stream: R,
    /// Set whenever bytes arrive.
    heard: &'a AtomicBool,
    supervisor: Option<&'a dyn Supervisor>,
}

impl<R: AsyncRead + Unpin> Reader<'_, R> {
    /// Passes frames on until the stream ends or fails.
    async fn forward(
        &mut self,
        side: Side,
        limit: usize,
        incoming: &mpsc::Sender<Result<Frame, Error>>,
    ) -> Error {
        if side == Side::Client {
            let version = timeout(IDLE_TIMEOUT, greeting::read_version(&mut self.stream)).await;
            if let Err(error) = version.unwrap_or(Err(Error::Silent)) {
                return error;
            }
        }
        loop {
            match self.frame(limit).await {
                Ok(frame) if frame.len() == HEADER as u64 => {}
                Ok(frame) => _ = incoming.send(Ok(frame)).await,
                Err(error) => return error,
            }
        }
    }

    async fn frame(&mut self, limit: usize) -> Result<Frame, Error> {
        let mut header = self.bytes(1).await.map_err(|error| match error {
            Error::Truncated => Error::Closed,
            other => other,
        })?;
        header.extend(self.bytes(HEADER - 1).await?);
        let mut header = header.as_slice();
        let (message, body) = (usize::from(header.get_u16()), header.get_u32() as usize);
        check_length(body, limit)?;
        let guard = self.supervisor.filter(|_| message + body > 0).map(|one| one.frame(body));
        let message = self.bytes(message).await?;
        Ok(Frame { message, body: tie(self.bytes(body).await?.into(), guard) })
    }

    async fn bytes(&mut self, length: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::with_capacity(length).limit(length);
        while bytes.has_remaining_mut() {
            let read = timeout(IDLE_TIMEOUT, self.stream.read_buf(&mut bytes)).await;
            if read.map_err(|_| Error::Silent)?? == 0 {
                return Err(Error::Truncated);
            }
            self.heard.store(true, Relaxed);
        }
        Ok(bytes.into_inner())
    }
}

struct Writer<'a, W> {
    stream: W,
    heard: &'a AtomicBool,
    supervisor: Option<&'a dyn Supervisor>,
}

impl<W: AsyncWrite + Unpin> Writer<'_, W> {
    /// Writes frames, and keep-alives between them, until the sender is dropped.
    async fn forward(
        mut self,
        hello: Vec<u8>,
        mut outgoing: mpsc::Receiver<Frame>,
    ) -> Result<(), Error> {
        self.write(hello.as_slice()).await?;
        while let Some(frame) =
            timeout(KEEP_ALIVE, outgoing.recv()).await.unwrap_or_else(|_| Some(Frame::default()))
        {
            self.write(frame.into_wire()).await?;
        }
        if let Some(message) = self.supervisor.and_then(Supervisor::farewell) {
            self.write(Frame::new(message, Bytes::new())?.into_wire()).await?;
        }
        patiently(self.heard, self.stream.shutdown()).await
    }

    async fn write(&mut self, mut bytes: impl Buf) -> Result<(), Error> {
        while bytes.has_remaining() {
            if patiently(self.heard, self.stream.write_buf(&mut bytes)).await? == 0 {
                return Err(Error::Closed);
            }
        }
        patiently(self.heard, self.stream.flush()).await
    }
}

/// Waits for a write for as long as the peer is heard from: it may be too busy to read.
async fn patiently<T>(
    heard: &AtomicBool,
    write: impl Future<Output = std::io::Result<T>>,
) -> Result<T, Error> {
    tokio::pin!(write);
    loop {
        heard.store(false, Relaxed);
        match timeout(IDLE_TIMEOUT, &mut write).await {
            Ok(result) => return Ok(result?),
            Err(_) if heard.load(Relaxed) => {}
            Err(_) => return Err(Error::Silent),
        }
    }
}

fn check_length(given: usize, limit: usize) -> Result<(), Error> {
    if given > limit { Err(Error::FrameTooLarge { given, limit }) } else { Ok(()) }
}
