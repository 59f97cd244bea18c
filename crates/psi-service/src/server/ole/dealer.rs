//! The dealer, and how a server asks it.
//!
//! A server opens a deal and gets its half and a ticket, which it passes to its client. The ticket
//! is good for one claim. A server that used it itself would only make its client's claim fail,
//! before that has sent anything that depends on its items.

use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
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
    server::{
        door::{Endpoint, Guest},
        lock,
        outbox::{converse, next_request},
    },
    wire::{
        OUT_OF_TURN, OleStep, PoolName, Reply, Request, ServerLink, decode, encode, receive_offer,
    },
};

/// How long a deal waits for its client.
const PATIENCE: Duration = Duration::from_secs(120);
const WAITING_DEALS: usize = 4096;

/// The deals that have been opened and not claimed, by ticket.
#[derive(Default)]
pub(super) struct Deals(Mutex<HashMap<PoolName, Deal>>);

struct Deal {
    party: u64,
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
    let (ticket, half) = receive_offer(&mut link.receiver).await?;
    Ok((ServerTuples::from_bytes(plan, &half)?, ticket))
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
                            let (ticket, half) = self.open(guest.party(), plan)?;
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
    /// When too many deals wait, the party that has most of them loses its oldest.
    fn open(&self, party: u64, plan: Plan) -> Result<(PoolName, ServerTuples), Error> {
        if plan.method() != Method::Dealer {
            return Err(Error::Unexpected("a plan without a dealer"));
        }
        let (ticket, (dealer, half)) = (rand::random(), Dealer::new(plan, &mut rand::rng()));
        let mut waiting = self.waiting();
        if waiting.len() >= WAITING_DEALS {
            let mut counts = HashMap::<u64, usize>::new();
            waiting.values().for_each(|deal| *counts.entry(deal.party).or_default() += 1);
            let lost =
                waiting.iter().max_by_key(|(_, deal)| (counts[&deal.party], Reverse(deal.opened)));
            let lost = *lost.expect("deals are waiting").0;
            waiting.remove(&lost);
        }
        waiting.insert(ticket, Deal { party, plan, dealer, opened: Instant::now() });
        Ok((ticket, half))
    }

    fn claim(&self, ticket: PoolName, plan: Plan) -> Result<Arc<dyn Supplier>, Error> {
        match self.waiting().remove(&ticket).filter(|deal| deal.plan == plan) {
            Some(deal) => Ok(Arc::new(deal.dealer)),
            None => Err(refusal(
                "these tuples were given out already, have expired or are another dealer's",
            )),
        }
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<PoolName, Deal>> {
        let mut waiting = lock(&self.0);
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
        let [first, second] = [(); 2].map(|()| deals.open(0, plan(10)).unwrap().0);
        assert!(Deals::default().claim(first, plan(10)).is_err());
        assert!(deals.claim(first, plan(10)).is_ok());
        assert!(deals.claim(first, plan(10)).is_err());
        assert!(deals.claim(second, plan(11)).is_err());
    }

    #[test]
    fn a_party_that_fills_the_queue_loses_only_its_own_deals() {
        let (deals, plan) =
            (Deals::default(), Plan::new(Domain::U32, 1, 1, Method::Dealer).unwrap());
        let open = |party| deals.open(party, plan).unwrap().0;
        let (earlier, flooded) = (open(1), open(2));
        let more = |_| {
            let (dealer, opened) = (Dealer::new(plan, &mut rand::rng()).0, Instant::now());
            (rand::random(), Deal { party: 2, plan, dealer, opened })
        };
        deals.waiting().extend((2..WAITING_DEALS).map(more));
        let later = open(3);
        assert_eq!(deals.waiting().len(), WAITING_DEALS);
        let claimed = [earlier, flooded, later].map(|ticket| deals.claim(ticket, plan).is_ok());
        assert_eq!(claimed, [true, false, true]);
    }
}
