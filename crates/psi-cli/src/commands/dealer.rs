//! `psi-cli dealer`.

use anyhow::Result;
use psi_service::Server;

use super::listen;
use crate::{args::DealerArgs, console::Console};

pub(super) async fn run(DealerArgs { listen: args }: DealerArgs, console: Console) -> Result<()> {
    let identity = listen::prepare(&args)?;
    console.say("dealing tuples for ole; give the address to both sides as --dealer");
    console.start_log();
    let mut dealer = Server::dealer().public(args.public);
    dealer = args.budget.into_iter().fold(dealer, Server::budget);
    dealer = identity.into_iter().fold(dealer, Server::identity);
    listen::serve(dealer.listen(&args.listen).await?, &args, console).await
}
