//! Clients that do not follow the protocol.

use bytes::Bytes;
use psi_store::Id;
use psi_transport::Connection;

use super::*;
use crate::{
    GroupName, Protocol, Refusal,
    wire::{ClientLink, PoolName, REPLY_LIMIT, Reply, Request, Slots, receive, receive_data},
};

const NR: Protocol = Protocol::Nr(GroupName::Ristretto255);
const GROUP: GroupName = GroupName::Ristretto255;

struct Peer(ClientLink);

async fn server(protocol: Protocol) -> Server {
    let items = (0..200).map(|number| number.to_string());
    Server::new(Database::builder().protocol(protocol).build(items).await.unwrap()).public(true)
}

impl Peer {
    async fn greet(acceptor: &Acceptor) -> Self {
        let ((near, far), acceptor) = (tokio::io::duplex(1 << 16), acceptor.clone());
        tokio::spawn(async move { acceptor.serve(far, None).await });
        let mut peer = Self(Connection::open(near, None, REPLY_LIMIT));
        peer.ask(Request::Hello { known_manifest: None }, vec![]).await.unwrap();
        peer
    }

    async fn tell(&self, request: Request, body: Vec<u8>) {
        _ = self.0.sender.send(&request, body).await;
    }

    async fn ask(&mut self, request: Request, body: Vec<u8>) -> Result<(Reply, Bytes), Error> {
        self.tell(request, body).await;
        receive(&mut self.0.receiver).await
    }

    /// Why the server rejects a request.
    async fn fault(mut self, request: Request, body: Vec<u8>) -> String {
        match self.ask(request, body).await {
            Err(Error::Refused(Refusal::Invalid(reason))) => reason,
            other => panic!("the server did not reject it: {other:?}"),
        }
    }

    /// Fills a pool of four slots and asks to keep it, with or without a cheating request.
    async fn fill(&mut self, cheat: bool) -> (PoolName, Result<(Reply, Bytes), Error>) {
        let opened = self.ask(Request::OpenPool { kept_slots: Some(4) }, vec![]).await;
        let Ok((Reply::Offer(name), offer)) = opened else { panic!("no offer") };
        let joined = NR.querier(&[]).unwrap().join_pool(&name, &offer, &mut rand::rng());
        let (pool, acceptance) = joined.unwrap();
        let (_, mut request) = pool.request_fill(0..4, &mut rand::rng()).unwrap();
        request[..256].iter_mut().for_each(|byte| *byte ^= u8::from(cheat));
        self.tell(Request::AcceptPool, acceptance).await;
        self.tell(Request::Fill { slots: 4 }, request).await;
        if let Err(error) = self.ask(Request::KeepPool, vec![]).await {
            return (name, Err(error));
        }
        (name, receive(&mut self.0.receiver).await)
    }

    async fn releases(&mut self, pool: PoolName, slots: std::ops::Range<u64>) -> bool {
        matches!(self.ask(Request::Spend { pool, slots }, vec![]).await.unwrap().0, Reply::Done)
    }
}

fn query(items: u32) -> Request {
    Request::Query { items, slots: Slots::None }
}

#[tokio::test]
async fn bad_requests_are_rejected_with_a_reason_and_the_server_goes_on() {
    let acceptor = server(Protocol::default()).await.acceptor().unwrap();
    let paid = async || {
        let peer = Peer::greet(&acceptor).await;
        peer.tell(Request::Pay { items: 1 }, vec![]).await;
        peer
    };
    let valid = GROUP.generate_exponent(&mut rand::rng()).raise_items(&[b"item"]);
    for (request, body, reason) in [
        (query(1), vec![0xff; 32], "invalid"),
        (query(1), vec![0; 32], "invalid"),
        (query(1), valid.repeat(2), "64 bytes"),
        (query(2), valid.repeat(2), "not paid"),
        (query(0), vec![], "empty"),
        (query(1), vec![0; 2 << 20], "past the limit"),
        (Request::Fetch(vec![(Id::of(b""), 0)]), vec![], "does not list"),
        (Request::Query { items: 1, slots: Slots::Fresh }, vec![], "out of turn"),
        (Request::Shuffle, vec![], "out of turn"),
        (Request::Share, vec![], "out of turn"),
    ] {
        let fault = paid().await.fault(request, body).await;
        assert!(fault.contains(reason), "{fault}");
    }
    assert_eq!(paid().await.ask(query(1), valid).await.unwrap().1.len(), 32);
}

#[tokio::test]
async fn a_slot_is_released_once_across_replays_races_and_restarts() {
    let Subject::Database(database) = server(NR).await.subject else { panic!("no database") };
    let state = tempfile::tempdir().unwrap();
    let start = || Server::new(database.clone()).public(true).state_directory(state.path());
    let (first, second) = (start().acceptor().unwrap(), start().acceptor().unwrap());
    let mut peer = Peer::greet(&first).await;
    let (pool, kept) = peer.fill(false).await;
    kept.unwrap();

    // The first server never answers a query for this slot, as if it had been killed.
    assert!(peer.releases(pool, 0..1).await);
    let (mut one, mut other) = (Peer::greet(&first).await, Peer::greet(&second).await);
    let (won, also_won) = tokio::join!(one.releases(pool, 1..2), other.releases(pool, 1..2));
    assert!(won != also_won);
    // The loser looked like a restored client, which voids the rest.
    assert!(!other.releases(pool, 0..1).await && !other.releases(pool, 2..3).await);
}

#[tokio::test]
async fn a_client_that_is_ahead_of_the_server_voids_the_pool() {
    let mut peer = Peer::greet(&server(NR).await.acceptor().unwrap()).await;
    let (pool, _) = peer.fill(false).await;
    assert!(!peer.releases(pool, 1..2).await && !peer.releases(pool, 0..1).await);
}

#[tokio::test]
async fn unreleased_slots_are_not_answered() {
    let mut peer = Peer::greet(&server(NR).await.acceptor().unwrap()).await;
    let (pool, _) = peer.fill(false).await;
    assert!(peer.releases(pool, 0..1).await);
    peer.tell(Request::Pay { items: 100 }, vec![]).await;
    let fault = peer.fault(Request::Query { items: 32, slots: Slots::Stored }, vec![]).await;
    assert!(fault.contains("not released"), "{fault}");
}

#[tokio::test]
async fn a_cheaters_pool_is_not_kept() {
    let acceptor = server(NR).await.acceptor().unwrap();
    let (pool, kept) = Peer::greet(&acceptor).await.fill(true).await;
    assert!(matches!(kept, Err(Error::Refused(Refusal::Invalid(_)))));
    assert!(!Peer::greet(&acceptor).await.releases(pool, 0..1).await);
}

#[tokio::test]
async fn a_count_shuffles_both_lists_whole_under_a_fresh_key() {
    let acceptor =
        server(Protocol::CommutativeDh(GROUP)).await.count_only(true).acceptor().unwrap();
    let exponent = GROUP.generate_exponent(&mut rand::rng());
    // The matches all go in the first request, and others fill the rest of two batches.
    let asked = 2 * exponent.batch_limit();
    let run = async || {
        let mut peer = Peer::greet(&acceptor).await;
        peer.tell(Request::Pay { items: asked as u64 }, vec![]).await;
        for numbers in [0..100, 1100..1000 + asked] {
            let items = Items::from_iter(numbers.map(|number| number.to_string()));
            peer.tell(Request::Collect, exponent.raise_items(&Vec::from_iter(items.iter()))).await;
        }
        let theirs = peer.ask(Request::Shuffle, vec![]).await.unwrap().1;
        let theirs = exponent.digests(&exponent.raise(&theirs).unwrap());
        let mut ours = Vec::new();
        while ours.len() < asked {
            ours.extend(exponent.digests(&receive_data(&mut peer.0.receiver).await.unwrap()));
        }
        let pattern =
            |list: &[u128], other: &[u128]| Vec::from_iter(list.iter().map(|x| other.contains(x)));
        (pattern(&ours, &theirs), pattern(&theirs, &ours), theirs)
    };
    let ((ours, theirs, digests), (_, theirs_again, digests_again)) = (run().await, run().await);
    assert_eq!(ours.iter().filter(|&&matched| matched).count(), 100);
    assert!(ours[asked / 2..].contains(&true) && theirs != theirs_again);
    assert!(!digests.iter().any(|digest| digests_again.contains(digest)));

    for request in [Request::Fetch(vec![]), query(1)] {
        assert!(Peer::greet(&acceptor).await.fault(request, vec![]).await.contains("out of turn"));
    }
}

#[tokio::test]
async fn a_client_cannot_share_what_is_not_in_the_set() {
    let (sink, shared) = std::sync::mpsc::channel();
    let server = server(Protocol::default())
        .await
        .share_result(move |items| sink.send(items).map_err(std::io::Error::other));
    let mut peer = Peer::greet(&server.acceptor().unwrap()).await;
    let elements = GROUP.generate_exponent(&mut rand::rng()).raise_items(&[b"a", b"b"]);
    peer.tell(Request::Pay { items: 2 }, vec![]).await;
    peer.ask(query(2), elements).await.unwrap();
    peer.ask(Request::Share, b"\0\x04=cmd\0\x017".to_vec()).await.unwrap();
    assert_eq!(Vec::from_iter(shared.recv().unwrap().iter()), [b"7"]);
    assert!(peer.fault(Request::Share, b"\0\x018".to_vec()).await.contains("more matches"));
}
