//! Every OPRF's keys, messages and stored slots.

use std::sync::{Arc, OnceLock};

use psi_oprf::{
    GroupName::{Gls254, Modp2048, P256, Ristretto255},
    Key, Output, Protocol, Querier,
    base::{ClientPool, Material, ServerPool, Ticket},
    gc::Cipher,
    rsa::Bits,
};

use crate::{
    Decoder,
    input::{Wire, choose, encode, for_each, join, parts, rng},
    sessions::shown,
};

pub(super) const DECODERS: &[Decoder] = &[
    Decoder { run: keys, seeds: key_pairs, mutations: 40 },
    Decoder { run: online, seeds: queries, mutations: 60 },
    Decoder { run: base, seeds: base_phases, mutations: 6 },
];

const ITEMS: [&[u8]; 3] = [b"a", b"b", b"c"];

/// Those with pools come last.
static SUITES: [Suite; 10] = [
    Suite::new(Protocol::Dh { group: Ristretto255, verifiable: false }),
    Suite::new(Protocol::Dh { group: Ristretto255, verifiable: true }),
    Suite::new(Protocol::Dh { group: P256, verifiable: true }),
    Suite::new(Protocol::Dh { group: Gls254, verifiable: true }),
    Suite::new(Protocol::CommutativeDh(Ristretto255)),
    Suite::new(Protocol::CommutativeDh(Modp2048)),
    Suite::new(Protocol::Rsa(Bits::Rsa2048)),
    Suite::new(Protocol::Nr(Ristretto255)),
    Suite::new(Protocol::Gc(Cipher::Aes)),
    Suite::new(Protocol::Gc(Cipher::LowMcM31R13)),
];
const FIRST_WITH_POOLS: usize = 7;

struct Suite {
    protocol: Protocol,
    parties: OnceLock<Parties>,
    stored: OnceLock<Option<Stored>>,
}

struct Parties {
    key: Arc<dyn Key>,
    querier: Arc<dyn Querier>,
    digests: Vec<u128>,
}

/// What a base phase leaves: the client's material, and the server's seed and record.
struct Stored {
    slots: u64,
    material: Vec<u8>,
    ticket: Option<[Vec<u8>; 2]>,
}

/// A protocol, a secret key and a public one. A key that is read is written back the same.
fn keys(input: &[u8]) -> Option<()> {
    let [protocol, secret, public] = parts(input);
    let protocol: Protocol = postcard::from_bytes(protocol).ok()?;
    let querier = shown(protocol.querier(public));
    let key = shown(protocol.key(secret))?;
    assert_eq!(*key.secret(), secret, "{protocol}");
    (querier.is_some() || matches!(protocol, Protocol::CommutativeDh(_))).then_some(())
}

fn key_pairs() -> Vec<Vec<u8>> {
    let seed = |suite: &Suite| {
        let key = &suite.parties().key;
        join([&encode(&suite.protocol), &*key.secret(), &key.public()])
    };
    SUITES.iter().map(seed).collect()
}

fn online(input: &[u8]) -> Option<()> {
    let (suite, input) = choose(&SUITES, input)?;
    suite.online(&mut Wire::new(input))
}

fn queries() -> Vec<Vec<u8>> {
    for_each(&SUITES, |suite| Wire::seeds(|wire| suite.online(wire)))
}

fn base(input: &[u8]) -> Option<()> {
    let (suite, input) = choose(&SUITES[FIRST_WITH_POOLS..], input)?;
    suite.base(&mut Wire::new(input))
}

fn base_phases() -> Vec<Vec<u8>> {
    for_each(&SUITES[FIRST_WITH_POOLS..], |suite| Wire::seeds(|wire| suite.base(wire)))
}

impl Suite {
    const fn new(protocol: Protocol) -> Self {
        Self { protocol, parties: OnceLock::new(), stored: OnceLock::new() }
    }

    fn parties(&self) -> &Parties {
        self.parties.get_or_init(|| {
            let key = self.protocol.generate(&mut rng());
            let querier: Arc<dyn Querier> = match self.protocol {
                // With the exponent one, the outputs are the server's own.
                Protocol::CommutativeDh(group) => {
                    let mut one = vec![0; key.secret().len()];
                    *if group == Ristretto255 { one.first_mut() } else { one.last_mut() }
                        .unwrap() = 1;
                    group.exponent(&one).unwrap()
                }
                protocol => protocol.querier(&key.public()).unwrap(),
            };
            Parties { digests: digests(&key.evaluate(&ITEMS).unwrap()), key, querier }
        })
    }

    fn stored(&self) -> Option<&Stored> {
        let store = || {
            let (querier, wire) = (&self.parties().querier, &mut Wire::new(&[]));
            let Some(layout) = querier.local_layout() else {
                querier.layout()?;
                let (server, client) = self.open(wire)?;
                return self.fill(&*server, &*client, wire);
            };
            let slots = layout.slots_for(ITEMS.len());
            let material = querier.precompute(0..slots, &mut rng()).unwrap().bytes().to_vec();
            Some(Stored { slots, material, ticket: None })
        };
        self.stored.get_or_init(store).as_ref()
    }

    /// A query on stored slots, if the protocol has any. They go over the wire too.
    fn online(&self, wire: &mut Wire<'_>) -> Option<()> {
        let (Parties { key, querier, .. }, rng) = (self.parties(), &mut rng());
        let (mut material, mut ticket) = (None, None);
        if let Some(stored) = self.stored() {
            material = Some(Material::new(0..stored.slots, wire.carry(&stored.material)));
            ticket = stored.ticket.as_ref().map(|[seed, record]| {
                Ticket::new(&wire.carry(seed), 0..stored.slots, wire.carry(record))
            });
        }
        let (pending, request) = shown(querier.blind(material, &ITEMS, rng))?;
        let reply = shown(key.answer(ticket, ITEMS.len(), &wire.carry(&request), rng))?;
        self.check(&shown(pending.finish(&ITEMS, &wire.carry(&reply)))?, wire)
    }

    /// A pool is opened and filled, and then serves a query on fresh slots.
    fn base(&self, wire: &mut Wire<'_>) -> Option<()> {
        let (server, client) = self.open(wire)?;
        let next = self.fill(&*server, &*client, wire)?.slots;
        let (pending, request) = client.blind(next, &ITEMS).unwrap();
        let reply = shown(server.answer(next, ITEMS.len(), &wire.carry(&request)))?;
        self.check(&shown(pending.finish(&ITEMS, &wire.carry(&reply)))?, wire)
    }

    fn open(&self, wire: &mut Wire<'_>) -> Option<(Box<dyn ServerPool>, Box<dyn ClientPool>)> {
        let (Parties { key, querier, .. }, rng) = (self.parties(), &mut rng());
        let (offer, message) = key.offer_pool(b"fuzz", rng).unwrap();
        let (client, acceptance) = shown(querier.join_pool(b"fuzz", &wire.carry(&message), rng))?;
        Some((shown(offer.open(&wire.carry(&acceptance)))?, client))
    }

    fn fill(
        &self,
        server: &dyn ServerPool,
        client: &dyn ClientPool,
        wire: &mut Wire<'_>,
    ) -> Option<Stored> {
        let slots = self.parties().key.layout().unwrap().slots_for(ITEMS.len());
        let (pending, request) = client.request_fill(0..slots, &mut rng()).unwrap();
        let filled = shown(server.fill(0..slots, &wire.carry(&request)))?;
        let material = shown(pending.finish(&wire.carry(&filled.reply)))?.bytes().to_vec();
        Some(Stored { slots, material, ticket: Some([server.seed().to_vec(), filled.record]) })
    }

    /// The outputs must be right if nothing was changed, or if the protocol verifies them.
    fn check(&self, outputs: &[Output], wire: &Wire<'_>) -> Option<()> {
        let verified =
            matches!(self.protocol, Protocol::Dh { verifiable: true, .. } | Protocol::Rsa(_));
        let right = digests(outputs) == self.parties().digests;
        assert!(right || !(verified || wire.intact), "{}", self.protocol);
        right.then_some(())
    }
}

fn digests(outputs: &[Output]) -> Vec<u128> {
    outputs.iter().map(Output::digest).collect()
}
