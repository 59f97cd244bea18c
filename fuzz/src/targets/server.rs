//! Each kind of server, fed a client's bytes.

use std::fs;

use psi_ole::{Domain, Method, Plan};
use psi_service::{Directory, LookupTables, PublishOptions, Server, TableSource};
use psi_store::{Publication, Seal};
use psi_transport::Connection;
use tempfile::TempDir;
use tokio::io::duplex;

use super::cache::download;
use crate::{
    Decoder,
    files::scratch,
    input::{Wire, choose, encode, for_each, join, parts, replace, rng},
    sessions::{CLIENT_GREETING, SCENES, Scene, Sender, frames, recording, shown},
    sets::{ASKED, Age, PLAIN, block_on},
};

pub(super) const DECODERS: &[Decoder] = &[
    Decoder { run: recorded, seeds: recordings, mutations: 80 },
    Decoder { run: live, seeds: idle_edits, mutations: 9 },
    Decoder { run: lookup, seeds: lookups, mutations: 60 },
    Decoder { run: dealer, seeds: deals, mutations: 40 },
    Decoder { run: request, seeds: requests, mutations: 60 },
];

// The positions of some of the requests in psi-service's wire.rs. A client sends most of them only
// over a socket, so they cannot be recorded.
const ACCEPT_POOL: u8 = 5;
const SUPPLY: [u8; 2] = [12, 1];
const OPEN_DEAL: [u8; 2] = [12, 3];
const CLAIM_DEAL: [u8; 2] = [12, 4];
const NAME_MIRROR: u8 = 13;
const VOUCH: u8 = 14;
const LIST: [u8; 2] = [15, 0];
const RETRIEVE: [u8; 2] = [15, 1];
const KEYS: [u8; 2] = [15, 2];
const REVEAL: [u8; 2] = [15, 3];

/// Stands for the ticket that the dealer gave.
const TICKET: &[u8] = b"\xf5ticket";

thread_local! {
    static HOME: TempDir = scratch();
    static TABLES: &'static (LookupTables, Seal) = Box::leak(publish().into());
}

fn recorded(input: &[u8]) -> Option<()> {
    let (scene, input) = choose(&SCENES, input)?;
    serve(scene.server(), input)
}

fn recordings() -> Vec<Vec<u8>> {
    let seal = TABLES.with(|tables| tables.1);
    for_each(&SCENES, |scene| {
        let sent = scene.record(Sender::Client).sent;
        let mut sent = Vec::from_iter(
            sent.chunks(2).take_while(|frame| frame[0] != [ACCEPT_POOL]).flatten().cloned(),
        );
        if let Scene::Share = scene {
            sent.extend([vec![NAME_MIRROR], vec![], encode(&(VOUCH, vec![seal])), vec![]]);
        }
        vec![join(sent)]
    })
}

fn live(input: &[u8]) -> Option<()> {
    let (scene, input) = choose(&SCENES, input)?;
    scene.play(Sender::Client, &mut Wire::new(input))
}

fn idle_edits() -> Vec<Vec<u8>> {
    let seed =
        |scene: &Scene| scene.has_base_ots().then(|| scene.record(Sender::Client).idle_seed());
    for_each(&SCENES, |scene| Vec::from_iter(seed(scene)))
}

fn lookup(input: &[u8]) -> Option<()> {
    serve(Server::lookup(TABLES.with(|tables| tables.0.clone())), input)
}

fn lookups() -> Vec<Vec<u8>> {
    let Seal { name, layout, .. } = TABLES.with(|tables| tables.1);
    let (_, [keys, _]) = psi_pir::Query::new(&layout, &[1, u128::MAX], &mut rng()).unwrap();
    let (retrieve, reveal) = (encode(&(RETRIEVE, name, keys.len())), encode(&(REVEAL, name)));
    vec![
        join([&LIST[..], &[], &retrieve, &[], &KEYS, &keys[..9], &KEYS, &keys[9..]]),
        join([&LIST[..], &[], &reveal, &[7; 32]]),
    ]
}

/// A deal is opened for the plan in the first body, and then a client sends the frames.
fn dealer(input: &[u8]) -> Option<()> {
    let ([_, plan], dealer) = (parts(input), Server::dealer().public(true).acceptor().unwrap());
    let (near, far) = duplex(1 << 16);
    let open = async {
        let mut link = Connection::<[u8; 2], (u8, [u8; 16])>::open(near, None, 1 << 16);
        _ = link.sender.send(&OPEN_DEAL, plan.to_vec()).await;
        link.receiver.receive().await.map_or([0; 16], |((_, ticket), _)| ticket)
    };
    block_on(async {
        let ticket = tokio::join!(open, dealer.serve(far, None)).0;
        let frames = frames(CLIENT_GREETING, &replace(input, TICKET, &ticket));
        shown(dealer.serve(recording(frames), None).await)
    })
}

fn deals() -> Vec<Vec<u8>> {
    let plan = encode(&Plan::new(Domain::U32, 3, 2, Method::Dealer).unwrap());
    let (claim, supply) = ([&CLAIM_DEAL, TICKET].concat(), encode(&(SUPPLY, 1_usize)));
    vec![join([&OPEN_DEAL[..], &plan]), join([&claim[..], &plan, &supply, &[]])]
}

/// A request to a service that brings its own transport, or a piece's name.
fn request(input: &[u8]) -> Option<()> {
    let responder = PLAIN.shared(Age::Changed).responder();
    if responder.piece(&String::from_utf8_lossy(input)).is_err() {
        assert!(shown(responder.answer(input, 100))?.items <= 100);
    }
    Some(())
}

fn requests() -> Vec<Vec<u8>> {
    let responder = PLAIN.shared(Age::Changed).responder();
    let manifest = psi_store::Manifest::from_bytes(responder.manifest()).unwrap();
    let name = manifest.pieces().next().unwrap().id.to_string();
    vec![download(&responder).query(ASKED, None).unwrap().1, name.into_bytes()]
}

fn serve(server: Server, input: &[u8]) -> Option<()> {
    let acceptor = server.public(true).acceptor().unwrap();
    shown(block_on(acceptor.serve(recording(frames(CLIENT_GREETING, input)), None)))
}

fn publish() -> (LookupTables, Seal) {
    let home = HOME.with(|home| home.path().to_owned());
    let (database, public) = (PLAIN.shared(Age::Changed), home.join("public"));
    block_on(database.publish(Directory::new(&public), PublishOptions::default())).unwrap();
    let manifest = fs::read(public.join(Publication::NAME)).unwrap();
    let (seal, _) = Publication::from_bytes("", manifest.into()).unwrap().tables().next().unwrap();
    (block_on(LookupTables::open(TableSource::Directory(public), home)).unwrap(), seal)
}
