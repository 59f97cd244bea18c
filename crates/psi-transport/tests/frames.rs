//! Frames, greetings and time-outs, in memory and in simulated time.

use std::time::Duration;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use psi_transport::{Connection, Error, Greeting, IDLE_TIMEOUT, Token, link::Shape};
use tokio::{
    io::{AsyncWriteExt, DuplexStream, duplex},
    time::{Instant, sleep},
};

type End = Connection<u32, u32>;
const LIMIT: usize = 1 << 20;
const SERVER_GREETING: &[u8] = b"PSI\0\0\x01";

async fn pair((near, far): (DuplexStream, DuplexStream)) -> (End, End) {
    let client = End::open(near, None, LIMIT);
    (client, Greeting::read(far).await.unwrap().accept(LIMIT))
}

/// How a client's connection ends when the server sends these bytes and hangs up.
async fn fault_after(bytes: &[u8]) -> Error {
    let (near, mut far) = duplex(4096);
    let mut client = End::open(near, None, LIMIT);
    far.write_all(bytes).await.unwrap();
    far.shutdown().await.unwrap();
    loop {
        if let Err(error) = client.receiver.receive().await {
            return error;
        }
    }
}

#[tokio::test]
async fn frames_arrive_whole_and_are_counted() {
    let (client, mut server) = pair(duplex(64)).await;
    for length in [0, 1, 63, 64, 65, LIMIT] {
        let body: Vec<u8> = (0..length).map(|i| i as u8).collect();
        client.sender.send(&7, body.clone()).await.unwrap();
        assert_eq!(server.receiver.receive().await.unwrap(), (7, body.into()));
    }
    assert_eq!(client.traffic().sent, 193 + LIMIT as u64 + 6 * 7);
    assert_eq!(server.traffic().received, client.traffic().sent);
    client.close().await;
    assert!(matches!(server.receiver.receive().await, Err(Error::Closed)));
}

#[tokio::test]
async fn the_greeting_carries_the_token() {
    let (near, far) = duplex(64);
    let _client = End::open(near, Some(&Token::new([9; 16])), LIMIT);
    assert_eq!(Greeting::read(far).await.unwrap().token(), Some(&Token::new([9; 16])));
}

#[tokio::test]
async fn each_fault_has_its_own_error() {
    let after_greeting = |frame: &[u8]| [SERVER_GREETING, frame].concat();
    assert!(matches!(fault_after(b"HTTP/1.1 400").await, Error::NotPsi));
    assert!(matches!(fault_after(b"PSI\0\0\x02").await, Error::Version(2)));
    assert!(matches!(fault_after(SERVER_GREETING).await, Error::Closed));
    assert!(matches!(fault_after(&after_greeting(b"\0\x01\0")).await, Error::Truncated));
    let cut_body = after_greeting(b"\0\x01\0\0\0\x09\x07abc");
    assert!(matches!(fault_after(&cut_body).await, Error::Truncated));
    let huge = after_greeting(b"\0\x01\xff\xff\xff\xff");
    assert!(matches!(fault_after(&huge).await, Error::FrameTooLarge { limit: LIMIT, .. }));
    let trailing = after_greeting(b"\0\x02\0\0\0\0\x07\x07");
    assert!(matches!(fault_after(&trailing).await, Error::Malformed));
}

#[tokio::test(start_paused = true)]
async fn a_client_of_another_version_is_told_ours() {
    let (mut near, far) = duplex(64);
    near.write_all(b"PSI\0\0\x09\0").await.unwrap();
    assert!(matches!(Greeting::read(far).await, Err(Error::Version(9))));
    let mut reply = Vec::new();
    tokio::io::copy(&mut near, &mut reply).await.unwrap();
    assert_eq!(reply, SERVER_GREETING);
}

#[tokio::test(start_paused = true)]
async fn a_long_job_does_not_time_out() {
    let (client, mut server) = pair(duplex(64)).await;
    // The server reads nothing for an hour, so the client's writes stall all that time.
    let send = async {
        for message in 0..10 {
            client.sender.send(&message, vec![0; 1000]).await.unwrap();
        }
        sleep(Duration::from_secs(3600)).await;
        client.sender.send(&10, vec![]).await.unwrap();
    };
    let receive = async {
        sleep(Duration::from_secs(3600)).await;
        for expected in 0..=10 {
            assert_eq!(server.receiver.receive().await.unwrap().0, expected);
        }
    };
    tokio::join!(send, receive);
}

#[tokio::test(start_paused = true)]
async fn a_dead_peer_is_noticed_within_a_minute() {
    let (near, mut far) = duplex(4096);
    far.write_all(SERVER_GREETING).await.unwrap();
    let (mut client, start) = (End::open(near, None, LIMIT), Instant::now());
    assert!(matches!(client.receiver.receive().await, Err(Error::Silent)));
    assert!((IDLE_TIMEOUT..Duration::from_secs(60)).contains(&start.elapsed()));
}

#[tokio::test(start_paused = true)]
async fn a_dead_peer_is_noticed_while_both_queues_are_full() {
    let (near, mut far) = duplex(4096);
    far.write_all(&[SERVER_GREETING, &b"\0\x01\0\0\0\0\x07".repeat(9)].concat()).await.unwrap();
    let (client, start) = (End::open(near, None, LIMIT), Instant::now());
    while client.sender.send(&0, vec![0; 4096]).await.is_ok() {}
    assert!(start.elapsed() < Duration::from_secs(60));
}

#[tokio::test(start_paused = true)]
async fn a_shaped_link_takes_the_modelled_time() {
    let round_trip = Duration::from_millis(100);
    let shape = Shape { upload_mbit: 8.0, download_mbit: 80.0, round_trip };
    let (mut client, mut server) = pair(shape.link()).await;
    let start = Instant::now();
    client.sender.send(&0, vec![0; 1_000_000]).await.unwrap();
    let (_, body) = server.receiver.receive().await.unwrap();
    server.sender.send(&0, body).await.unwrap();
    client.receiver.receive().await.unwrap();
    assert!((1200..1210).contains(&start.elapsed().as_millis()), "{:?}", start.elapsed());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn garbage_ends_in_an_error(garbage in vec(prop_oneof![0..3u8, any::<u8>()], 0..64)) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let error = runtime.block_on(fault_after(&[SERVER_GREETING, &garbage].concat()));
        let expected = matches!(
            error,
            Error::Closed | Error::Truncated | Error::Malformed | Error::FrameTooLarge { .. }
        );
        prop_assert!(expected, "{error}");
    }
}
