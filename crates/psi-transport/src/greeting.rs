//! The first bytes of a connection.
//!
//! Each side sends `PSI\0` and its version (two bytes, big-endian); the client adds a byte that
//! says whether a token follows, and the token. Neither waits for the other, so the greeting
//! costs no round trip.

use std::{sync::Arc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt, copy, sink},
    time::timeout,
};

use crate::{Connection, Error, IDLE_TIMEOUT, Stream, Supervisor, Token, driver::Side};

pub(crate) const VERSION: u16 = 1;
const MAGIC: [u8; 4] = *b"PSI\0";

/// How long a side that has finished keeps reading. Closing a socket with unread bytes resets
/// it, and the peer could then lose the last message.
pub(crate) const LINGER: Duration = Duration::from_secs(2);

/// A client that has introduced itself and waits for the server's decision.
#[derive(Debug)]
pub struct Greeting<S> {
    stream: S,
    token: Option<Token>,
}

impl<S: Stream> Greeting<S> {
    /// Reads the client's greeting. A client of another version is told ours.
    pub async fn read(mut stream: S) -> Result<Self, Error> {
        match timeout(IDLE_TIMEOUT, read_client(&mut stream)).await.map_err(|_| Error::Silent)? {
            Ok(token) => Ok(Self { stream, token }),
            Err(error @ Error::Version(_)) => {
                let tell = async {
                    stream.write_all(&server()).await?;
                    stream.shutdown().await?;
                    copy(&mut stream, &mut sink()).await
                };
                _ = timeout(LINGER, tell).await;
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    /// The token that the client presented.
    pub fn token(&self) -> Option<&Token> {
        self.token.as_ref()
    }

    /// Starts exchanging frames; those received may have up to `body_limit` bytes of body.
    pub fn accept<Out: Serialize, In: DeserializeOwned>(
        self,
        body_limit: usize,
    ) -> Connection<Out, In> {
        Connection::start(self.stream, Side::Server, server(), body_limit, None)
    }

    /// Likewise, under a supervisor.
    pub fn supervised<Out: Serialize, In: DeserializeOwned>(
        self,
        body_limit: usize,
        supervisor: Arc<dyn Supervisor>,
    ) -> Connection<Out, In> {
        Connection::start(self.stream, Side::Server, server(), body_limit, Some(supervisor))
    }
}

pub(crate) fn server() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_be_bytes()].concat()
}

pub(crate) fn client(token: Option<&Token>) -> Vec<u8> {
    let mut bytes = server();
    bytes.push(token.is_some().into());
    bytes.extend(token.into_iter().flat_map(Token::expose));
    bytes
}

pub(crate) async fn read_version(stream: &mut (impl AsyncRead + Unpin)) -> Result<(), Error> {
    if stream.read_u32().await?.to_be_bytes() != MAGIC {
        return Err(Error::NotPsi);
    }
    match stream.read_u16().await? {
        VERSION => Ok(()),
        other => Err(Error::Version(other)),
    }
}

async fn read_client(stream: &mut impl Stream) -> Result<Option<Token>, Error> {
    read_version(stream).await?;
    match stream.read_u8().await? {
        0 => Ok(None),
        1 => Ok(Some(Token::new(stream.read_u128().await?.to_be_bytes()))),
        _ => Err(Error::Malformed),
    }
}
