//! A client inside a tokio service. It takes the server's address from `PSI_ADDRESS`.

use psi_service::Client;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let contacts = ["(415) 555-0123", "(415) 555-0199"];
    let client = Client::new(std::env::var("PSI_ADDRESS")?.parse()?).region("US".parse()?);
    for index in client.intersect(contacts).await?.indices() {
        println!("{} has an account", contacts[index]);
    }
    Ok(())
}
