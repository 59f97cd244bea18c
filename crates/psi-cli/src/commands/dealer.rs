//! `psi-cli dealer`.

use anyhow::Result;
use psi_service::Server;

use super::listen;
use crate::{args::DealerArgs, console::Console};

pub(super) async fn run(DealerArgs { listen: args }: DealerArgs, console: Console) -> Result<()> {
    let hosting = listen::prepare(&args, console)?;
    console.say("dealing tuples for ole; give the address to both sides as --dealer");
    listen::serve(Server::dealer().hosting(hosting), &args, console).await
}
