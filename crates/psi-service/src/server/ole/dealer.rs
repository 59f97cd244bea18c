//! The dealer, and how a server asks it.
//!
//! A server opens a deal and gets its half and a ticket, which it passes to its client. The ticket
//! is good for one claim. A server that used it itself would only make its client's claim fail,
//! before that has sent anything that depends on its items.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use psi_ole::{
    Method, Plan, ServerTuples,
    source::{Dealer, Supplier},
};
use psi_transport::Address;

use super::supply;
use crate::{
    Error, Refusal, Resource,
    client::Remote,
    ole::{decode, encode},
    server::{
        door::{Endpoint, Guest},
        outbox::{converse, next_request},
    },
    wire::{OUT_OF_TURN, OleStep, PoolName, Reply, Request, ServerLink, receive},
};

/// How long a deal waits for its client.
const PATIENCE: Duration = Duration::from_secs(120);
const WAITING_DEALS: usize = 4096;

/// The deals that have been opened and not claimed, by ticket.
#[derive(Default)]
pub(super) struct Deals(Mutex<HashMap<PoolName, Deal>>);

struct Deal {
    plan: Plan,
    dealer: Dealer,
    opened: Instant,
}

/// Opens a deal, and gives the server's half and the client's ticket.
pub(super) async fn request(
    dealer: &Address,
    plan: Plan,
) -> Result<(ServerTuples, PoolName), Error> {
    let mut link = Remote::at(dealer.clone()).connect().await?;
    _ = link.sender.send(&Request::Ole(OleStep::OpenDeal), encode(&plan)).await;
    match receive(&mut link.receiver).await? {
        (Reply::Offer(ticket), half) => Ok((ServerTuples::from_bytes(plan, &half)?, ticket)),
        _ => Err(OUT_OF_TURN),
    }
}

#[async_trait]
impl Endpoint for Deals {
    fn role(&self) -> &'static str {
        "dealer"
    }

    async fn session(self: Arc<Self>, link: ServerLink, guest: Guest) -> Result<(), Error> {
        converse(link, |requests, outbox| {
            Box::pin(async move {
                let mut claimed = None;
                while let Some((request, body)) = next_request(requests).await? {
                    match (request, &claimed) {
                        (Request::Ole(OleStep::OpenDeal), None) => {
                            let plan: Plan = decode(&body)?;
                            guest.charge(Resource::Precomputed, plan.bins() as u64).await?;
                            guest.charge(Resource::BasePhases, 1).await?;
                            let (ticket, half) = self.open(plan)?;
                            outbox.reply(Reply::Offer(ticket), half.into_bytes().to_vec()).await?;
                        }
                        (Request::Ole(OleStep::ClaimDeal(ticket)), None) => {
                            claimed = Some(self.claim(ticket, decode(&body)?)?);
                        }
                        (Request::Ole(OleStep::Supply { range }), Some(dealer)) => {
                            supply(dealer, range, body, &outbox).await?;
                        }
                        (Request::Hello { .. }, _) => {
                            return Err(refusal(
                                "it is a dealer; name it as the dealer, not the server",
                            ));
                        }
                        _ => return Err(OUT_OF_TURN),
                    }
                }
                Ok(())
            })
        })
        .await
    }
}

impl Deals {
    fn open(&self, plan: Plan) -> Result<(PoolName, ServerTuples), Error> {
        if plan.method() != Method::Dealer {
            return Err(Error::Unexpected("a plan without a dealer"));
        }
        let (ticket, (dealer, half)) = (rand::random(), Dealer::new(plan, &mut rand::rng()));
        let mut waiting = self.waiting();
        if waiting.len() >= WAITING_DEALS {
            return Err(Refusal::Unavailable.into());
        }
        waiting.insert(ticket, Deal { plan, dealer, opened: Instant::now() });
        Ok((ticket, half))
    }

    fn claim(&self, ticket: PoolName, plan: Plan) -> Result<Arc<dyn Supplier>, Error> {
        match self.waiting().remove(&ticket).filter(|deal| deal.plan == plan) {
            Some(deal) => Ok(Arc::new(deal.dealer)),
            None => Err(refusal("these tuples were given out already, or are another dealer's")),
        }
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<PoolName, Deal>> {
        let mut waiting = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.retain(|_, deal| deal.opened.elapsed() < PATIENCE);
        waiting
    }
}

fn refusal(reason: &str) -> Error {
    Refusal::Policy(reason.to_owned()).into()
}

#[cfg(test)]
mod tests {
    use psi_ole::Domain;

    use super::*;

    #[test]
    fn a_ticket_is_good_once_for_its_own_dealer_and_plan() {
        let plan = |items| Plan::new(Domain::U32, items, 10, Method::Dealer).unwrap();
        let deals = Deals::default();
        let [first, second] = [(); 2].map(|()| deals.open(plan(10)).unwrap().0);
        assert!(Deals::default().claim(first, plan(10)).is_err());
        assert!(deals.claim(first, plan(10)).is_ok());
        assert!(deals.claim(first, plan(10)).is_err());
        assert!(deals.claim(second, plan(11)).is_err());
    }
}
