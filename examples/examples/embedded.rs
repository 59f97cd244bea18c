//! Both sides in one process, with labels and a set that changes while it is served.

use psi_service::{Client, Database, Error, Kind, Rows, Server};

#[tokio::main]
async fn main() -> Result<(), Error> {
    let members = Rows::labelled([("ada@example.org", ["gold"])]);
    let database =
        Database::builder().kind(Kind::Email).labels(["tier"], 16).build(members).await?;
    let server = Server::new(database.clone()).listen("127.0.0.1:0").await?;
    let client = Client::new(server.address().clone());
    tokio::spawn(server.run());

    let contacts = ["Ada@Example.org", "bob@example.org", "eve@example.org"];
    assert_eq!(client.intersect(contacts).await?.matches.len(), 1);

    // The second query fetches only this change.
    database.add(Rows::labelled([("bob@example.org", ["silver"])])).await?;
    let result = client.intersect(contacts).await?;
    assert_eq!(result.matches.len(), 2);
    for found in result.matches {
        println!("{}: {}", contacts[found.index], found.labels[0].escape_ascii());
    }
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
