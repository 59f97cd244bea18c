//! Tuples from a third party, which works in constant memory and does no I/O.
//!
//! **Source.** Section IV-A of the paper.
//!
//! **Adversary.** The dealer follows the protocol and colludes with neither party: with one party's
//! messages it would learn that party's items.
//!
//! **Leakage.** The dealer learns the plan and no item.
//!
//! **Departures.** Only those of every source: the tuples carry a tag, and their form is
//! `mask · factor + offset`, so that the server need not invert.

use psi_block::Block;
use rand_core::CryptoRng;

use super::{Order, Source, Supplier};
use crate::{
    ClientTuples, Error, Plan, ServerTuples,
    field::with_field,
    tuples::{Ledger, masks},
};

/// Makes the client's half of one run's tuples.
#[derive(Debug)]
pub struct Dealer(Ledger);

/// The client's end of a [`Dealer`].
#[derive(Debug)]
pub struct Dealt(Plan);

impl Dealer {
    /// Starts a run, and gives the server's half.
    pub fn new(plan: Plan, rng: &mut dyn CryptoRng) -> (Self, ServerTuples) {
        let tuples = ServerTuples::random(plan, rng);
        (Self(tuples.ledger()), tuples)
    }
}

impl Supplier for Dealer {
    fn supply(
        &self,
        range: usize,
        request: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        Error::expect_length(request, 0)?;
        let (plan, server, seed) = (&self.0.plan, self.0.spend(range)?, Block::random(rng));
        let mut reply = ClientTuples::header(plan, server.tag.as_bytes(), seed);
        with_field!(plan, |field| {
            let masks = masks(plan, field, seed);
            server.evaluate(plan, field, |_, row| row.copy_from_slice(&masks), &mut reply);
        });
        Ok(reply)
    }
}

impl Dealt {
    /// The source for a dealer with this plan.
    pub fn new(plan: Plan) -> Self {
        Self(plan)
    }
}

impl Source for Dealt {
    fn order(&self, range: usize, _: &mut dyn CryptoRng) -> Result<(Order, Vec<u8>), Error> {
        let plan = self.0;
        let receive = move |reply: &[u8]| ClientTuples::from_bytes(plan, range, reply.to_vec());
        Ok((Order(Box::new(receive)), Vec::new()))
    }
}
