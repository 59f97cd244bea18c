//! Gives the server the matches, if both sides chose that.

use psi_transport::Traffic;

use super::{Intersection, Phase, Query, stats::Meter};
use crate::{
    Error,
    wire::{CHUNK, ClientLink, Request, receive_done},
};

/// The most items in one request.
const BATCH: usize = 1024;

/// Ends the online phase. Only a client that shares its result still has its link by now.
pub(super) async fn share(
    link: Option<ClientLink>,
    query: &Query,
    result: &Intersection,
    meter: &mut Meter,
) -> Result<(), Error> {
    let Some(mut link) = link else {
        meter.add(Phase::Online, Traffic::default());
        return Ok(());
    };
    let mut items = query.matching(result).into_iter().peekable();
    while items.peek().is_some() {
        let (mut body, mut count) = (Vec::new(), 0);
        while let Some(item) = items.next_if(|_| body.len() < CHUNK && count < BATCH) {
            body.extend((item.len() as u16).to_be_bytes());
            body.extend(item);
            count += 1;
        }
        _ = link.sender.send(&Request::Share, body).await;
        receive_done(&mut link.receiver).await?;
    }
    meter.book(Phase::Online, link.traffic());
    Ok(())
}
