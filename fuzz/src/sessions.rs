//! Clients and servers that talk over pipes in memory.
//!
//! A recording can be played to either side. But base OTs are new each time, so what follows them
//! is reached only in a live session, whose frames are edited on their way.

use std::{
    io::{self, Cursor},
    path::Path,
    time::Duration,
};

use psi_service::{
    Acceptor, Cipher, Client, Connected, Error, GroupName, Kind, Partitions, Protocol, Server,
    Stream,
    ole::{Method, OleSet},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, duplex, sink, split},
    sync::mpsc,
    time::timeout,
};

use crate::{
    files::scratch,
    input::{self, PART, Wire},
    sets::{ASKED, Age, COMMUTATIVE, LABELLED, PARTITIONED, PLAIN, Set, block_on},
};

pub(crate) const SERVER_GREETING: &[u8] = b"PSI\0\0\x01";
pub(crate) const CLIENT_GREETING: &[u8] = b"PSI\0\0\x01\0";
/// The server's name in a client's cache.
pub(crate) const SERVER_NAME: &str = "fuzz";

const NR: Set = Set { protocol: Protocol::Nr(GroupName::Ristretto255), ..PLAIN };
const GC: Set = Set { protocol: Protocol::Gc(Cipher::Aes), ..PLAIN };

pub(crate) const SCENES: [Scene; 9] = [
    Scene::Query(LABELLED),
    Scene::Query(PARTITIONED),
    Scene::Query(COMMUTATIVE),
    Scene::Share,
    Scene::Count,
    Scene::Query(GC),
    Scene::Precompute(NR),
    Scene::Ole { precompute: false },
    Scene::Ole { precompute: true },
];

/// After an edit, both sides may wait for each other. They are cut off after this long.
const STALL: Duration = Duration::from_millis(100);
const PIPE_BYTES: usize = 1 << 20;
const NUMBERS: [&str; 3] = ["1", "2", "3"];

/// A server, and what a client does with it.
#[derive(Clone, Copy)]
pub(crate) enum Scene {
    Query(Set),
    Precompute(Set),
    Share,
    Count,
    Ole { precompute: bool },
}

/// Whose frames are edited.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sender {
    Client,
    Server,
}

impl Scene {
    pub(crate) fn has_base_ots(self) -> bool {
        matches!(self, Self::Query(GC) | Self::Precompute(_) | Self::Ole { .. })
    }

    /// No server here has a dealer, and none fetches from the mirror that it names.
    pub(crate) fn server(self) -> Server {
        let of = |set: Set| Server::new(set.shared(Age::Changed));
        let server = match self {
            Self::Query(set) | Self::Precompute(set) => of(set),
            Self::Share => {
                of(PLAIN).share_result(|_| Ok(())).mirror("http://mirror.invalid".parse().unwrap())
            }
            Self::Count => of(COMMUTATIVE).count_only(true),
            Self::Ole { .. } => {
                let set = block_on(OleSet::build(Kind::U32, &NUMBERS[1..])).unwrap();
                Server::ole(set.only(Method::Ot)).share_result(|_| Ok(()))
            }
        };
        server.public(true)
    }

    /// Gives the number of matches.
    pub(crate) async fn act(self, client: Client, cache: &Path) -> Result<u64, Error> {
        let (client, asked) = match self {
            Self::Count => {
                let session = client.connect().await?;
                return Ok(session.count(ASKED.into_iter().collect()).await?.matches);
            }
            Self::Query(PARTITIONED) => (client.partitions(Partitions::Needed), &ASKED[..]),
            Self::Share => (client.share_result(true), &ASKED[..]),
            Self::Ole { .. } => (client.share_result(true), &NUMBERS[..]),
            _ => (client, &ASKED[..]),
        };
        if !matches!(self, Self::Precompute(_) | Self::Ole { precompute: true }) {
            return Ok(client.intersect(asked).await?.matches.len() as u64);
        }
        let client = client.cache_directory(cache);
        match client.open().await? {
            Connected::Database(mut session) => session.precompute(4).await?,
            Connected::Ole(mut session) => session.precompute(4).await?,
        };
        Ok(client.intersect(asked).await?.matches.len() as u64)
    }

    /// A live session. Unless a frame was changed, it must find the intersection.
    pub(crate) fn play(self, edited: Sender, wire: &mut Wire<'_>) -> Option<()> {
        let home = scratch();
        let server = self.server().state_directory(home.path().join("state"));
        let act = async |client| self.act(client, &home.path().join("cache")).await;
        let matches = converse(server, edited, wire, act);
        if wire.intact {
            let expected = if matches!(self, Self::Ole { .. }) { 2 } else { 3 };
            assert_eq!(*matches.as_ref().unwrap(), expected);
        }
        shown(matches).map(drop)
    }

    /// The messages and bodies that one side sends, in turn.
    pub(crate) fn record(self, sender: Sender) -> Wire<'static> {
        let mut wire = Wire::new(&[]);
        self.play(sender, &mut wire);
        wire
    }
}

/// A client that reaches nothing but these streams: it has no dealer and no lookup server, and
/// ignores the mirror that a server names.
pub(crate) fn client<S: Stream>(connect: impl Fn() -> S + Send + Sync + 'static) -> Client {
    Client::over(SERVER_NAME, None, move || std::future::ready(Ok(connect()))).mirror(None)
}

/// Lets a client act on a server. Each message and each body of one side goes over the wire.
pub(crate) fn converse<T>(
    server: Server,
    edited: Sender,
    wire: &mut Wire<'_>,
    act: impl AsyncFnOnce(Client) -> T,
) -> T {
    let (arrive, mut arrivals) = mpsc::unbounded_channel();
    let client = client(move || {
        let (near, far) = duplex(PIPE_BYTES);
        _ = arrive.send(far);
        near
    });
    let acceptor = server.acceptor().unwrap();
    let serve = async {
        while let Some(stream) = arrivals.recv().await {
            relay(stream, &acceptor, edited, wire).await;
        }
    };
    block_on(async { tokio::join!(act(client), serve).0 })
}

/// A peer that says this and hangs up.
pub(crate) fn recording(bytes: Vec<u8>) -> impl Stream {
    tokio::io::join(Cursor::new(bytes), sink())
}

/// A greeting, and a frame for every two parts of the input.
pub(crate) fn frames(greeting: &[u8], input: &[u8]) -> Vec<u8> {
    let mut bytes = greeting.to_vec();
    for pair in input::split(input, PART).chunks(2) {
        bytes.extend(frame(pair[0], pair.get(1).unwrap_or(&&[][..])));
    }
    bytes
}

/// Puts an error into words, since those hold what the peer or the file said.
pub(crate) fn shown<T>(result: Result<T, impl ToString>) -> Option<T> {
    result.map_err(|error| error.to_string()).ok()
}

fn frame(message: &[u8], body: &[u8]) -> Vec<u8> {
    let message = &message[..message.len().min(u16::MAX.into())];
    let lengths = ((message.len() as u16).to_be_bytes(), (body.len() as u32).to_be_bytes());
    [&lengths.0[..], &lengths.1, message, body].concat()
}

async fn relay(client: impl Stream, acceptor: &Acceptor, edited: Sender, wire: &mut Wire<'_>) {
    let (near, far) = duplex(PIPE_BYTES);
    let (client, server): (Box<dyn Stream>, Box<dyn Stream>) = (Box::new(client), Box::new(near));
    let (sender, receiver, greeting) = match edited {
        Sender::Client => (client, server, CLIENT_GREETING),
        Sender::Server => (server, client, SERVER_GREETING),
    };
    let ((mut from_sender, mut to_sender), (mut from_receiver, mut to_receiver)) =
        (split(sender), split(receiver));
    let forth = async {
        _ = edit(&mut from_sender, &mut to_receiver, greeting.len(), wire).await;
        _ = to_receiver.shutdown().await;
        _ = copy(&mut from_sender, &mut sink()).await;
    };
    let back = async {
        _ = copy(&mut from_receiver, &mut to_sender).await;
        _ = to_sender.shutdown().await;
        _ = copy(&mut from_receiver, &mut sink()).await;
    };
    shown(tokio::join!(acceptor.serve(far, None), forth, back).0);
}

async fn edit(
    from: &mut (impl AsyncRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
    greeting_len: usize,
    wire: &mut Wire<'_>,
) -> io::Result<()> {
    copy(&mut from.take(greeting_len as u64), to).await?;
    loop {
        let patience = if wire.intact { Duration::MAX } else { STALL };
        let mut message = vec![0; timeout(patience, from.read_u16()).await??.into()];
        let mut body = vec![0; from.read_u32().await? as usize];
        from.read_exact(&mut message).await?;
        from.read_exact(&mut body).await?;
        // A keep-alive takes no edit.
        if !message.is_empty() {
            (message, body) = (wire.carry(&message), wire.carry(&body));
        }
        to.write_all(&frame(&message, &body)).await?;
    }
}
