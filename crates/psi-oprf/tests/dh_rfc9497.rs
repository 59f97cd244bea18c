//! The test vectors of RFC 9497, appendix A, checked at every step.

use std::{convert::Infallible, env, fs, path::Path};

use psi_group::{Group, P256, Ristretto255, Scalar};
use psi_oprf::{
    Key, Output, Querier,
    dh::{DhKey, DhQuerier, Mode},
};
use rand_core::{TryCryptoRng, TryRng};
use serde_json::Value;

#[test]
#[ignore = "needs PSI_TEST_DATA"]
fn ristretto255_sha512() {
    check_suite::<Ristretto255>();
}

#[test]
#[ignore = "needs PSI_TEST_DATA"]
fn p256_sha256() {
    check_suite::<P256>();
}

fn check_suite<G: Group>() {
    let data = env::var_os("PSI_TEST_DATA").expect("PSI_TEST_DATA is set");
    let json = fs::read(Path::new(&data).join("rfc9497.json")).unwrap();
    let suites: Vec<Value> = serde_json::from_slice(&json).unwrap();
    for mode in [Mode::Plain, Mode::Verifiable] {
        let wanted = |s: &&Value| s["identifier"] == G::IDENTIFIER && s["mode"] == mode as u8;
        let suite = suites.iter().find(wanted).expect("the suite has vectors");
        let key = DhKey::<G>::from_secret(mode, &bytes(&suite["skSm"])).unwrap();
        assert_eq!(*key.secret(), bytes(&suite["skSm"]));
        if mode == Mode::Verifiable {
            assert_eq!(key.public(), bytes(&suite["pkSm"]));
        }
        let vectors = suite["vectors"].as_array().unwrap();
        assert!(!vectors.is_empty());
        vectors.iter().for_each(|vector| check_vector(mode, &key, vector));
    }
}

fn check_vector<G: Group>(mode: Mode, key: &DhKey<G>, vector: &Value) {
    let inputs = list(&vector["Input"]);
    let items: Vec<&[u8]> = inputs.iter().map(Vec::as_slice).collect();
    let querier = DhQuerier::<G>::new(mode, &key.public()).unwrap();
    let mut blinds = Scripted::new::<G>(list(&vector["Blind"]));
    let (pending, request) = querier.blind(None, &items, &mut blinds).unwrap();
    assert_eq!(request, bytes(&vector["BlindedElement"]));

    let mut nonce = Scripted::new::<G>(list(&vector["Proof"]["r"]));
    let reply = key.answer(None, items.len(), &request, &mut nonce).unwrap();
    let expected = [bytes(&vector["EvaluationElement"]), bytes(&vector["Proof"]["proof"])];
    assert_eq!(reply, expected.concat());

    let expected: Vec<_> = list(&vector["Output"]).iter().map(|hash| hash[..32].to_vec()).collect();
    let flatten = |output: &Output| [output.digest().to_be_bytes(), *output.label_key()].concat();
    for outputs in [pending.finish(&items, &reply), key.evaluate(&items)] {
        assert_eq!(outputs.unwrap().iter().map(flatten).collect::<Vec<_>>(), expected);
    }
}

/// Comma-separated hexadecimal values; none if the field is absent.
fn list(field: &Value) -> Vec<Vec<u8>> {
    let parts = field.as_str().into_iter().flat_map(|text| text.split(','));
    parts.map(|part| hex::decode(part).unwrap()).collect()
}

fn bytes(field: &Value) -> Vec<u8> {
    list(field).concat()
}

/// A generator whose bytes reduce to given scalars.
struct Scripted(Vec<u8>);

impl Scripted {
    fn new<G: Group>(scalars: Vec<Vec<u8>>) -> Self {
        let mut one = Vec::new();
        G::Scalar::ONE.encode(&mut one);
        let little_endian = one[0] == 1;
        let padding = vec![0; G::Scalar::UNIFORM_LEN - G::Scalar::ENCODED_LEN];
        let widen = |scalar| match little_endian {
            true => [scalar, padding.clone()].concat(),
            false => [padding.clone(), scalar].concat(),
        };
        Self(scalars.into_iter().flat_map(widen).collect())
    }
}

impl TryRng for Scripted {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        rand_core::utils::next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        rand_core::utils::next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), Infallible> {
        out.copy_from_slice(self.0.drain(..out.len()).as_slice());
        Ok(())
    }
}

impl TryCryptoRng for Scripted {}
