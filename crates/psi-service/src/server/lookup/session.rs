//! One client's lookups.

use std::sync::Arc;

use bytes::Bytes;
use psi_pir::MAX_REQUEST_LEN;
use psi_store::TableName;
use psi_transport::Receiver;

use super::{Inner, follow::Loaded};
use crate::{
    Error, Refusal, Resource,
    compute::compute,
    server::{
        door::Guest,
        outbox::{Outbox, converse, next_request},
    },
    wire::{LookupStep, OUT_OF_TURN, Reply, Request, ServerLink, encode},
};

/// Scanning this many bytes takes about as long as evaluating one item. A batch of one digest
/// costs a whole pass, so counting digests alone would not bound the work.
const SCANNED_AN_ITEM: u64 = 64 << 10;

struct Session {
    server: Arc<Inner>,
    guest: Guest,
    outbox: Outbox,
    /// The tables that the client was last told of. They stay mapped for it.
    listed: Vec<Arc<Loaded>>,
}

pub(super) async fn run(server: Arc<Inner>, link: ServerLink, guest: Guest) -> Result<(), Error> {
    converse(link, |requests, outbox| {
        Box::pin(async move {
            let mut session = Session { server, guest, outbox, listed: Vec::new() };
            while let Some((request, body)) = next_request(requests).await? {
                let Request::Lookup(step) = request else {
                    return Err(Refusal::LookupServer.into());
                };
                match step {
                    LookupStep::List => session.list().await?,
                    LookupStep::Retrieve { table, len } => {
                        let table = session.table(table)?;
                        let _held = session.guest.hold(len.min(MAX_REQUEST_LEN) as u64);
                        session.retrieve(table, read_keys(requests, len).await?).await?;
                    }
                    LookupStep::Reveal(table) => {
                        session.reveal(session.table(table)?, body).await?
                    }
                    LookupStep::Keys => return Err(OUT_OF_TURN),
                }
            }
            Ok(())
        })
    })
    .await
}

impl Session {
    async fn list(&mut self) -> Result<(), Error> {
        self.listed = self.server.tables();
        let seals = self.listed.iter().map(|table| table.seal).collect();
        self.outbox.reply(Reply::Tables(seals), Vec::new()).await
    }

    fn table(&self, name: TableName) -> Result<Arc<Loaded>, Error> {
        let table = self.listed.iter().find(|table| table.seal.name == name);
        table.cloned().ok_or(Error::Unexpected("a table that was not listed"))
    }

    async fn retrieve(&self, table: Arc<Loaded>, keys: Vec<u8>) -> Result<(), Error> {
        let batch = psi_pir::Request::parse(&table.seal.layout, &keys).map_err(invalid)?.batch();
        let layout = table.seal.layout;
        let scanned = layout.base_pieces() as u64 * layout.base_piece_len() as u64;
        self.guest.charge_pass(scanned / SCANNED_AN_ITEM).await?;
        self.guest.charge(Resource::Items, batch as u64).await?;
        let name = table.seal.name;
        let answer = self.server.passes.answer(self.guest.party(), table, keys, batch);
        self.reply(name, self.guest.wait_for(answer).await?).await
    }

    async fn reveal(&self, table: Arc<Loaded>, body: Bytes) -> Result<(), Error> {
        let (digests @ [_, ..], []) = body.as_chunks() else {
            return Err(psi_transport::Error::Malformed.into());
        };
        table.seal.layout.padded(digests.len()).map_err(invalid)?;
        self.guest.charge(Resource::Items, digests.len() as u64).await?;
        let digests: Vec<_> = digests.iter().copied().map(u128::from_be_bytes).collect();
        let name = table.seal.name;
        let found = compute(move || table.with(|table| table.lookup(&digests))).await?;
        self.reply(name, encode(&found)).await
    }

    async fn reply(&self, table: TableName, bytes: Vec<u8>) -> Result<(), Error> {
        let _held = self.guest.hold(bytes.len() as u64);
        self.outbox.reply(Reply::Rows { table, len: bytes.len() }, Vec::new()).await?;
        self.outbox.stream(vec![bytes.into()]).await
    }
}

/// A request can be longer than a frame. Memory is taken only as its bytes arrive.
async fn read_keys(requests: &mut Receiver<Request>, len: usize) -> Result<Vec<u8>, Error> {
    if len > MAX_REQUEST_LEN {
        return Err(
            psi_transport::Error::FrameTooLarge { given: len, limit: MAX_REQUEST_LEN }.into()
        );
    }
    let mut keys = Vec::new();
    while keys.len() < len {
        match requests.receive().await? {
            (Request::Lookup(LookupStep::Keys), part)
                if (1..=len - keys.len()).contains(&part.len()) =>
            {
                keys.extend_from_slice(&part);
            }
            _ => return Err(OUT_OF_TURN),
        }
    }
    Ok(keys)
}

fn invalid(error: psi_pir::Error) -> Refusal {
    Refusal::Invalid(error.to_string())
}
