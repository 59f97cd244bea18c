use std::{env, fs, path::Path};

use rand::{SeedableRng, rngs::StdRng};

use super::{
    constants::{Constants, Matrix},
    *,
};

fn from_block(block: Block) -> u128 {
    u128::from_be_bytes(block.into()).reverse_bits()
}

/// The cipher as it is specified, matrix by matrix.
fn specified(sboxes: usize, constants: &Constants, key: Block, plaintext: Block) -> Block {
    let multiply = |matrix: &Matrix, vector: u128| {
        let parities = matrix.iter().map(|row| u128::from((row & vector).count_ones() % 2));
        parities.rev().fold(0, |product, parity| product << 1 | parity)
    };
    let mut state = from_block(plaintext) ^ multiply(&constants.key[0], from_block(key));
    for (round, linear) in constants.linear.iter().enumerate() {
        for shift in (0..3 * sboxes).step_by(3) {
            let input = state >> shift & 7;
            state ^= (input ^ [0, 1, 3, 6, 7, 4, 5, 2][input as usize]) << shift;
        }
        state = multiply(linear, state) ^ constants.round[round];
        state ^= multiply(&constants.key[round + 1], from_block(key));
    }
    state.reverse_bits().to_be_bytes().into()
}

#[test]
fn constants_match_those_of_picnic() {
    let constants = Constants::generate(20);
    assert_eq!(constants.linear[0][0].reverse_bits(), 0x5719802c_f5c3053e_782ad32f_dd3aef3c);
    assert_eq!(constants.round[0].reverse_bits(), 0x59040f95_a862ef07_4070873b_ab23733b);
    assert_eq!(constants.key[0][0].reverse_bits(), 0x6ba789fd_fdb5e524_b0b76898_156f090e);
}

#[test]
fn every_instance_and_backend_follows_the_specification() {
    let rng = &mut StdRng::seed_from_u64(1);
    for instance in Instance::ALL {
        let constants = Constants::generate(instance.rounds());
        let key = Block::random(rng);
        let cipher = LowMc::new(instance, key);
        let plaintexts: Vec<_> = (0..1024 + 131).map(|_| Block::random(rng)).collect();
        let mut ciphertexts = plaintexts.clone();
        cipher.encrypt(&mut ciphertexts);
        for (plaintext, ciphertext) in plaintexts.iter().zip(&ciphertexts).step_by(37) {
            let expected = specified(instance.sboxes(), &constants, key, *plaintext);
            assert_eq!(*ciphertext, expected, "{instance:?}");
        }
        for backend in Backend::supported() {
            // Shifted by one, so that each block goes through another lane.
            let mut blocks = plaintexts[1..].to_vec();
            instance.circuit().map_blocks(backend, &cipher.known, &mut blocks);
            assert_eq!(blocks, ciphertexts[1..], "{instance:?}, {backend:?}");
        }
    }
}

#[test]
fn circuits_have_the_sizes_of_table_2() {
    let and_gates = Instance::ALL.map(|instance| instance.circuit().and_gates());
    assert_eq!(and_gates, [1638, 1209, 624, 576, 861]);
    let recommended = Instance::M1R208.circuit();
    assert!(recommended.free_gates() < 208 * 110, "{recommended:?}");
    assert!(recommended.registers < 320, "{recommended:?}");
}

#[test]
#[ignore = "needs PSI_TEST_DATA"]
fn matches_the_published_vectors() {
    let path = Path::new(&env::var_os("PSI_TEST_DATA").unwrap()).join("lowmc_kat.json");
    let sets: Vec<serde_json::Value> = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let mut checked = 0;
    for set in sets {
        let [sboxes, rounds] =
            ["sboxes", "rounds"].map(|name| set[name].as_u64().unwrap() as usize);
        let sums = recurrence::derive(sboxes, &Constants::generate(rounds));
        let circuit = gates::build(sboxes, &sums).unwrap();
        for vector in set["vectors"].as_array().unwrap() {
            let [key, plaintext, ciphertext] = ["key", "plaintext", "ciphertext"].map(|name| {
                *bytemuck::from_bytes(&hex::decode(vector[name].as_str().unwrap()).unwrap())
            });
            let mut blocks = [plaintext];
            let known = machine::known(&expand(&sums, key), Block::ONES);
            circuit.map_blocks(Backend::detect(), &known, &mut blocks);
            assert_eq!(blocks, [ciphertext]);
            checked += 1;
        }
    }
    assert_eq!(checked, 4);
}
