//! Who gives way on a full server.

use futures_util::FutureExt;

use super::*;

async fn seated(seats: &Arc<Seats>, name: &str) -> Result<Arc<Ticket>, Refusal> {
    let account = Account(name.to_owned());
    let ticket = seats.arrive(&account).await;
    ticket.0.take(&account).await.map(|()| ticket)
}

fn dismissed(tickets: &[Arc<Ticket>]) -> Vec<bool> {
    tickets.iter().map(|ticket| ticket.0.dismissal().now_or_never().is_some()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_busy_party_gives_way_to_others_until_the_shares_are_even() {
    let (seats, mut tickets) = (Seats::new(Limits { connections: 4, ..Limits::default() }), vec![]);
    for name in ["greedy", "greedy", "greedy", "greedy", "modest", "modest"] {
        tickets.push(seated(&seats, name).await.unwrap());
        tickets.last().unwrap().0.start_job();
    }
    assert_eq!(dismissed(&tickets), [false, false, true, true, false, false]);
    for name in ["greedy", "modest"] {
        assert_eq!(seated(&seats, name).await.err(), Some(Refusal::Busy));
    }
    tickets.clear();
    assert_eq!(seats.usage(), [0; 3]);
}

#[tokio::test(start_paused = true)]
async fn past_the_memory_limit_the_party_that_holds_most_loses_sessions() {
    let (seats, mut tickets) = (Seats::new(Limits { memory: 100, ..Limits::default() }), vec![]);
    let mut held = Vec::new();
    for (name, bytes) in [("modest", 50), ("greedy", 30), ("greedy", 40), ("greedy", 35)] {
        assert!(!dismissed(&tickets).contains(&true));
        tickets.push(seated(&seats, name).await.unwrap());
        sleep(POLL).await;
        held.push(tickets.last().unwrap().frame(bytes));
    }
    assert_eq!(dismissed(&tickets), [false, false, true, false]);
    held.clear();
    assert_eq!(seats.usage()[2], 0);
}
