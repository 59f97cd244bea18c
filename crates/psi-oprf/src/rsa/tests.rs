//! The PRF against `num-bigint`, and both roles against bad keys and messages.

use std::{collections::HashSet, sync::LazyLock};

use crypto_primes::Flavor;
use num_bigint::BigUint;
use psi_group::{
    expand_message_xmd,
    modular::{Backend, U1024},
};
use rand::{SeedableRng, rngs::StdRng};
use sha2::{Digest, Sha256};

use super::*;
use crate::{Error, Key, Output, Querier, base::Material};

const BITS: Bits = Bits::Rsa2048;
const LEN: usize = 256;
const ITEMS: [&[u8]; 5] = [b"", b"alice", b"bob", b"carol", &[0xff; 1000]];

static KEY: LazyLock<RsaKey> = LazyLock::new(|| RsaKey::generate(BITS, &mut rng(1)));

fn rng(seed: u64) -> StdRng {
    StdRng::seed_from_u64(seed)
}

fn querier() -> RsaQuerier {
    RsaQuerier::new(BITS, &KEY.public()).unwrap()
}

fn bytes(output: &Output) -> Vec<u8> {
    [output.digest().to_be_bytes(), *output.label_key()].concat()
}

/// Textbook RSA on any distinct primes.
struct Oracle {
    modulus: BigUint,
    private_exponent: BigUint,
    len: usize,
}

impl Oracle {
    /// Inverts `e` as far as the primes allow.
    fn new(primes: &[BigUint], len: usize) -> Self {
        let orders = primes.iter().map(|prime| prime - 1u8);
        let order: BigUint = orders.filter(|order| order % 65537u32 != BigUint::ZERO).product();
        let private_exponent = BigUint::from(65537u32).modinv(&order).unwrap();
        Self { modulus: primes.iter().product(), private_exponent, len }
    }

    /// A modulus of this many bits with a chosen factor.
    fn with_factor(factor: u32, bits: u64) -> Self {
        let known = [factor.into(), BigUint::from_bytes_be(&KEY.secret()[..LEN / 2])];
        let (rng, product) = (&mut rng(2), &known[0] * &known[1]);
        loop {
            let size = (bits - product.bits()) as u32;
            let last: U1024 = crypto_primes::random_prime(rng, Flavor::Any, size);
            let last = BigUint::from_bytes_be(&last.to_be_bytes());
            if (&product * &last).bits() == bits {
                return Self::new(&[&known[..], &[last]].concat(), LEN);
            }
        }
    }

    fn encode(&self, number: &BigUint) -> Vec<u8> {
        let bytes = number.to_bytes_be();
        [vec![0; self.len - bytes.len()], bytes].concat()
    }

    fn tag(&self, purpose: &str) -> Vec<u8> {
        [purpose.as_bytes(), b"-PSI-RSA-V1-", &Sha256::digest(self.encode(&self.modulus))].concat()
    }

    fn hash(&self, purpose: &str, message: &[u8]) -> BigUint {
        let uniform = expand_message_xmd::<Sha256>(&[message], &self.tag(purpose), self.len + 16);
        BigUint::from_bytes_be(&uniform) % &self.modulus
    }

    fn sign(&self, value: &BigUint) -> Vec<u8> {
        self.encode(&value.modpow(&self.private_exponent, &self.modulus))
    }

    fn public(&self) -> Vec<u8> {
        let proof = (0..8).flat_map(|index| self.sign(&self.hash("Challenge", &[index])));
        self.encode(&self.modulus).into_iter().chain(proof).collect()
    }

    fn evaluate(&self, item: &[u8]) -> Vec<u8> {
        let signature = self.sign(&self.hash("HashToModulus", item));
        Sha256::digest([&self.tag("Finalize"), &signature, item].concat()).to_vec()
    }
}

fn refusal(public: &[u8]) -> String {
    match RsaQuerier::new(BITS, public) {
        Err(Error::InvalidKey(reason)) => reason.to_owned(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn one_secret_gives_the_textbook_prf_on_every_back_end() {
    for bits in Bits::ALL {
        let key = RsaKey::generate(bits, &mut rng(1));
        let secret = key.secret();
        let primes: Vec<_> = secret.chunks(secret.len() / 2).map(BigUint::from_bytes_be).collect();
        let oracle = Oracle::new(&primes, secret.len());
        assert_eq!(oracle.modulus.bits(), u64::from(u32::from(bits)));

        let items = &ITEMS[3..];
        let expected: Vec<_> = items.iter().map(|item| oracle.evaluate(item)).collect();
        for backend in Backend::supported() {
            let reopened = RsaKey::from_secret_on(backend, bits, &secret).unwrap();
            assert_eq!((reopened.public(), reopened.secret()), (key.public(), key.secret()));
            let outputs = reopened.evaluate(items).unwrap();
            assert_eq!(outputs.iter().map(bytes).collect::<Vec<_>>(), expected, "{backend:?}");
        }
        let querier = RsaQuerier::new(bits, &key.public()).unwrap();
        let (pending, request) = querier.blind(None, items, &mut rng(3)).unwrap();
        let reply = key.answer(None, items.len(), &request, &mut rng(4)).unwrap();
        let outputs = pending.finish(items, &reply).unwrap();
        assert_eq!(outputs.iter().map(bytes).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn precomputed_blinds_give_the_plain_intersection() {
    let (querier, rng) = (querier(), &mut rng(3));
    let items: Vec<[u8; 1]> = (0..60).map(|item| [item]).collect();
    let items: Vec<&[u8]> = items.iter().map(|item| &item[..]).collect();
    let (server, client) = (&items[..40], &items[60 - BATCH_LIMIT..]);
    let set: HashSet<u128> = KEY.evaluate(server).unwrap().iter().map(Output::digest).collect();

    let slot = querier.local_layout().unwrap().material_bytes;
    let stored = querier.precompute(0..40, rng).unwrap();
    assert_eq!(stored.bytes().len(), 40 * slot);
    let material = Material::new(5..40, stored.bytes()[5 * slot..].to_vec());
    let (pending, request) = querier.blind(Some(material), client, rng).unwrap();
    let reply = KEY.answer(None, client.len(), &request, rng).unwrap();
    for (item, output) in client.iter().zip(pending.finish(client, &reply).unwrap()) {
        assert_eq!(set.contains(&output.digest()), server.contains(item));
    }
}

#[test]
fn equal_items_get_different_blinds() {
    let (querier, rng) = (querier(), &mut rng(3));
    let materials = [None, None, Some(querier.precompute(0..3, rng).unwrap())];
    let requests =
        materials.map(|material| querier.blind(material, &[ITEMS[1]; 3], rng).unwrap().1);
    assert_eq!(requests.concat().chunks(LEN).collect::<HashSet<_>>().len(), 9);
}

#[test]
fn unfit_material_and_batches_are_refused() {
    let (querier, rng) = (querier(), &mut rng(3));
    let stored = querier.precompute(0..5, rng).unwrap();
    let mut foreign = stored.bytes().to_vec();
    foreign[stored.bytes().len() / 5] ^= 1;
    for bytes in [foreign, stored.bytes()[..4 * stored.bytes().len() / 5].to_vec()] {
        let blinded = querier.blind(Some(Material::new(0..5, bytes)), &ITEMS, rng);
        assert!(matches!(blinded, Err(Error::Misuse(_))));
    }
    for count in [0, BATCH_LIMIT + 1] {
        assert!(matches!(querier.blind(None, &vec![ITEMS[1]; count], rng), Err(Error::Misuse(_))));
        let answer = KEY.answer(None, count, &vec![1; count * LEN], rng);
        assert!(matches!(answer, Err(Error::Violation(_))));
    }
    for slots in [3..3, 0..u64::MAX] {
        assert!(matches!(querier.precompute(slots, rng), Err(Error::Misuse(_))));
    }
}

#[test]
fn bad_requests_and_replies_are_refused() {
    let querier = querier();
    let blind = || querier.blind(None, &ITEMS[..2], &mut rng(3)).unwrap();
    let answer = |request: &[u8]| KEY.answer(None, 2, request, &mut rng(4)).err();
    let finish = |reply: &[u8]| blind().0.finish(&ITEMS[..2], reply).err();
    let reply = KEY.answer(None, 2, &blind().1, &mut rng(4)).unwrap();
    assert_eq!(finish(&reply), None);

    let out_of_range = Some(Error::Violation("it sent an RSA value out of range"));
    for value in [&[0; LEN], &KEY.public()[..LEN], &[0xff; LEN]] {
        let message = [&reply[..LEN], value].concat();
        assert_eq!(
            (answer(&message), finish(&message)),
            (out_of_range.clone(), out_of_range.clone())
        );
    }
    let short = Some(Error::Length { given: LEN, expected: 2 * LEN });
    assert_eq!((answer(&reply[..LEN]), finish(&reply[..LEN])), (short.clone(), short));

    let mut forged = reply;
    forged[2 * LEN - 1] ^= 1;
    assert_eq!(finish(&forged), Some(Error::Violation("it sent a wrong RSA signature")));
}

#[test]
fn weak_public_keys_are_refused() {
    assert!(refusal(&KEY.public()[..9 * 128]).contains("stated size"));
    assert!(refusal(&Oracle::with_factor(65539, 2047).public()).contains("shorter"));
    assert!(refusal(&Oracle::with_factor(65521, 2048).public()).contains("small factor"));
    // This prime is 14e + 1, so raising to `e` is no permutation.
    assert!(refusal(&Oracle::with_factor(917_519, 2048).public()).contains("permutation"));
    for number in 0..9 {
        let mut public = KEY.public();
        public[number * LEN + LEN - 1] ^= 1;
        assert!(refusal(&public).contains(if number == 0 { "even" } else { "permutation" }));
    }
}

#[test]
fn a_factor_shared_with_an_item_stays_hidden() {
    let factor = 65539;
    let server = Oracle::with_factor(factor, 2048);
    let querier = RsaQuerier::new(BITS, &server.public()).unwrap();
    let is_multiple = |number: &BigUint| number % factor == BigUint::ZERO;
    let mut candidates = (0u32..).map(u32::to_be_bytes);
    let marked = candidates.find(|item| is_multiple(&server.hash("HashToModulus", item))).unwrap();

    let items: [&[u8]; 2] = [b"alice", &marked];
    let (pending, request) = querier.blind(None, &items, &mut rng(3)).unwrap();
    let request: Vec<_> = request.chunks(LEN).map(BigUint::from_bytes_be).collect();
    assert!(!request.iter().any(is_multiple));
    let reply: Vec<u8> = request.iter().flat_map(|value| server.sign(value)).collect();
    assert!(pending.finish(&items, &reply).is_ok(), "an error would tell the server too");
}

#[test]
fn damaged_secrets_are_refused() {
    let secret = KEY.secret().to_vec();
    let flipped = |byte: usize, bit: u8| {
        let mut secret = secret.clone();
        secret[byte] ^= bit;
        secret
    };
    let (short, square) = (secret[1..].to_vec(), secret[..LEN / 2].repeat(2));
    for bad in [short, square, vec![0; LEN], flipped(LEN - 1, 1), flipped(0, 0x80), flipped(9, 1)] {
        assert!(matches!(RsaKey::from_secret(BITS, &bad), Err(Error::InvalidKey(_))));
    }
    assert!(RsaKey::from_secret(Bits::Rsa3072, &secret).is_err());
    assert_eq!(format!("{:?}", *KEY), "RsaKey { bits: Rsa2048, .. }");
}

#[test]
fn sizes_are_plain_numbers() {
    assert_eq!(serde_json::to_string(&Bits::default()).unwrap(), "3072");
    for bits in Bits::ALL {
        assert_eq!(bits.to_string().parse(), Ok(bits));
        assert_eq!(serde_json::from_str::<Bits>(&bits.to_string()).unwrap(), bits);
    }
    assert_eq!("1024".parse::<Bits>(), Err(UnsupportedBits));
    assert!(serde_json::from_str::<Bits>("1024").is_err());
}
