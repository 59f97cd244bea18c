//! The phone's client as a small program, for running on another processor.
//!
//! It prints the lines of standard input that the server at `PSI_ADDRESS` holds. With the argument
//! `backends`, it names the instruction sets in use instead.

use std::{env, error::Error, io};

use psi_service::Client;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    if env::args().any(|argument| argument == "backends") {
        psi_service::backends().for_each(|(name, backend)| println!("{name}: {backend}"));
        return Ok(());
    }
    let client = Client::new(env::var("PSI_ADDRESS")?.parse()?);
    let lines: Vec<String> = io::stdin().lines().collect::<Result<_, _>>()?;
    for index in client.intersect(&lines).await?.indices() {
        println!("{}", lines[index]);
    }
    Ok(())
}
