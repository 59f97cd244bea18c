//! Accepts connections and shuts down gracefully, for any kind of server.

use std::{
    fmt,
    future::pending,
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use futures_util::future::OptionFuture;
use psi_transport::{Address, Identity};
use tokio::{
    io::BufReader,
    net::{TcpListener, TcpSocket, TcpStream, lookup_host},
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{
    Access, Account, Caller, Hosting,
    certificate::CertificateFiles,
    door::{Door, Endpoint},
    hosting::Secret,
    log::Throttle,
    metrics, proxy,
    seats::Ticket,
};
use crate::Error;

/// Connections that the system holds until they are accepted.
const BACKLOG: u32 = 4096;
/// The pause after a failed accept, which usually means that file descriptors ran out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A server that has its port, and queues clients until it runs.
#[must_use = "clients wait until `run` is polled"]
pub struct Listening {
    listener: TcpListener,
    metrics: Option<TcpListener>,
    address: Address,
    identity: Identity,
    certificate_files: Option<CertificateFiles>,
    proxy_protocol: bool,
    door: Arc<Door>,
}

impl Listening {
    /// Fails if the state cannot be used, since no client could be answered.
    pub(crate) async fn bind(
        address: &str,
        mut hosting: Hosting,
        secret: &Secret,
        endpoint: Arc<dyn Endpoint>,
    ) -> Result<Self, Error> {
        let identity = hosting.identity.take().map_or_else(|| secret.identity(), Ok)?;
        let (listener, bound) = bind(address).await?;
        let metrics = OptionFuture::from(hosting.metrics.as_deref().map(bind)).await.transpose()?;
        let (certificate_files, proxy_protocol) =
            (hosting.certificate_files.take(), hosting.proxy_protocol);
        let door = Door::new(hosting, secret, endpoint);
        door.state.0.check().await?;

        let mut token = None;
        if let Some(builtin) = &door.builtin {
            builtin.tokens.list().await?;
            let caller = Caller { token: Some(secret.token()), peer: None };
            let revoked = builtin.is_revoked(&caller).await;
            token = caller.token.filter(|_| !builtin.public && !revoked);
        }
        let host = match bound.ip() {
            ip if !ip.is_unspecified() => ip.to_string(),
            IpAddr::V4(_) => "127.0.0.1".to_owned(),
            IpAddr::V6(_) => "::1".to_owned(),
        };
        let address = Address { host, port: bound.port(), token, pin: Some(identity.pin()) };
        let metrics = metrics.map(|(listener, _)| listener);
        Ok(Self { listener, metrics, address, identity, certificate_files, proxy_protocol, door })
    }

    /// What clients need. On a server that listens everywhere, its host is the loopback address:
    /// replace that with the name that clients know. Token and pin stay valid.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Where the metrics and the health check are, if they were asked for.
    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.metrics.as_ref()?.local_addr().ok()
    }

    /// Serves until the future is dropped, which ends all sessions.
    pub async fn run(self) -> Result<(), Error> {
        self.run_until(pending()).await
    }

    /// Serves until `shutdown` completes, then gives running sessions time to finish.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let (endpoint, metrics) = (self.address.endpoint(), self.metrics_address());
        let Self { listener, identity, door, proxy_protocol, .. } = self;
        let (metrics, connections) =
            (metrics.map(|at| at.to_string()), door.seats.limits().connections);
        tracing::info!(endpoint, metrics, connections, "listening");

        let (renew, identity) = watch::channel(identity);
        let mut helpers = JoinSet::new();
        if let Some(files) = self.certificate_files {
            helpers.spawn(files.follow(renew));
        }
        if let Some(listener) = self.metrics {
            helpers.spawn(metrics::serve(listener, Arc::clone(&door)));
        }
        let mut sessions = JoinSet::new();
        let admit = async {
            let faults = Throttle::new(2);
            loop {
                let (stream, peer) = accept(&listener, &faults).await;
                let ticket = door.seats.arrive(&Account::anonymous(Some(peer))).await;
                let identity = identity.borrow().clone();
                sessions.spawn(serve(door.clone(), ticket, stream, peer, identity, proxy_protocol));
                while sessions.try_join_next().is_some() {}
            }
        };
        let outcome = tokio::select! {
            () = shutdown => Ok(()),
            error = door.upkeep() => Err(error),
            never = admit => never,
        };
        drop(listener);
        door.metrics.start_draining();
        tracing::info!(sessions = door.seats.usage()[1], "draining");
        let drained = async { while sessions.join_next().await.is_some() {} };
        _ = timeout(door.seats.limits().drain, drained).await;
        outcome
    }
}

impl fmt::Debug for Listening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listening").field("address", &self.address).finish_non_exhaustive()
    }
}

pub(super) async fn accept(listener: &TcpListener, faults: &Throttle) -> (TcpStream, IpAddr) {
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => return (stream, peer.ip()),
            Err(error) => {
                if let Some(suppressed) = faults.admit() {
                    tracing::warn!(%error, suppressed, "cannot accept a connection");
                }
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn bind(address: &str) -> Result<(TcpListener, SocketAddr), Error> {
    let listen = |address: SocketAddr| {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;
        listener.local_addr().map(|bound| (listener, bound))
    };
    let none = Err(io::ErrorKind::AddrNotAvailable.into());
    let found = lookup_host(address).await;
    let bound = found.and_then(|all| all.fold(none, |bound, next| bound.or_else(|_| listen(next))));
    bound.map_err(|cause| Error::Listen { address: address.to_owned(), cause })
}

async fn serve(
    door: Arc<Door>,
    ticket: Arc<Ticket>,
    stream: TcpStream,
    mut peer: IpAddr,
    identity: Identity,
    proxy_protocol: bool,
) {
    let seat = Arc::clone(&ticket.0);
    let opening = async {
        stream.set_nodelay(true)?;
        // Reads that are larger than the buffer bypass it.
        let mut stream = BufReader::with_capacity(256, stream);
        if proxy_protocol {
            peer = proxy::read_header(&mut stream).await?.unwrap_or(peer);
            seat.belongs_to(&Account::anonymous(Some(peer)));
        }
        Ok((identity.accept(stream).await?, Some(peer)))
    };
    // The door has logged the outcome.
    _ = door.serve(ticket, opening).await;
}
