use std::sync::{Arc, Mutex};

use psi_service::{
    Access, Account, Address, Caller, Client, Error, Protocol, Refusal, Resource, Server, Token,
};

use crate::support::{Running, check, database, items};

#[tokio::test]
async fn a_wrong_token_or_pin_is_refused_and_the_server_goes_on() {
    let server = Running::of(&database(Protocol::default(), 0..3).await).await;
    let other = Running::of(&database(Protocol::default(), 0..3).await).await.address.clone();
    let attempt = async |address| Client::new(address).intersect(["item 0"]).await.unwrap_err();
    for token in [other.token, None] {
        let refused = attempt(Address { token, ..server.address.clone() }).await;
        assert!(matches!(refused, Error::Refused(Refusal::Token)));
    }
    let refused = attempt(Address { pin: other.pin, ..server.address.clone() }).await;
    assert!(refused.to_string().contains("does not match the pin"));
    check(&server.client(), 5, 0..3).await;
}

#[tokio::test]
async fn a_budget_counts_distinct_items_across_connections() {
    for public in [false, true] {
        let database = database(Protocol::default(), 0..3).await;
        let server = Running::start(Server::new(database).public(public).budget(10)).await;
        assert_eq!(server.address.token.is_none(), public);
        server.client().intersect([items(0..6), items(0..6)].concat()).await.unwrap();
        let refused = server.client().intersect(items(0..5)).await.unwrap_err();
        assert!(matches!(refused, Error::Refused(Refusal::Budget { asked: 5, left: 4, .. })));
        check(&server.client(), 4, 0..3).await;
    }
}

#[tokio::test]
async fn an_anonymous_address_gets_50_000_items_by_default() {
    let server =
        Running::start(Server::new(database(Protocol::default(), 0..3).await).public(true)).await;
    let refused = server.client().intersect(items(0..50_001)).await.unwrap_err();
    assert!(matches!(refused, Error::Refused(Refusal::Budget { limit: 50_000, .. })), "{refused}");
}

struct Ledger(Arc<Mutex<Vec<(String, u64)>>>);

#[async_trait::async_trait]
impl Access for Ledger {
    async fn authenticate(&self, caller: &Caller) -> Result<Account, Refusal> {
        let known = caller.token == Some(Token::new([1; 16]));
        known.then(|| Account("ada".into())).ok_or(Refusal::Policy("members\x1b[2J only".into()))
    }

    async fn charge(
        &self,
        account: &Account,
        resource: Resource,
        amount: u64,
    ) -> Result<(), Refusal> {
        if resource == Resource::Items {
            self.0.lock().unwrap().push((account.0.clone(), amount));
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_service_plugs_in_its_own_accounts() {
    let (charges, database) = (Arc::default(), database(Protocol::default(), 0..3).await);
    let server = Running::start(Server::new(database).access(Ledger(Arc::clone(&charges)))).await;
    let refused = server.client().connect().await.unwrap_err().to_string();
    assert_eq!(refused, r"the server refused: members\u{1b}[2J only");
    let member = Address { token: Some(Token::new([1; 16])), ..server.address.clone() };
    check(&Client::new(member), 5, 0..3).await;
    assert_eq!(*charges.lock().unwrap(), [("ada".to_owned(), 5)]);
}

#[tokio::test]
async fn matches_are_shared_only_if_both_sides_choose_to() {
    for protocol in [Protocol::default(), Protocol::CommutativeDh(Default::default())] {
        let (shared, database) = (Arc::new(Mutex::new(Vec::new())), database(protocol, 1..3).await);
        let sink = Arc::clone(&shared);
        let willing = Running::start(Server::new(database.clone()).share_result(move |items| {
            sink.lock().unwrap().extend(items.iter().map(<[u8]>::to_vec));
            Ok(())
        }))
        .await;
        check(&willing.client(), 5, 1..3).await;
        assert!(shared.lock().unwrap().is_empty());
        check(&willing.client().share_result(true), 5, 1..3).await;
        assert_eq!(*shared.lock().unwrap(), [b"item 1", b"item 2"]);

        let unwilling = Running::of(&database).await;
        assert!(matches!(
            unwilling.client().share_result(true).connect().await,
            Err(Error::Unsupported(_))
        ));
    }
}
