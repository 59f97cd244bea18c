//! Count-only answers over commutative Diffie-Hellman.
//!
//! Both lists go out under a key that exists for this run alone, each shuffled as a whole, so the
//! client can tell neither which of its items matched nor which of the server's.

use std::sync::Arc;

use psi_oprf::commutative::Exponent;
use rand::seq::SliceRandom;

use super::{door::Guest, outbox::Outbox, seats::Hold};
use crate::{Error, compute::blocking, database::Served};

/// The most bytes of elements that a client may send: they all wait in memory.
const COLLECT_LIMIT: usize = 512 << 20;

pub(super) const NEEDS_COMMUTATIVE: Error =
    Error::Unsupported("revealing only the count needs the protocol commutative-dh");

/// The client's elements, until it has sent them all.
#[derive(Default)]
pub(super) struct Counting {
    collected: Vec<u8>,
    held: Option<Hold>,
    answered: bool,
}

impl Counting {
    /// Gives the number of items in the body.
    pub(super) fn collect(
        &mut self,
        served: &Served,
        body: &[u8],
        guest: &Guest,
    ) -> Result<u64, Error> {
        let element_len = served.keys.exponent.as_ref().ok_or(NEEDS_COMMUTATIVE)?.element_len();
        if !body.len().is_multiple_of(element_len) {
            return Err(Error::Unexpected("part of an element"));
        }
        if self.collected.len() + body.len() > COLLECT_LIMIT {
            return Err(Error::Unsupported(
                "a count takes at most 512 MiB of items; split the list",
            ));
        }
        self.collected.extend(body);
        self.held = None;
        self.held = Some(guest.hold(self.collected.len() as u64));
        Ok((body.len() / element_len) as u64)
    }

    pub(super) async fn answer(
        &mut self,
        served: &Arc<Served>,
        guest: &Guest,
        outbox: &Outbox,
    ) -> Result<(), Error> {
        // Each answer costs a pass over the whole set.
        if std::mem::replace(&mut self.answered, true) {
            return Err(crate::wire::OUT_OF_TURN);
        }
        let key = served.keys.exponent.as_ref().ok_or(NEEDS_COMMUTATIVE)?;
        let items = served.epoch.manifest().items;
        guest.charge_pass(items).await?;
        let _held = guest.hold(items * (key.element_len() + size_of::<usize>()) as u64);
        let [factor, product] = key.rerandomize(&mut rand::rng());
        let served = Arc::clone(served);
        send_shuffled(blocking(move || served.epoch.values()).await?, factor.into(), outbox)
            .await?;
        send_shuffled(std::mem::take(&mut self.collected), product.into(), outbox).await
    }
}

async fn send_shuffled(
    elements: Vec<u8>,
    exponent: Arc<dyn Exponent>,
    outbox: &Outbox,
) -> Result<(), Error> {
    let len = exponent.element_len();
    let count = elements.len() / len;
    let order = blocking(move || {
        let mut order: Vec<usize> = (0..count).collect();
        order.shuffle(&mut rand::rng());
        order
    });
    let elements = Arc::new(elements);
    for batch in order.await.chunks(exponent.batch_limit()) {
        let (batch, elements, exponent) = (batch.to_vec(), elements.clone(), exponent.clone());
        let raise = move || {
            let picked: Vec<_> =
                batch.iter().map(|index| &elements[index * len..][..len]).collect();
            Ok(exponent.raise(&picked.concat())?)
        };
        outbox.compute(raise).await?;
    }
    Ok(())
}
