//! Group elements and scalars, oblivious transfer, Bristol circuits and garbled ones.

use curve25519_dalek::ristretto::CompressedRistretto;
use p256::elliptic_curve::group::GroupEncoding;
use psi_block::Block;
use psi_garble::{Circuit, Evaluator, Garbler, Offset};
use psi_group::{Gls254, Group, Modp2048, Modp3072, P256, Ristretto255, Scalar};
use psi_ot::{
    Blocks, ROW, base,
    extension::{FieldBits, Offer, Receiver, Replay},
    labels::{Masks, PendingLabels},
    pads::{Lengths, ReceiverPads},
};
use rand::RngExt;

use crate::{
    Decoder,
    input::{PART, Wire, choose, for_each, join, parts, rng},
    sessions::shown,
};

pub(super) const DECODERS: &[Decoder] = &[
    Decoder { run: ristretto255, seeds: elements::<Ristretto255>, mutations: 100 },
    Decoder { run: p256, seeds: elements::<P256>, mutations: 100 },
    Decoder { run: gls254, seeds: elements::<Gls254>, mutations: 100 },
    Decoder { run: modp::<Modp2048>, seeds: elements::<Modp2048>, mutations: 50 },
    Decoder { run: modp::<Modp3072>, seeds: elements::<Modp3072>, mutations: 50 },
    Decoder {
        run: |input| base_ot(&mut Wire::new(input)),
        seeds: || Wire::seeds(base_ot),
        mutations: 30,
    },
    Decoder { run: extension, seeds: extensions, mutations: 6 },
    Decoder { run: stored_ot, seeds: stored_ots, mutations: 60 },
    Decoder { run: circuit, seeds: circuits, mutations: 500 },
];

/// SoftSpokenOT's `k`: the protocols' own, and one that does not divide 128.
const FIELDS: [u8; 2] = [4, 3];
const INSTANCES: usize = 9;

fn ristretto255(input: &[u8]) -> Option<()> {
    group::<Ristretto255>(input, |bytes| {
        bytes != [0; 32] && CompressedRistretto::from_slice(bytes).unwrap().decompress().is_some()
    })
}

fn p256(input: &[u8]) -> Option<()> {
    group::<P256>(input, |bytes| {
        let point = p256::AffinePoint::from_bytes(bytes.try_into().unwrap());
        matches!(bytes[0], 2 | 3) && point.is_some().into()
    })
}

fn gls254(input: &[u8]) -> Option<()> {
    group::<Gls254>(input, |bytes| {
        crrl::gls254::Point::decode(bytes).is_some_and(|point| point.isneutral() == 0)
    })
}

/// There is no library to ask, so a batch is held to its single elements.
fn modp<G: Group>(input: &[u8]) -> Option<()> {
    group::<G>(input, |bytes| G::decode(bytes).is_ok())
}

/// A scalar and elements. Exactly the encodings that are valid are read, and each is canonical.
fn group<G: Group>(input: &[u8], is_valid: fn(&[u8]) -> bool) -> Option<()> {
    let [scalar, elements] = parts(input);
    let mut encoded = Vec::new();
    let read = G::Scalar::decode(scalar).map(|scalar| scalar.encode(&mut encoded));
    assert!(read.is_none() || encoded == scalar);
    let valid =
        elements.chunks(G::ELEMENT_LEN).all(|one| one.len() == G::ELEMENT_LEN && is_valid(one));
    let batch = G::decode(elements).ok();
    assert_eq!(batch.as_ref().map(G::encode).as_deref(), valid.then_some(elements));
    read.and(batch).map(drop)
}

/// Batches on both sides of the lanes' widths.
fn elements<G: Group>() -> Vec<Vec<u8>> {
    let mut scalar = Vec::new();
    G::Scalar::random(&mut rng()).encode(&mut scalar);
    let messages: Vec<[u8; 1]> = (0..9).map(|number| [number]).collect();
    let messages: Vec<&[u8]> = messages.iter().map(|message| &message[..]).collect();
    let elements = G::encode(&G::hash_to_group(&messages, b"fuzz"));
    [1, 3, 9].map(|count| join([&scalar, &elements[..count * G::ELEMENT_LEN]])).into()
}

fn base_ot(wire: &mut Wire<'_>) -> Option<()> {
    let rng = &mut rng();
    let (receiver, request) = base::Receiver::<Ristretto255>::new(b"fuzz", &[false, true], rng);
    let (keys, reply) = shown(base::send::<Ristretto255>(b"fuzz", 2, &wire.carry(&request), rng))?;
    let chosen = shown(receiver.finish(&wire.carry(&reply)))?;
    assert_eq!(*chosen == [keys[0], keys[3]], wire.intact);
    Some(())
}

fn extension(input: &[u8]) -> Option<()> {
    let (&k, input) = choose(&FIELDS, input)?;
    extend(k, &mut Wire::new(input)).map(drop)
}

fn extensions() -> Vec<Vec<u8>> {
    for_each(&FIELDS, |&k| Wire::seeds(|wire| extend(k, wire).map(drop)))
}

/// Gives what the two sides store of one row: a seed, a record and pads. The checks must refuse
/// any change to a message.
fn extend(k: u8, wire: &mut Wire<'_>) -> Option<[Vec<u8>; 3]> {
    let (rng, k) = (&mut rng(), FieldBits::new(k).unwrap());
    let (offer, message) = Offer::<Ristretto255>::new(b"fuzz", k, Block::random(rng), rng);
    let joined = Receiver::new::<Ristretto255>(b"fuzz", k, &wire.carry(&message), rng);
    let (receiver, acceptance) = shown(joined)?;
    let sender = shown(offer.open(&wire.carry(&acceptance)))?;
    let (pads, request) = receiver.random(0, &[Block::random(rng)]).unwrap();
    let record = shown(sender.record(0, 1, &wire.carry(&request)))?;
    assert!(wire.intact);
    Some([sender.seed().to_vec(), record, pads.into_bytes().to_vec()])
}

/// What [`extend`] stores, and then edits to the messages that spend it in each of three ways.
fn stored_ot(input: &[u8]) -> Option<()> {
    let [seed, record, pads] = parts(input);
    let edits = input.get(seed.len() + record.len() + pads.len() + 3 * PART.len()..);
    let (wire, replay) = (&mut Wire::new(edits.unwrap_or_default()), shown(Replay::new(seed))?);
    let (choices, lengths) = ([Block::from(5)], Lengths { random: 20, related: 3 });
    let flip = |wire: &mut Wire<'_>| {
        let (pads, flips) = shown(ReceiverPads::from_bytes(pads))?.rechoose(&choices).ok()?;
        Some((shown(replay.random(0, 1, record))?.flip(&wire.carry(&flips)).ok()?, pads))
    };
    let (sender, receiver) = flip(wire)?;
    shown(receiver.receive(3, &wire.carry(&sender.send(&[[Block::ONES; 2]; 3]).unwrap())))?;

    let (sender, receiver) = flip(wire)?;
    let reply = sender.send_related(lengths, |_, zero, one| one.extend(&zero[..3])).unwrap();
    shown(receiver.receive_related(lengths, &wire.carry(&reply), |_, _| {}))?;

    let (pending, flips) = PendingLabels::new(&choices, Blocks::zeroed(ROW), &choices).unwrap();
    let reply = shown(Masks::new(Block::ONES, Block::ONES).answer(0, 1, &wire.carry(&flips)))?;
    shown(pending.finish(&wire.carry(&reply))).map(drop)
}

fn stored_ots() -> Vec<Vec<u8>> {
    let stored = join(extend(FIELDS[0], &mut Wire::new(&[])).unwrap());
    vec![join([stored, join([[0; 8]; 6])])]
}

/// A circuit's text, and an edit to its garbled form. Garbling must agree with plain computing.
fn circuit(input: &[u8]) -> Option<()> {
    let [text, edit] = parts(input);
    let circuit = shown(Circuit::from_bristol(str::from_utf8(text).ok()?, 1))?;
    let (rng, mut wire, width) = (&mut rng(), Wire::new(edit), circuit.evaluator_inputs());
    // Wide circuits are slow, and have nothing new to show.
    (circuit.garbler_inputs() + width <= 256).then_some(())?;
    let ours: Vec<bool> = rng.random_iter().take(circuit.garbler_inputs()).collect();
    let theirs: Vec<bool> = rng.random_iter().take(INSTANCES * width).collect();
    let (offset, mut garbled) = (Offset::random(rng), Vec::new());
    let zeros: Vec<_> = theirs.iter().map(|_| Block::random(rng)).collect();
    let mut garbler = Garbler::new(&circuit, &offset, &ours).unwrap();
    garbler.garble(INSTANCES, &zeros, Block::random(rng), &mut garbled).unwrap();
    let labels: Vec<_> =
        zeros.iter().zip(&theirs).map(|(&zero, &bit)| offset.label(zero, bit)).collect();
    let outputs =
        shown(Evaluator::new(&circuit).evaluate(INSTANCES, &labels, &wire.carry(&garbled)))?;
    for instance in (0..INSTANCES).filter(|_| wire.intact) {
        let expected = circuit.compute(&ours, &theirs[instance * width..][..width]).unwrap();
        let bytes = &outputs[instance * expected.len().div_ceil(8)..];
        assert!((0..expected.len()).map(|bit| bytes[bit / 8] >> (bit % 8) & 1 == 1).eq(expected));
    }
    Some(())
}

fn circuits() -> Vec<Vec<u8>> {
    let half_adder = "2 4\n2 1 1\n1 2\n\n2 1 0 1 2 XOR\n2 1 0 1 3 AND\n";
    let every_gate = "8 14\n2 2 3\n2 2 2\n\n4 2 0 2 3 4 5 6 MAND\n1 1 5 7 INV\n1 1 1 8 EQ\n\
                      2 1 6 7 9 XOR\n2 1 9 2 10 XOR\n2 1 10 1 11 XOR\n1 1 8 12 EQW\n2 1 11 3 13 AND\n";
    [half_adder, every_gate].map(|text| join([text.as_bytes(), &[0; 8]])).into()
}
