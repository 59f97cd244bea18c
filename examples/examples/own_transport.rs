//! The job as three kinds of request, for a service that brings HTTP, gRPC or a queue of its own.

use psi_service::{
    Database, Error,
    steps::{Download, Step},
};

#[tokio::main]
async fn main() -> Result<(), Error> {
    let server = Database::builder().build(["ada", "bob"]).await?.responder();

    // GET /manifest, and GET /pieces/{name}, which any cache may keep for ever.
    let mut download = Download::new(server.manifest())?;
    let set = loop {
        match download.step()? {
            Step::Fetch(name) => download.receive(&server.piece(&name)?)?,
            Step::Ready(set) => break set,
        }
    };

    // POST /query. These steps compute: in a real service, run them in `spawn_blocking`.
    let (pending, request) = set.query(["eve", "bob"], None)?;
    let mut budget = 1_000;
    let answer = server.answer(&request, budget)?;
    budget -= answer.items;

    let matches: Vec<_> = pending.finish(&answer.bytes)?.indices().collect();
    assert_eq!(matches, [1]);
    println!("item 1 matches; {budget} items are left");
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
