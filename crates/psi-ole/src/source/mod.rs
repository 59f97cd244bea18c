//! Where tuples come from. None of it depends on any item.
//!
//! | [`Method`] | [`Supplier`], and who runs it | [`Source`], on the client |
//! | --- | --- | --- |
//! | `Dealer` | [`Dealer`], a third party | [`Dealt`] |
//! | `Ot`, `Lattice` | [`Offer::open`], the server | [`join`] |
//!
//! For each range the client sends the request of a [`Source::order`], and hands the reply of
//! [`Supplier::supply`] to [`Order::receive`].

mod dealer;
#[cfg(feature = "lattice")]
pub(crate) mod lattice;
pub(crate) mod transfer;

use std::fmt;

pub use dealer::{Dealer, Dealt};
use rand_core::CryptoRng;

use crate::{ClientTuples, Error, Method, Plan, ServerTuples};

/// The client's end of a source of tuples.
pub trait Source: fmt::Debug + Send + Sync {
    /// Asks for the tuples of a range.
    fn order(&self, range: usize, rng: &mut dyn CryptoRng) -> Result<(Order, Vec<u8>), Error>;
}

/// The end that knows the server's half of the tuples.
pub trait Supplier: fmt::Debug + Send + Sync {
    /// Answers an order. Each range is supplied once: two halves would reveal the server's.
    fn supply(
        &self,
        range: usize,
        request: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error>;
}

/// Tuples that have been asked for.
pub struct Order(Box<Receive>);

/// A server that waits for the client to [`join`].
pub struct Offer(Box<Open>);

type Receive = dyn FnOnce(&[u8]) -> Result<ClientTuples, Error> + Send;
type Open = dyn FnOnce(&[u8]) -> Result<Box<dyn Supplier>, Error> + Send;

impl Order {
    /// Reads the supplier's reply.
    pub fn receive(self, reply: &[u8]) -> Result<ClientTuples, Error> {
        self.0(reply)
    }
}

impl Offer {
    /// Draws the server's tuples and makes the first message. The plan must need no dealer.
    pub fn new(
        plan: Plan,
        rng: &mut dyn CryptoRng,
    ) -> Result<(Self, ServerTuples, Vec<u8>), Error> {
        let tuples = ServerTuples::random(plan, rng);
        let (offer, message) = match plan.method() {
            Method::Dealer => return Err(Error::NeedsDealer),
            Method::Ot => transfer::offer(tuples.ledger(), rng),
            #[cfg(feature = "lattice")]
            Method::Lattice => (lattice::offer(tuples.ledger()), Vec::new()),
        };
        Ok((offer, tuples, message))
    }

    /// Reads the client's acceptance.
    pub fn open(self, acceptance: &[u8]) -> Result<Box<dyn Supplier>, Error> {
        self.0(acceptance)
    }
}

/// Takes up an [`Offer`] for the same plan, and gives the acceptance.
pub fn join(
    plan: Plan,
    offer: &[u8],
    rng: &mut dyn CryptoRng,
) -> Result<(Box<dyn Source>, Vec<u8>), Error> {
    match plan.method() {
        Method::Dealer => Err(Error::NeedsDealer),
        Method::Ot => transfer::join(plan, offer, rng),
        #[cfg(feature = "lattice")]
        Method::Lattice => Error::expect_length(offer, 0).map(|()| lattice::join(plan, rng)),
    }
}

impl fmt::Debug for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Order(..)")
    }
}

impl fmt::Debug for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Offer(..)")
    }
}
