//! Keeps many requests in flight, so that both sides compute while bytes move.

use std::collections::VecDeque;

use bytes::Bytes;
use tokio::sync::mpsc;

use crate::{
    Error,
    compute::{compute, parallelism},
    wire::{ClientLink, Request, receive_data},
};

/// Requests that may wait for their replies: enough to cover a slow link's round trip.
const WINDOW: usize = 64;

/// Makes a request, its body, and what to do with the reply.
pub(crate) type Exchange<T> =
    Box<dyn FnOnce() -> Result<(Request, Vec<u8>, Finish<T>), Error> + Send>;
pub(crate) type Finish<T> = Box<dyn FnOnce(Bytes) -> Result<T, Error> + Send>;

/// Runs both halves of each exchange on rayon's pool and hands the results over in order.
///
/// With `heavy` exchanges, whose waiting state is megabytes, fewer are in flight.
pub(crate) async fn pipeline<T, Taken>(
    link: &mut ClientLink,
    exchanges: Vec<Exchange<T>>,
    heavy: bool,
    mut take: impl FnMut(T) -> Taken,
) -> Result<(), Error>
where
    T: Send + 'static,
    Taken: Future<Output = Result<(), Error>>,
{
    let (waiting, mut in_flight) = mpsc::channel(if heavy { 2 * parallelism() } else { WINDOW });
    let (sender, receiver) = (&link.sender, &mut link.receiver);
    let ask = async move {
        let (mut exchanges, mut making) = (exchanges.into_iter(), VecDeque::new());
        loop {
            making.extend(exchanges.by_ref().take(parallelism() - making.len()).map(compute));
            let Some(made) = making.pop_front() else { return Ok(()) };
            let (request, body, finish) = made.await?;
            // If the connection is gone, the listening half finds the reason.
            _ = waiting.send(finish).await;
            _ = sender.send(&request, body).await;
        }
    };
    let (finishing, mut finished) = mpsc::channel(parallelism());
    let listen = async move {
        while let Some(finish) = in_flight.recv().await {
            let Ok(room) = finishing.reserve().await else { break };
            let reply = receive_data(receiver).await?;
            room.send(compute(|| finish(reply)));
        }
        Ok(())
    };
    let collect = async {
        while let Some(result) = finished.recv().await {
            take(result.await?).await?;
        }
        Ok(())
    };
    tokio::try_join!(ask, listen, collect).map(drop)
}
