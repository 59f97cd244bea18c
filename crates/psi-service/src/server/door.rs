//! Admits clients to any kind of server, and watches their sessions.

use std::{fmt, future::pending, net::IpAddr, sync::Arc, time::Duration};

use async_trait::async_trait;
use psi_transport::{Greeting, Stream, Supervisor};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Access, Account, Caller, Hosting, Limits, State, Tokens,
    access::{Builtin, TOKEN_REFRESH},
    budget::{download_cost, pass_cost},
    hosting::Secret,
    kept::KeptPools,
    log::Throttle,
    metrics::Metrics,
    schedule::SEAT,
    seats::{Hold, Seat, Seats, Ticket},
};
use crate::{
    Error, Refusal, Resource,
    wire::{REQUEST_LIMIT, Reply, ServerLink},
};

/// One kind of server.
#[async_trait]
pub(crate) trait Endpoint: Send + Sync + 'static {
    /// Serves an admitted client to the end.
    async fn session(self: Arc<Self>, link: ServerLink, guest: Guest) -> Result<(), Error>;

    /// Runs beside the sessions. If it ends, so does the server.
    async fn upkeep(&self) -> Error {
        pending().await
    }

    /// Kinds of server that share a state have separate budgets under these names.
    fn role(&self) -> &'static str {
        "server"
    }

    /// Metrics of its own: each a name, what it means, and its value.
    fn gauges(&self) -> Vec<(&'static str, &'static str, u64)> {
        Vec::new()
    }
}

/// An admitted client.
pub(crate) struct Guest {
    door: Arc<Door>,
    account: Account,
    seat: Arc<Seat>,
}

/// Admits clients to an endpoint.
pub(crate) struct Door {
    pub(super) endpoint: Arc<dyn Endpoint>,
    pub(super) builtin: Option<Arc<Builtin>>,
    pub(super) seats: Arc<Seats>,
    pub(super) state: State,
    pub(super) metrics: Metrics,
    access: Arc<dyn Access>,
    pools: KeptPools,
    handshakes: Throttle,
    failures: Throttle,
    successes: Throttle,
}

impl Guest {
    pub(crate) async fn charge(&self, resource: Resource, amount: u64) -> Result<(), Error> {
        if amount > 0 {
            self.door.access.charge(&self.account, resource, amount).await?;
            self.door.metrics.charged(resource, amount);
        }
        Ok(())
    }

    /// Charges for so many bytes of a snapshot of this length.
    pub(crate) async fn charge_download(&self, bytes: u64, snapshot: u64) -> Result<(), Error> {
        self.charge(Resource::Downloads, download_cost(bytes, snapshot)).await
    }

    /// Charges for work on each of the set's items.
    pub(crate) async fn charge_pass(&self, items: u64) -> Result<(), Error> {
        self.charge(Resource::Passes, pass_cost(items)).await
    }

    /// Counts bytes that the session keeps beyond its frames and replies.
    pub(crate) fn hold(&self, bytes: u64) -> Hold {
        self.seat.hold(bytes)
    }

    /// Waits for work that another task does for this session, which is then not idle.
    pub(crate) async fn wait_for<T>(&self, work: impl Future<Output = T>) -> T {
        self.seat.start_job();
        let result = work.await;
        self.seat.end_job();
        result
    }

    /// Stands for the token or the network, among which all that is scarce is shared out.
    pub(super) fn party(&self) -> u64 {
        self.seat.party()
    }

    pub(super) fn account(&self) -> &Account {
        &self.account
    }

    pub(super) fn limits(&self) -> &Limits {
        self.door.seats.limits()
    }

    pub(super) fn pools(&self) -> &KeptPools {
        &self.door.pools
    }

    pub(super) fn state(&self) -> &State {
        &self.door.state
    }
}

impl Door {
    pub(crate) fn new(hosting: Hosting, secret: &Secret, endpoint: Arc<dyn Endpoint>) -> Arc<Self> {
        let state = hosting.state.unwrap_or_else(State::memory);
        let (access, builtin) = match hosting.access {
            Some(access) => (access, None),
            None => {
                let builtin = Arc::new(Builtin {
                    default_token: secret.token().digest(),
                    tokens: hosting.tokens.unwrap_or_else(Tokens::memory),
                    public: hosting.public,
                    budgets: hosting.budgets,
                    state: state.clone(),
                    role: endpoint.role(),
                    view: None.into(),
                    faults: Throttle::new(2),
                });
                (builtin.clone() as _, Some(builtin))
            }
        };
        Arc::new(Self {
            pools: KeptPools::new(state.clone(), secret.clone(), hosting.limits.pool_bytes),
            seats: Seats::new(hosting.limits),
            metrics: Metrics::default(),
            handshakes: Throttle::new(5),
            failures: Throttle::new(60),
            successes: Throttle::new(600),
            endpoint,
            builtin,
            state,
            access,
        })
    }

    /// Reads the tokens even when no client asks, which passes revocations on to the state.
    pub(super) async fn upkeep(&self) -> Error {
        let follow_tokens = async {
            while let Some(builtin) = &self.builtin {
                sleep(TOKEN_REFRESH / 2).await;
                _ = builtin.valid(TOKEN_REFRESH / 2).await;
            }
            pending().await
        };
        tokio::select! {
            error = self.endpoint.upkeep() => error,
            never = follow_tokens => never,
        }
    }

    /// Serves one connection to the end. `opening` gives its stream and its client's address.
    pub(super) async fn serve<S: Stream>(
        self: &Arc<Self>,
        ticket: Arc<Ticket>,
        opening: impl Future<Output = Result<(S, Option<IpAddr>), psi_transport::Error>>,
    ) -> Result<(), Error> {
        let (start, seat) = (Instant::now(), Arc::clone(&ticket.0));
        let handshake = async {
            let (stream, peer) = opening.await?;
            let greeting = Greeting::read(Box::new(stream) as Box<dyn Stream>).await?;
            let caller = Caller { token: greeting.token().cloned(), peer };
            let admitted = async {
                let account = self.access.authenticate(&caller).await?;
                seat.take(&account).await.map(|()| account)
            };
            Ok::<_, psi_transport::Error>((admitted.await, greeting, caller))
        };
        let handshake = tokio::select! {
            done = timeout(self.seats.limits().handshake, handshake) => done.ok(),
            () = ticket.cut() => None,
        };
        let stalled = || Err(psi_transport::Error::Tls(std::io::ErrorKind::TimedOut.into()));
        let (admitted, greeting, caller) =
            handshake.unwrap_or_else(stalled).inspect_err(|error| {
                self.metrics.handshake_failed();
                if let Some(suppressed) = self.handshakes.admit() {
                    tracing::info!(error = error.to_string(), suppressed, "a handshake failed");
                }
            })?;

        let outcome = match admitted.clone() {
            Ok(account) => {
                let guest = Guest { door: Arc::clone(self), account, seat: Arc::clone(&seat) };
                let link = greeting.supervised(REQUEST_LIMIT, ticket);
                let session = Arc::clone(&self.endpoint).session(link, guest);
                tokio::select! {
                    biased;
                    reason = seat.dismissal() => Err(reason.into()),
                    outcome = SEAT.scope(Arc::clone(&seat), session) => outcome,
                    never = self.watch(&seat, &caller) => never,
                }
            }
            Err(refusal) => {
                let link: ServerLink = greeting.supervised(0, ticket);
                _ = link.sender.send(&Reply::Refused(refusal.clone()), Vec::new()).await;
                link.close().await;
                Err(refusal.into())
            }
        };
        seat.leave();
        self.record(&caller, admitted.ok(), &outcome, start.elapsed());
        outcome
    }

    async fn watch<T>(&self, seat: &Seat, caller: &Caller) -> T {
        loop {
            sleep(TOKEN_REFRESH).await;
            if self.access.is_revoked(caller).await {
                seat.dismiss(Refusal::Token);
            } else if seat.has_overstayed() {
                seat.dismiss(Refusal::Idle);
            }
        }
    }

    /// Text goes into fields as strings, which every format quotes and escapes.
    fn record(
        &self,
        caller: &Caller,
        account: Option<Account>,
        outcome: &Result<(), Error>,
        time: Duration,
    ) {
        self.metrics.session_ended(outcome, time);
        let (peer, account) = (caller.peer.map(|peer| peer.to_string()), account.map(|a| a.0));
        let milliseconds = time.as_millis() as u64;
        match outcome {
            Ok(()) => {
                if let Some(suppressed) = self.successes.admit() {
                    tracing::info!(peer, account, milliseconds, suppressed, "a session ended");
                }
            }
            Err(error) => {
                if let Some(suppressed) = self.failures.admit() {
                    let error = error.to_string();
                    tracing::warn!(
                        peer,
                        account,
                        milliseconds,
                        error,
                        suppressed,
                        "a session failed"
                    );
                }
            }
        }
    }
}

impl fmt::Debug for Door {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Door(..)")
    }
}
