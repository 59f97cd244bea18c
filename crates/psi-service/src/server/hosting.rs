//! The settings that every kind of server takes.

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

use psi_transport::{Identity, Token};
use zeroize::Zeroizing;

use super::{Access, State, Tokens, budget::Budgets, certificate::CertificateFiles};
use crate::Error;

/// Who may use a server, how much, and where it keeps count.
///
/// By default only holders of the server's address are admitted, and counts are kept in memory.
#[derive(Clone, Default)]
#[must_use]
pub struct Hosting {
    pub(super) identity: Option<Identity>,
    pub(super) certificate_files: Option<CertificateFiles>,
    pub(super) access: Option<Arc<dyn Access>>,
    pub(super) public: bool,
    pub(super) budgets: Budgets,
    pub(super) tokens: Option<Tokens>,
    pub(super) state: Option<State>,
    pub(super) limits: Limits,
    pub(super) proxy_protocol: bool,
    pub(super) metrics: Option<String>,
}

/// Caps on what clients may occupy. Start from the default and change fields.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Sessions at once: 10,000, or as many as the process's limit on open files allows.
    pub connections: usize,
    /// Sessions at once for one token, IPv4 address or IPv6 /48: 2,048.
    pub connections_per_client: usize,
    /// Bytes that sessions hold in memory, not counting the largest session: 2 GiB.
    pub memory: u64,
    /// Bytes of precomputed pools: 4 GiB.
    pub pool_bytes: u64,
    /// The time from connecting to being admitted: 10 s.
    pub handshake: Duration,
    /// How long a session may send only keep-alives: an hour. It gets 100 s more for each megabyte
    /// that it has moved, since it may be working on that.
    pub idle: Duration,
    /// How long running sessions get to finish after a shutdown: 30 s.
    pub drain: Duration,
    /// How long running sessions may use a key after its rotation: an hour.
    pub key_overlap: Duration,
}

/// The secret that a server's address and its other keys derive from.
#[derive(Clone)]
pub(crate) struct Secret(Zeroizing<[u8; 32]>);

impl Hosting {
    /// Admits clients without a token, each network address with a budget of its own.
    pub fn public(self, public: bool) -> Self {
        Self { public, ..self }
    }

    /// The items that one token or one anonymous address may query in a day.
    ///
    /// The defaults are 10,000,000 and 50,000. Whoever can query can enumerate the set, and this
    /// is the only defence. The budgets for other [resources](crate::Resource) follow from it.
    pub fn budget(mut self, items_a_day: u64) -> Self {
        self.budgets.each = Some(items_a_day);
        self
    }

    /// The items that all anonymous clients together may query in a day. The default is the budget
    /// of a thousand addresses.
    pub fn anonymous_budget(mut self, items_a_day: u64) -> Self {
        self.budgets.all_anonymous = Some(items_a_day);
        self
    }

    /// Admits these named tokens, rather than those in the database's directory.
    pub fn tokens(self, tokens: Tokens) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Replaces the tokens and the budgets with the service's own authentication and accounting.
    pub fn access(self, access: impl Access) -> Self {
        Self { access: Some(Arc::new(access)), ..self }
    }

    /// Uses the operator's certificate rather than the server's own.
    pub fn identity(self, identity: Identity) -> Self {
        Self { identity: Some(identity), certificate_files: None, ..self }
    }

    /// Likewise, from a PEM chain and a PEM key that are read again whenever they change.
    pub fn certificate_files(self, chain: PathBuf, key: PathBuf) -> Result<Self, Error> {
        let (files, identity) = CertificateFiles::read(chain, key)?;
        Ok(Self { identity: Some(identity), certificate_files: Some(files), ..self })
    }

    /// Keeps budgets and precomputed pools here.
    pub fn state(self, state: State) -> Self {
        Self { state: Some(state), ..self }
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Requires a PROXY protocol header on each connection, and believes the address in it. Only
    /// the balancer must be able to reach the port.
    pub fn proxy_protocol(self, proxy_protocol: bool) -> Self {
        Self { proxy_protocol, ..self }
    }

    /// Serves `/metrics` for Prometheus and `/health` over plain HTTP on this `HOST:PORT`.
    pub fn metrics(self, address: impl Into<String>) -> Self {
        Self { metrics: Some(address.into()), ..self }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 10_000,
            connections_per_client: 2048,
            memory: 2 << 30,
            pool_bytes: 4 << 30,
            handshake: Duration::from_secs(10),
            idle: Duration::from_secs(3600),
            drain: Duration::from_secs(30),
            key_overlap: Duration::from_secs(3600),
        }
    }
}

impl Secret {
    pub(crate) fn new(secret: &[u8; 32]) -> Self {
        Self(Zeroizing::new(*secret))
    }

    pub(super) fn token(&self) -> Token {
        Token::new(*self.derive("psi default token v1").first_chunk().expect("the hash is longer"))
    }

    pub(super) fn identity(&self) -> Result<Identity, Error> {
        Ok(Identity::from_seed(&self.derive("psi tls key v1"))?)
    }

    pub(super) fn derive(&self, purpose: &str) -> Zeroizing<[u8; 32]> {
        blake3::derive_key(purpose, &*self.0).into()
    }
}

impl fmt::Debug for Hosting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Hosting");
        fields.field("public", &self.public).field("limits", &self.limits).finish_non_exhaustive()
    }
}
