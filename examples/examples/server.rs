//! A server inside a tokio service. It prints its address and runs until Ctrl-C.

use psi_service::{Database, Error, Kind, Server};

#[tokio::main]
async fn main() -> Result<(), Error> {
    let accounts = ["+1 415 555 0123", "+49 151 12345678"];
    let database = Database::builder().kind(Kind::Phone).build(accounts).await?;
    let server = Server::new(database).listen("127.0.0.1:0").await?;
    println!("{}", server.address().expose());
    server.run_until(async { _ = tokio::signal::ctrl_c().await }).await
}
