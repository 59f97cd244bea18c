//! Who may query, and how much.

use std::net::{IpAddr, Ipv6Addr};

use async_trait::async_trait;
use psi_transport::Token;

use super::budget::Budgets;
use crate::{Refusal, Resource};

const TOKEN_BUDGET: u64 = 10_000_000;
const ANONYMOUS_BUDGET: u64 = 50_000;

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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Account(pub String);

/// One token, and anonymous clients if the server is public.
pub(super) struct Builtin {
    token: Token,
    public: bool,
    budget: Option<u64>,
    budgets: Budgets,
}

const DEFAULT_ACCOUNT: &str = "default";

impl Builtin {
    pub(super) fn new(token: Token, public: bool, budget: Option<u64>) -> Self {
        Self { token, public, budget, budgets: Budgets::default() }
    }
}

#[async_trait]
impl Access for Builtin {
    async fn authenticate(&self, caller: &Caller) -> Result<Account, Refusal> {
        match (&caller.token, caller.peer.map(|peer| peer.to_canonical())) {
            (Some(token), _) if *token == self.token => Ok(DEFAULT_ACCOUNT.to_owned()),
            (None, Some(IpAddr::V4(peer))) if self.public => Ok(peer.to_string()),
            // One subscriber has a whole /64.
            (None, Some(IpAddr::V6(peer))) if self.public => {
                Ok(format!("{}/64", Ipv6Addr::from_bits(peer.to_bits() >> 64 << 64)))
            }
            (None, None) if self.public => Ok("anonymous".to_owned()),
            _ => Err(Refusal::Token),
        }
        .map(Account)
    }

    async fn charge(
        &self,
        account: &Account,
        resource: Resource,
        amount: u64,
    ) -> Result<(), Refusal> {
        let default = if account.0 == DEFAULT_ACCOUNT { TOKEN_BUDGET } else { ANONYMOUS_BUDGET };
        self.budgets.charge(account, resource, amount, self.budget.unwrap_or(default))
    }
}
