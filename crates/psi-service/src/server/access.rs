//! Who may query, and how much.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv6Addr},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use psi_transport::Token;
use tokio::{sync::Mutex, time::Instant};

use super::{
    State, Tokens,
    budget::{Budgets, Payer},
    log::Throttle,
    tokens::TokenHash,
};
use crate::{Error, Refusal, Resource};

/// How old a server's view of its tokens may be.
pub(super) const TOKEN_REFRESH: Duration = Duration::from_millis(500);

const ANONYMOUS: &str = "anonymous";

/// A service's own authentication and accounting. Implement it with `#[async_trait]`.
#[async_trait]
pub trait Access: Send + Sync + 'static {
    /// Decides whose account a connection runs on. The server sends nothing before this succeeds.
    async fn authenticate(&self, caller: &Caller) -> Result<Account, Refusal>;

    /// Takes an amount off an account, all or nothing. The server answers only what was charged.
    async fn charge(
        &self,
        account: &Account,
        resource: Resource,
        amount: u64,
    ) -> Result<(), Refusal>;

    /// Whether to end a running session. The server asks twice a second.
    async fn is_revoked(&self, _caller: &Caller) -> bool {
        false
    }
}

/// What is known of a client when it connects.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Caller {
    /// The token in its address.
    pub token: Option<Token>,
    /// Its network address.
    pub peer: Option<IpAddr>,
}

/// The name that a client's use is counted under. It may appear in logs.
///
/// Connections, processor time and room for pools are shared out fairly among accounts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Account(pub String);

impl Account {
    /// The account of a client that is known only by its address. One subscriber has a whole IPv6
    /// /64. Such accounts get smaller shares, and give way first when the server is full.
    pub fn anonymous(peer: Option<IpAddr>) -> Self {
        let peer = peer.map(|peer| network(peer, 64).to_string());
        Self(format!("{ANONYMOUS}:{}", peer.unwrap_or_default()))
    }

    pub(super) fn is_anonymous(&self) -> bool {
        self.address().is_some()
    }

    /// What shares go by. Whoever has one IPv6 /64 may well have the whole /48.
    pub(super) fn party(&self) -> String {
        let wide = self.address().flatten().map(|peer| network(peer, 48));
        wide.map_or_else(|| self.0.clone(), |peer| Self::anonymous(Some(peer)).0)
    }

    fn address(&self) -> Option<Option<IpAddr>> {
        Some(self.0.strip_prefix(ANONYMOUS)?.strip_prefix(':')?.parse().ok())
    }
}

/// The first address of an IPv6 network; an IPv4 address stands for itself.
pub(super) fn network(peer: IpAddr, prefix: u32) -> IpAddr {
    match peer.to_canonical() {
        IpAddr::V6(peer) => Ipv6Addr::from_bits(peer.to_bits() & !(u128::MAX >> prefix)).into(),
        peer => peer,
    }
}

/// The default token, named tokens, and anonymous clients if the server is public.
pub(super) struct Builtin {
    pub(super) default_token: TokenHash,
    pub(super) tokens: Tokens,
    pub(super) public: bool,
    pub(super) budgets: Budgets,
    pub(super) state: State,
    /// The kind of server. Kinds that share a state have separate budgets.
    pub(super) role: &'static str,
    pub(super) view: Mutex<Option<(Instant, Option<Arc<Valid>>)>>,
    pub(super) faults: Throttle,
}

/// The tokens that are not revoked. Looking up a hash says nothing of a token.
#[derive(Default)]
pub(super) struct Valid {
    accounts: HashMap<TokenHash, Account>,
    budgets: HashMap<Account, (TokenHash, Option<u64>)>,
}

impl Builtin {
    /// The valid tokens, as they were at most so long ago.
    pub(super) async fn valid(&self, max_age: Duration) -> Result<Arc<Valid>, Refusal> {
        let asked = Instant::now();
        let mut view = self.view.lock().await;
        if view.as_ref().is_none_or(|(read, _)| *read + max_age <= asked) {
            let started = Instant::now();
            *view = Some(match self.read_tokens().await {
                Ok(valid) => (started, Some(valid.into())),
                // Those who queued behind a slow failure share it.
                Err(error) => (Instant::now(), self.report(&error).ok()),
            });
        }
        view.as_ref().and_then(|(_, valid)| valid.clone()).ok_or(Refusal::StateDown)
    }

    /// The state remembers revocations, so they outlast a restore and reach all replicas.
    async fn read_tokens(&self) -> Result<Valid, Error> {
        let tokens = self.tokens.list().await?;
        let hash = |stored: Option<TokenHash>| stored.unwrap_or(self.default_token);
        let listed = tokens.iter().filter(|token| token.revoked).map(|token| hash(token.hash));
        let revoked = self.state.0.revoked(listed.collect()).await?;
        let mut valid = Valid::default();
        for token in tokens.iter().filter(|token| !revoked.contains(&hash(token.hash))) {
            let account = Account(token.name.clone());
            valid.accounts.insert(hash(token.hash), account.clone());
            valid.budgets.insert(account, (hash(token.hash), token.budget));
        }
        Ok(valid)
    }

    fn report<T>(&self, error: &Error) -> Result<T, Refusal> {
        if let Some(suppressed) = self.faults.admit() {
            let error = error.to_string();
            tracing::error!(error, suppressed, "refusing clients until the state is back");
        }
        Err(Refusal::StateDown)
    }
}

#[async_trait]
impl Access for Builtin {
    async fn authenticate(&self, caller: &Caller) -> Result<Account, Refusal> {
        let Some(token) = &caller.token else {
            return self.public.then(|| Account::anonymous(caller.peer)).ok_or(Refusal::Token);
        };
        // An unknown token may have been made a moment ago.
        for max_age in [TOKEN_REFRESH, Duration::ZERO] {
            if let Some(account) = self.valid(max_age).await?.accounts.get(&token.digest()) {
                return Ok(account.clone());
            }
        }
        Err(Refusal::Token)
    }

    async fn charge(
        &self,
        account: &Account,
        resource: Resource,
        amount: u64,
    ) -> Result<(), Refusal> {
        let payer = match account.address() {
            Some(peer) => Payer::Anonymous(peer),
            None => {
                let valid = self.valid(TOKEN_REFRESH).await?;
                let &(hash, budget) = valid.budgets.get(account).ok_or(Refusal::Token)?;
                Payer::Token { hash, budget }
            }
        };
        let bill = self.budgets.bill(self.role, payer, resource, amount);
        let verdict = self.state.0.charge(bill.charge.clone()).await;
        bill.settle(verdict.or_else(|error| self.report(&error))?)
    }

    async fn is_revoked(&self, caller: &Caller) -> bool {
        let Some(token) = &caller.token else { return false };
        let valid = self.valid(TOKEN_REFRESH).await;
        valid.is_ok_and(|valid| !valid.accounts.contains_key(&token.digest()))
    }
}
