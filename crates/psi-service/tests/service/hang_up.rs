//! The time that a client takes to compare depends on its items, so the server must not see it.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use psi_service::{Client, GroupName, Items, Phase, Protocol, Server};

use crate::support::{database, items};

/// Only a deadlock lasts this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn a_client_hangs_up_before_it_compares() {
    let commutative = Protocol::CommutativeDh(GroupName::Ristretto255);
    for (protocol, count_only) in
        [(Protocol::default(), false), (commutative, false), (commutative, true)]
    {
        let server = Server::new(database(protocol, 1..3).await).public(true);
        let acceptor = server.count_only(count_only).acceptor().unwrap();
        let (near, far) = tokio::io::duplex(1 << 16);
        let (near, released) = (Mutex::new(Some(near)), Arc::new(OnceLock::new()));
        let connect = move || std::future::ready(Ok(near.lock().unwrap().take().unwrap()));

        // After the last reply nothing can be computed until the server has seen the end.
        let gate = Arc::clone(&released);
        let client = Client::over("in memory", None, connect).on_progress(move |progress| {
            if progress.phase == Phase::Online && progress.done == progress.total {
                let gate = Arc::clone(&gate);
                rayon::spawn_broadcast(move |_| *gate.wait());
            }
        });
        let serve = async {
            let hung_up = tokio::time::timeout(PATIENCE, acceptor.serve(far, None)).await.is_ok();
            released.set(()).unwrap();
            hung_up
        };
        let count = async { client.connect().await?.count(Items::from_iter(items(0..5))).await };
        let (hung_up, count) = tokio::join!(serve, count);
        assert!(hung_up, "{protocol:?}, count only: {count_only}");
        assert_eq!(count.unwrap().matches, 2);
    }
}
