//! Accepts connections, admits clients and shuts down gracefully, for any kind of server.

use std::{fmt, future::pending, net::IpAddr, sync::Arc, time::Duration};

use async_trait::async_trait;
use psi_transport::{Address, Greeting, Identity, Stream, Token};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{Access, Account, Caller};
use crate::{
    Error, Resource,
    wire::{REQUEST_LIMIT, Reply, ServerLink},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long running sessions get to finish after a shutdown.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause after a failed accept, which usually means that file descriptors ran out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// One kind of server.
#[async_trait]
pub(crate) trait Endpoint: Send + Sync + 'static {
    /// Serves an admitted client to the end.
    async fn session(self: Arc<Self>, link: ServerLink, guest: Guest) -> Result<(), Error>;

    /// Runs beside the sessions. If it ends, so does the server.
    async fn upkeep(&self) -> Error {
        pending().await
    }
}

/// An admitted client.
pub(crate) struct Guest {
    access: Arc<dyn Access>,
    account: Account,
}

/// Admits clients to an endpoint.
#[derive(Clone)]
pub(crate) struct Door {
    endpoint: Arc<dyn Endpoint>,
    access: Arc<dyn Access>,
}

/// A server that has its port, and queues clients until it runs.
#[derive(Debug)]
#[must_use = "clients wait until `run` is polled"]
pub struct Listening {
    listener: TcpListener,
    address: Address,
    identity: Identity,
    door: Door,
}

impl Guest {
    pub(crate) async fn charge(&self, resource: Resource, amount: u64) -> Result<(), Error> {
        Ok(self.access.charge(&self.account, resource, amount).await?)
    }
}

impl Door {
    pub(crate) fn new(endpoint: Arc<dyn Endpoint>, access: Arc<dyn Access>) -> Self {
        Self { endpoint, access }
    }

    pub(crate) async fn serve(
        &self,
        stream: Box<dyn Stream>,
        peer: Option<IpAddr>,
    ) -> Result<(), Error> {
        let greeting = Greeting::read(stream).await?;
        let caller = Caller { token: greeting.token().cloned(), peer };
        match self.access.authenticate(&caller).await {
            Ok(account) => {
                let guest = Guest { access: Arc::clone(&self.access), account };
                Arc::clone(&self.endpoint).session(greeting.accept(REQUEST_LIMIT), guest).await
            }
            Err(refusal) => {
                let link: ServerLink = greeting.accept(0);
                link.sender.send(&Reply::Refused(refusal.clone()), Vec::new()).await?;
                link.close().await;
                Err(refusal.into())
            }
        }
    }
}

impl Listening {
    pub(crate) async fn bind(
        address: &str,
        identity: Identity,
        token: Option<Token>,
        door: Door,
    ) -> Result<Self, Error> {
        let failed = |cause| Error::Listen { address: address.to_owned(), cause };
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let bound = listener.local_addr().map_err(failed)?;
        let host = match bound.ip() {
            ip if !ip.is_unspecified() => ip.to_string(),
            IpAddr::V4(_) => "127.0.0.1".to_owned(),
            IpAddr::V6(_) => "::1".to_owned(),
        };
        let address = Address { host, port: bound.port(), token, pin: Some(identity.pin()) };
        Ok(Self { listener, address, identity, door })
    }

    /// What clients need. On a server that listens everywhere, its host is the loopback address:
    /// replace that with the name that clients know. Token and pin stay valid.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Serves until the future is dropped, which ends all sessions.
    pub async fn run(self) -> Result<(), Error> {
        self.run_until(pending()).await
    }

    /// Serves until `shutdown` completes, then gives running sessions 30 seconds to finish.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let Self { listener, identity, door, .. } = self;
        let (mut sessions, upkeep) = (JoinSet::new(), door.endpoint.upkeep());
        tokio::pin!(shutdown, upkeep);
        let outcome = loop {
            tokio::select! {
                () = &mut shutdown => break Ok(()),
                error = &mut upkeep => break Err(error),
                Some(_) = sessions.join_next() => {}
                accepted = listener.accept() => match accepted {
                    Ok((stream, peer)) => {
                        sessions.spawn(serve(stream, peer.ip(), identity.clone(), door.clone()));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(ACCEPT_PAUSE).await;
                    }
                },
            }
        };
        drop(listener);
        _ = timeout(DRAIN_TIMEOUT, async { while sessions.join_next().await.is_some() {} }).await;
        outcome
    }
}

impl fmt::Debug for Door {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Door(..)")
    }
}

async fn serve(stream: TcpStream, peer: IpAddr, identity: Identity, door: Door) {
    let session = async {
        stream.set_nodelay(true).map_err(psi_transport::Error::Io)?;
        let handshake = timeout(HANDSHAKE_TIMEOUT, identity.accept(stream)).await;
        let stream = handshake.unwrap_or(Err(psi_transport::Error::Silent))?;
        door.serve(Box::new(stream), Some(peer)).await
    };
    if let Err(error) = session.await {
        tracing::warn!(%peer, %error, "a session failed");
    }
}
