//! A client, fed a server's bytes.

use std::sync::LazyLock;

use psi_service::{Error, steps::RemoteSet};

use super::cache::{download, published};
use crate::{
    Decoder,
    files::{self, FRAMES, File, scratch},
    input::{Wire, choose, for_each, join},
    sessions::{SCENES, SERVER_GREETING, Scene, Sender, client, frames, recording, shown},
    sets::{ASKED, Age, COMMUTATIVE, LABELLED, PLAIN, block_on},
};

pub(super) const DECODERS: &[Decoder] = &[
    Decoder { run: recorded, seeds: recordings, mutations: 80 },
    Decoder { run: live, seeds: idle_edits, mutations: 18 },
    Decoder { run: reply, seeds: replies, mutations: 60 },
];

/// The position of `Reply::Offer` in psi-service's wire.rs.
const OFFER: u8 = 4;

static REMOTE: LazyLock<RemoteSet> =
    LazyLock::new(|| download(&LABELLED.shared(Age::Changed).responder()));

/// Pieces, a manifest, and frames that hold them. A recording of base OTs ends with their offer.
fn recorded(input: &[u8]) -> Option<()> {
    let (scene, input) = choose(&SCENES, input)?;
    let bytes = frames(SERVER_GREETING, &files::from_input(input).pop()?.bytes);
    let (client, home) = (client(move || recording(bytes.clone())), scratch());
    match block_on(scene.act(client, home.path())) {
        Err(Error::Transport(psi_transport::Error::Closed)) if scene.has_base_ots() => Some(()),
        outcome => shown(outcome).map(drop),
    }
}

fn recordings() -> Vec<Vec<u8>> {
    for_each(&SCENES, |scene| {
        let mut sent = scene.record(Sender::Server).sent;
        let offer = sent.iter().step_by(2).position(|message| message[0] == OFFER);
        sent.truncate(offer.map_or(usize::MAX, |frame| 2 * frame + 2));
        let mut files = match *scene {
            Scene::Query(set) | Scene::Precompute(set) => published(&set.shared(Age::Changed)),
            Scene::Share => published(&PLAIN.shared(Age::Changed)),
            Scene::Count => published(&COMMUTATIVE.shared(Age::Changed)),
            Scene::Ole { .. } => Vec::new(),
        };
        files.push(File { name: FRAMES, bytes: join(sent) });
        vec![files::to_input(&files)]
    })
}

fn live(input: &[u8]) -> Option<()> {
    let (scene, input) = choose(&SCENES, input)?;
    scene.play(Sender::Server, &mut Wire::new(input))
}

fn idle_edits() -> Vec<Vec<u8>> {
    for_each(&SCENES, |scene| vec![scene.record(Sender::Server).idle_seed()])
}

/// The reply of a service that brings its own transport.
fn reply(input: &[u8]) -> Option<()> {
    shown(REMOTE.query(ASKED, None).unwrap().0.finish(input)).map(drop)
}

fn replies() -> Vec<Vec<u8>> {
    let (_, request) = REMOTE.query(ASKED, None).unwrap();
    vec![LABELLED.shared(Age::Changed).responder().answer(&request, 4).unwrap().bytes]
}
