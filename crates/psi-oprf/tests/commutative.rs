//! Commutative Diffie-Hellman against its definition.

use psi_group::{Group, Ristretto255, Scalar};
use psi_oprf::{Key, commutative::Secret};

#[test]
fn items_are_hashed_into_the_group_and_elements_out_of_it() {
    let (secret, items) = ([7; 32], [&b"item"[..]]);
    let hashed = Ristretto255::hash_to_group(&items, b"psi-commutative-dh-v1-ristretto255-SHA512");
    let element = Ristretto255::mul_encode(&hashed, &Scalar::decode(&secret).unwrap());
    let expected = blake3::derive_key("psi commutative-dh v1 digest", &element);

    let outputs = Secret::<Ristretto255>::from_secret(&secret).unwrap().evaluate(&items).unwrap();
    assert_eq!(outputs[0].digest().to_be_bytes(), expected[..16]);
}
