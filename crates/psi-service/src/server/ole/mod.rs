//! The servers of `ole`: the one that holds a list, and the dealer.

mod dealer;
mod session;

use std::sync::Arc;

use async_trait::async_trait;
use psi_ole::{Method, Set, source::Supplier};
use psi_transport::Address;
use zeroize::Zeroizing;

use super::{
    Server, Subject,
    door::{Endpoint, Guest},
    outbox::Outbox,
    share::ResultSink,
};
use crate::{
    Error, KeyShape, Rows,
    compute::blocking,
    ole::domain,
    wire::{ServerLink, Terms},
};

/// A list for the protocol `ole`, in memory: 4 bytes for a 32-bit number, else a 16-byte hash.
#[derive(Clone, Debug)]
#[must_use]
pub struct OleSet {
    key_shape: KeyShape,
    items: Arc<Set>,
    dealer: Option<Address>,
    only: Option<Method>,
}

/// What a server without a database serves. It has a new identity each time it is made.
pub(super) struct Role {
    pub(super) identity: Zeroizing<[u8; 32]>,
    /// A dealer has none.
    set: Option<OleSet>,
}

/// What all sessions on a list share.
struct Shared {
    set: OleSet,
    methods: Vec<Method>,
    terms: Terms,
    results: Option<ResultSink>,
}

impl OleSet {
    /// Reads items of this kind, and drops repeated ones. They can have no labels.
    pub async fn build(kind: impl Into<KeyShape>, rows: impl Into<Rows>) -> Result<Self, Error> {
        let (key_shape, rows) = (kind.into(), rows.into());
        blocking(move || {
            let domain = domain(&key_shape);
            let parts = rows.into_canonical(&key_shape).map(|batch| {
                let batch = batch?;
                if batch.labels.total_bytes() > 0 {
                    return Err(Error::Unsupported("ole cannot carry labels; use dh"));
                }
                Ok(Set::new(domain, batch.items.len(), |index| batch.items.get(index))?)
            });
            let items = Arc::new(Set::deduplicate(domain, parts.collect::<Result<_, _>>()?)?);
            Ok(Self { key_shape, items, dealer: None, only: None })
        })
        .await
    }

    /// Takes tuples from this dealer, in runs whose client names it too.
    pub fn dealer(self, dealer: Address) -> Self {
        Self { dealer: Some(dealer), ..self }
    }

    /// Allows no other source of tuples beside the dealer.
    ///
    /// A client that departs from the protocol can learn the hashes of all items through
    /// lattices. Through oblivious transfer or the dealer it can test one item a bin. So a server
    /// that is public or has a dealer offers lattices only if they are chosen here.
    pub fn only(self, method: Method) -> Self {
        Self { only: Some(method), ..self }
    }

    /// The sources of tuples that a server offers beside its dealer.
    pub fn methods(&self, public: bool) -> Vec<Method> {
        let only = self.only.or((public || self.dealer.is_some()).then_some(Method::Ot));
        let allowed = |method: &Method| only.is_none_or(|only| only == *method);
        Method::TWO_PARTY.iter().copied().filter(allowed).collect()
    }

    /// The number of distinct items.
    pub fn items(&self) -> usize {
        self.items.len()
    }
}

impl Server {
    /// A server that runs `ole` on this list. Its budgets count bins: a client can test one item in
    /// each, and a run has about four for every three of its items.
    pub fn ole(set: OleSet) -> Self {
        Self::of(Subject::Ole(Role { identity: Zeroizing::new(rand::random()), set: Some(set) }))
    }

    /// A dealer of tuples for `ole`. It learns the sizes of the lists and nothing else, and must
    /// collude with neither party. Its budgets count the bins that it deals for.
    pub fn dealer() -> Self {
        Self::of(Subject::Ole(Role { identity: Zeroizing::new(rand::random()), set: None }))
    }
}

impl Role {
    pub(super) fn endpoint(
        self,
        public: bool,
        terms: Terms,
        results: Option<ResultSink>,
    ) -> Arc<dyn Endpoint> {
        match self.set {
            Some(set) => Arc::new(Shared { methods: set.methods(public), set, terms, results }),
            None => Arc::new(dealer::Deals::default()),
        }
    }
}

#[async_trait]
impl Endpoint for Shared {
    async fn session(self: Arc<Self>, link: ServerLink, guest: Guest) -> Result<(), Error> {
        session::run(self, link, guest).await
    }
}

async fn supply(
    supplier: &Arc<dyn Supplier>,
    range: usize,
    request: bytes::Bytes,
    outbox: &Outbox,
) -> Result<(), Error> {
    let supplier = Arc::clone(supplier);
    outbox.compute(move || Ok(supplier.supply(range, &request, &mut rand::rng())?)).await
}
