//! `gc` through the object-safe traits, as a service uses it.

use std::{collections::HashSet, ops::Range};

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use psi_oprf::{
    Error, Key, Output, Querier,
    base::{ClientPool, Material, ServerPool, Ticket},
    gc::{Cipher, GcKey, GcQuerier},
};
use rand::{SeedableRng, rngs::StdRng};
use sha2::{Digest, Sha256};

/// Both sides of an open pool, and the bytes that have crossed between them.
struct Parties {
    key: GcKey,
    querier: GcQuerier,
    server: Box<dyn ServerPool>,
    client: Box<dyn ClientPool>,
    up: usize,
    down: usize,
    rng: StdRng,
}

impl Parties {
    fn new(cipher: Cipher, seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let (key, querier) =
            (GcKey::from_secret(cipher, &[1; 32]).unwrap(), GcQuerier::new(cipher));
        let (offer, down) = key.offer_pool(&seed.to_le_bytes(), &mut rng).unwrap();
        let (client, up) = querier.join_pool(&seed.to_le_bytes(), &down, &mut rng).unwrap();
        let server = offer.open(&up).unwrap();
        Self { key, querier, server, client, up: up.len(), down: down.len(), rng }
    }

    fn fill(&mut self, slots: Range<u64>) -> Material {
        let (pending, up) = self.client.request_fill(slots.clone(), &mut self.rng).unwrap();
        let filled = self.server.fill(slots, &up).unwrap();
        (self.up, self.down) = (self.up + up.len(), self.down + filled.reply.len());
        assert!(filled.record.is_empty());
        pending.finish(&filled.reply).unwrap()
    }

    /// Answers as a restarted server would: from the stored key and seed alone.
    fn spend(&mut self, cipher: Cipher, material: Material, items: &[&[u8]]) -> Vec<[u8; 32]> {
        let key = GcKey::from_secret(cipher, &self.key.secret()).unwrap();
        let ticket = Ticket::new(&self.server.seed(), material.slots(), Vec::new());
        let (pending, up) = self.querier.blind(Some(material), items, &mut self.rng).unwrap();
        let down = key.answer(Some(ticket), items.len(), &up, &mut self.rng).unwrap();
        (self.up, self.down) = (self.up + up.len(), self.down + down.len());
        bytes(pending.finish(items, &down).unwrap())
    }

    fn reply_at_once(&self, slot: u64, items: &[&[u8]]) -> Vec<u8> {
        let (_, request) = self.client.blind(slot, items).unwrap();
        self.server.answer(slot, items.len(), &request).unwrap()
    }
}

/// Items of every length from zero to `count - 1`.
fn prefixes(count: usize) -> Vec<&'static [u8]> {
    (0..count).map(|length| &[b'x'; 1100][..length]).collect()
}

fn bytes(outputs: Vec<Output>) -> Vec<[u8; 32]> {
    let halves = |output: &Output| [output.digest().to_be_bytes(), *output.label_key()];
    outputs.iter().map(|output| bytemuck::cast(halves(output))).collect()
}

#[test]
fn every_cipher_agrees_with_setup_on_both_paths() {
    for cipher in Cipher::ALL {
        let mut parties = Parties::new(cipher, 1);
        for (slot, count) in [(100, 1), (200, 8), (300, 11)] {
            let items = prefixes(count);
            let expected = bytes(parties.key.evaluate(&items).unwrap());
            let (pending, request) = parties.client.blind(slot, &items).unwrap();
            let reply = parties.server.answer(slot, count, &request).unwrap();
            assert_eq!(bytes(pending.finish(&items, &reply).unwrap()), expected, "{cipher:?}");

            // Three slots that straddle two fills, which were made out of order.
            let (late, early) =
                (parties.fill(slot + 4..slot + 6), parties.fill(slot + 2..slot + 4));
            let slot_bytes = parties.key.layout().unwrap().material_bytes;
            let stored = [&early.bytes()[slot_bytes..], late.bytes()].concat();
            let material = Material::new(slot + 3..slot + 6, stored);
            assert_eq!(parties.spend(cipher, material, &items), expected, "{cipher:?}");
        }
    }
}

/// Stored databases depend on every one of these steps.
#[test]
fn setup_hashes_in_encrypts_and_hashes_out() {
    let encrypt = |key: &[u8], block: &[u8]| {
        let mut block = block.try_into().unwrap();
        aes::Aes128::new_from_slice(key).unwrap().encrypt_block(&mut block);
        block.0
    };
    let cipher_key = blake3::derive_key("psi-oprf v1 gc aes ", &[7; 32]);
    let output = |input: &[u8], context: &[u8]| -> [u8; 32] {
        let ciphertext = encrypt(&cipher_key[..16], input);
        let flipped = [&[context[0] ^ 1], &context[1..]].concat();
        bytemuck::cast([encrypt(&ciphertext, context), encrypt(&ciphertext, &flipped)])
    };
    let (key, items) = (GcKey::from_secret(Cipher::Aes, &[7; 32]).unwrap(), prefixes(1030));
    let hashes: Vec<_> =
        items.iter().map(|item| Sha256::digest([b"psi-oprf v1 gc", *item].concat())).collect();
    let expected: Vec<_> = hashes.iter().map(|hash| output(&hash[..16], &hash[16..])).collect();
    assert_eq!(bytes(key.evaluate(&items).unwrap()), expected);

    let values: Vec<_> = (0..1030).map(u128::to_le_bytes).collect();
    let expected: Vec<_> = values.iter().map(|value| output(value, value)).collect();
    assert_eq!(bytes(key.evaluate_unhashed(&values)), expected);
}

#[test]
fn keys_and_ciphers_give_unrelated_outputs_and_state_their_limits() {
    let rng = &mut StdRng::seed_from_u64(1);
    let mut outputs = HashSet::new();
    for cipher in Cipher::ALL {
        for key in [GcKey::from_secret(cipher, &[1; 32]).unwrap(), GcKey::generate(cipher, rng)] {
            outputs.extend(bytes(key.evaluate(&prefixes(2)).unwrap()));
        }
        assert!(matches!(GcKey::from_secret(cipher, &[1; 16]), Err(Error::InvalidKey(_))));
    }
    assert_eq!(outputs.len(), 4 * Cipher::ALL.len());
    let limits = Cipher::ALL.map(|cipher| GcKey::generate(cipher, rng).data_limit());
    assert_eq!(limits, [None, Some(u64::MAX), Some(u64::MAX), Some(u64::MAX), Some(1 << 32), None]);
    assert_eq!(serde_json::to_string(&Cipher::LOWMC).unwrap(), r#""lowmc-m1-r208""#);
}

#[test]
fn traffic_for_1024_items_is_within_its_bounds() {
    for (cipher, total_mib) in [(Cipher::Aes, 164), (Cipher::LOWMC, 23)] {
        let mut parties = Parties::new(cipher, 1);
        let (batch, layout) = (parties.querier.batch_limit(), parties.key.layout().unwrap());
        let opened = [parties.up, parties.down];
        let material = parties.fill(0..layout.slots_for(batch));
        let filled = [parties.up, parties.down];
        parties.spend(cipher, material, &prefixes(batch));
        let spent = [parties.up, parties.down];

        let since = |start: [usize; 2]| [0, 1].map(|way| (spent[way] - start[way]) * 1024 / batch);
        // Table 5 of Kales et al.
        assert_eq!(since(filled), [16 << 10, 2048 << 10]);
        let [up, down] = [0, 1].map(|way| opened[way] + since(opened)[way]);
        assert!(up <= (6 << 20) / 10 && up + down <= total_mib << 20, "{up} up, {down} down");
    }
}

#[test]
fn every_pool_has_its_own_offset_and_every_slot_its_own_hash_key() {
    let pools = [1, 2].map(|seed| Parties::new(Cipher::LOWMC, seed));
    let [first, second] = pools.each_ref().map(|parties| parties.server.seed());
    assert!(first[16..32] != second[16..32] && first[32..] != second[32..]);

    let mut hash_keys = HashSet::new();
    for (parties, slot) in pools.iter().flat_map(|parties| [(parties, 0), (parties, 2)]) {
        let reply = parties.reply_at_once(slot, &[b"same".as_slice(); 16]);
        hash_keys.extend(reply.chunks(reply.len() / 2).map(|circuits| circuits[..16].to_vec()));
    }
    assert_eq!(hash_keys.len(), 8);
}

/// Each circuit that can be evaluated is a PRF value, so none may go out uncharged.
#[test]
fn a_short_slot_gives_no_spare_circuit_and_cannot_be_continued() {
    let mut parties = Parties::new(Cipher::LOWMC, 1);
    let (_, request) = parties.client.blind(0, &prefixes(3)).unwrap();
    assert_eq!(parties.server.answer(0, 3, &request).unwrap().len(), 16 + 3 * (624 * 32 + 16));
    assert_eq!(parties.server.answer(0, 3, &request), Err(Error::SlotsUnavailable));
    assert_eq!(parties.client.blind(0, &[b"other"]).unwrap_err(), Error::SlotsUnavailable);

    let (_, request) = parties.client.request_fill(1..2, &mut parties.rng).unwrap();
    // The second would be slot 0 again if its row number wrapped around.
    for slot in [0, 1 << 61] {
        let refusal = parties.server.fill(slot..slot + 1, &request).unwrap_err();
        assert_eq!(refusal, Error::SlotsUnavailable);
    }
    let wrapped = Ticket::new(&parties.server.seed(), 1 << 61..(1 << 61) + 1, Vec::new());
    let refusal = parties.key.answer(Some(wrapped), 1, &[0; 16], &mut parties.rng);
    assert_eq!(refusal, Err(Error::SlotsUnavailable));
}

#[test]
fn stored_circuits_are_useless_without_the_online_reply() {
    let mut parties = Parties::new(Cipher::LOWMC, 1);
    let material = parties.fill(0..1);
    // Unmasked, the blocks of the random choices would be the labels of those choices.
    let choices = material.bytes()[..16].try_into().unwrap();
    let item = parties.key.evaluate_unhashed(&[choices]);
    let mut evaluator = psi_garble::Evaluator::new(psi_garble::lowmc::Instance::M1R208.circuit());
    let (blocks, circuits) = material.bytes()[8 * 16..].split_at(8 * 128 * 16);
    let guess = evaluator.evaluate(8, bytemuck::cast_slice(blocks), circuits).unwrap();
    let mut pair = [[psi_block::Block::ZERO; 2]];
    psi_block::derive_pairs(bytemuck::cast_slice(&guess[..16]), &[choices.into()], &mut pair);
    assert_ne!(bytemuck::bytes_of(&pair), bytes(item)[0]);
}

#[test]
fn a_cheating_client_gets_no_circuit_then_or_later() {
    let mut parties = Parties::new(Cipher::LOWMC, 1);
    let (_, mut request) = parties.client.blind(0, &prefixes(8)).unwrap();
    request[1000] ^= 1;
    assert!(matches!(parties.server.answer(0, 8, &request), Err(Error::Violation(_))));
    let (_, honest) = parties.client.request_fill(1..2, &mut parties.rng).unwrap();
    assert!(matches!(parties.server.fill(1..2, &honest), Err(Error::Violation(_))));
}

/// An error that depended on which rows the client opened would tell the server about the item.
#[test]
fn spoilt_tables_give_a_wrong_output_and_no_error() {
    let parties = Parties::new(Cipher::LOWMC, 1);
    let (pending, request) = parties.client.blind(0, &[b"item"]).unwrap();
    let mut reply = parties.server.answer(0, 1, &request).unwrap();
    reply[16..2048].fill(0);
    let outputs = bytes(pending.finish(&[b"item"], &reply).unwrap());
    assert_ne!(outputs, bytes(parties.key.evaluate(&[b"item"]).unwrap()));
}

#[test]
fn a_pool_belongs_to_its_cipher_and_key() {
    let Parties { key, server, mut rng, .. } = Parties::new(Cipher::LOWMC, 1);
    let (offer, message) = key.offer_pool(b"one", &mut rng).unwrap();
    let (_, acceptance) =
        GcQuerier::new(Cipher::Aes).join_pool(b"one", &message, &mut rng).unwrap();
    assert!(matches!(offer.open(&acceptance), Err(Error::Violation(_))));

    let rotated = GcKey::generate(Cipher::LOWMC, &mut rng);
    let seed = server.seed();
    for (key, seed) in [(&rotated, &seed[..]), (&key, &seed[1..])] {
        let ticket = Ticket::new(seed, 0..1, Vec::new());
        assert_eq!(key.answer(Some(ticket), 1, &[0; 16], &mut rng), Err(Error::Damaged));
    }
}

#[test]
fn messages_and_batches_of_the_wrong_size_are_refused() {
    let mut parties = Parties::new(Cipher::LOWMC, 1);
    let material = parties.fill(0..1);
    let Parties { key, querier, server, client, rng, .. } = &mut parties;
    let wrong_length = |error: Option<Error>| matches!(error, Some(Error::Length { .. }));
    let misuse = |error: Option<Error>| matches!(error, Some(Error::Misuse(_)));

    assert!(wrong_length(client.request_fill(1..2, rng).unwrap().0.finish(&[0; 99]).err()));
    assert!(wrong_length(client.blind(2, &[b"a"]).unwrap().0.finish(&[b"a"], &[]).err()));
    let (pending, _) = querier.blind(Some(material), &[b"a"], rng).unwrap();
    assert!(wrong_length(pending.finish(&[b"a"], &[0; 4096]).err()));
    assert!(wrong_length(server.answer(3, 2, &[0; 16]).err()));
    let ticket = || Some(Ticket::new(&server.seed(), 0..1, Vec::new()));
    assert!(wrong_length(key.answer(ticket(), 1, &[0; 32], rng).err()));

    assert!(misuse(key.answer(ticket(), 9, &[0; 9 * 16], rng).err()));
    for items in [0, querier.batch_limit() + 1] {
        assert!(misuse(client.blind(4, &prefixes(items)).err()));
        assert!(misuse(server.answer(4, items, &[]).err()));
    }
    assert!(misuse(server.fill(0..u64::MAX, &[]).err()));
    let (pending, request) = client.blind(4, &[b"a"]).unwrap();
    assert!(misuse(pending.finish(&[], &server.answer(4, 1, &request).unwrap()).err()));
}
