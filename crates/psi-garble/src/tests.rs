//! Garbling and evaluation together.

use std::collections::HashSet;

use ::aes::cipher::{BlockCipherEncrypt, KeyInit};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use psi_block::{Aes, Block, lanes::Backend};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{
    lowmc::{Instance, LowMc},
    *,
};

/// Garbles on the first back end and evaluates on the second.
fn run_garbled(
    circuit: &Circuit,
    garbler_inputs: &[bool],
    instances: &[Vec<bool>],
    [garbling, evaluating]: [Backend; 2],
) -> Vec<u8> {
    let rng = &mut StdRng::seed_from_u64(7);
    let offset = Offset::random(rng);
    let bits = instances.concat();
    let zeros: Vec<_> = bits.iter().map(|_| Block::random(rng)).collect();
    let labels: Vec<_> =
        zeros.iter().zip(bits).map(|(&zero, bit)| offset.label(zero, bit)).collect();

    let mut garbler = Garbler::new(circuit, &offset, garbler_inputs).unwrap();
    let mut evaluator = Evaluator::new(circuit);
    (garbler.backend, evaluator.backend) = (garbling, evaluating);
    let mut garbled = Vec::new();
    garbler.garble(instances.len(), &zeros, Block::random(rng), &mut garbled).unwrap();
    evaluator.evaluate(instances.len(), &labels, &garbled).unwrap().to_vec()
}

fn encrypt_garbled(circuit: &Circuit, key: &[bool], blocks: &[Block]) -> Vec<Block> {
    let instances: Vec<_> =
        blocks.iter().map(|block| (0..128).map(|i| block.bit(i)).collect()).collect();
    bytemuck::cast_slice(&run_garbled(circuit, key, &instances, [Backend::detect(); 2])).to_vec()
}

#[test]
fn aes_gives_the_example_of_fips_197() {
    let block = |value: u128| Block::from(value.to_be_bytes());
    let key = aes::garbler_inputs(&Aes::new(block(0x00010203_04050607_08090a0b_0c0d0e0f)));
    assert_eq!(
        encrypt_garbled(aes::circuit(), &key, &[block(0x00112233_44556677_8899aabb_ccddeeff)]),
        [block(0x69c4e0d8_6a7b0430_d8cdb780_70b4c55a)]
    );
    assert_eq!(aes::circuit().and_gates(), 5120);
    assert!(aes::circuit().registers < 200, "{:?}", aes::circuit());
}

#[test]
fn garbled_ciphers_agree_with_plain_ones() {
    let rng = &mut StdRng::seed_from_u64(1);
    let key = Block::random(rng);
    let plaintexts: Vec<_> = (0..2 * LOCKSTEP + 3).map(|_| Block::random(rng)).collect();

    let inputs = aes::garbler_inputs(&Aes::new(key));
    let ciphertexts = encrypt_garbled(aes::circuit(), &inputs, &plaintexts);
    assert_eq!(ciphertexts.len(), plaintexts.len());
    for (plaintext, ciphertext) in plaintexts.iter().zip(ciphertexts) {
        let mut expected = (*plaintext.as_bytes()).into();
        ::aes::Aes128::new(key.as_bytes().into()).encrypt_block(&mut expected);
        assert_eq!(ciphertext.as_bytes(), &expected.0);
    }

    for instance in Instance::ALL {
        let cipher = LowMc::new(instance, key);
        let mut expected = plaintexts.clone();
        cipher.encrypt(&mut expected);
        let garbled = encrypt_garbled(instance.circuit(), cipher.garbler_inputs(), &plaintexts);
        assert_eq!(garbled, expected, "{instance:?}");
    }
}

/// Gates and instances with the same labels differ only in their tweaks and hash keys. Two rows
/// that shared both would be equal, or differ by a label, the offset or their sum.
#[test]
fn no_two_half_gates_share_a_tweak() {
    let mut builder = Builder::new(0, 1).unwrap();
    let input = builder.evaluator_input(0);
    let outputs: Vec<_> = (0..128).map(|_| builder.and(input, input)).collect();
    let circuit = builder.finish(&outputs).unwrap();

    let rng = &mut StdRng::seed_from_u64(1);
    let (offset, zero) = (Offset::random(rng), Block::random(rng));
    let instances = 2 * LOCKSTEP + 3;
    for backend in Backend::supported() {
        let mut garbler = Garbler::new(&circuit, &offset, &[]).unwrap();
        garbler.backend = backend;
        let mut garbled = Vec::new();
        for _ in 0..2 {
            let hash_key = Block::random(rng);
            garbler.garble(instances, &vec![zero; instances], hash_key, &mut garbled).unwrap();
        }
        let blocks: &[Block] = bytemuck::cast_slice(&garbled);
        let masks = [Block::ZERO, zero, offset.block(), zero ^ offset.block()];
        let classes: HashSet<_> = blocks
            .iter()
            .map(|&row| masks.map(|mask| u128::from(row ^ mask)).into_iter().min())
            .collect();
        assert_eq!(classes.len(), blocks.len(), "{backend:?}");
    }
}

#[test]
fn refuses_arguments_of_the_wrong_size() {
    let circuit = aes::circuit();
    let offset = Offset::from_secret(Block::ONES);
    let what = |error| match error {
        Error::Size { what, .. } => what,
        other => panic!("{other}"),
    };
    assert_eq!(what(Garbler::new(circuit, &offset, &[true]).unwrap_err()), "garbler inputs");
    assert_eq!(what(circuit.compute(&[false; 1408], &[]).unwrap_err()), "evaluator inputs");

    let labels = [Block::ZERO; 128];
    let mut garbler = Garbler::new(circuit, &offset, &[false; 1408]).unwrap();
    let mut garbled = Vec::new();
    assert_eq!(what(garbler.garble(2, &labels, Block::ZERO, &mut garbled).unwrap_err()), "labels");
    garbler.garble(1, &labels, Block::ZERO, &mut garbled).unwrap();
    let mut evaluator = Evaluator::new(circuit);
    assert_eq!(what(evaluator.evaluate(usize::MAX, &labels, &garbled).unwrap_err()), "labels");
    assert_eq!(what(evaluator.evaluate(1, &labels, &garbled[1..]).unwrap_err()), "garbled bytes");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    /// Includes constants, unused inputs, dead gates, repeated operands and repeated outputs.
    #[test]
    fn random_circuits_compute_what_their_gates_say(
        (garbler_bits, evaluator_bits, instances) in (0..4_usize, 0..5_usize, 0..20_usize),
        gates in prop::collection::vec((0..3, any::<[Index; 4]>()), 0..60),
        outputs in prop::collection::vec(any::<Index>(), 0..20),
        seed: u64,
    ) {
        let mut builder = Builder::new(garbler_bits, evaluator_bits).unwrap();
        let mut wires = vec![Wire::ZERO, Wire::ONE];
        wires.extend((0..garbler_bits).map(|i| builder.garbler_input(i)));
        wires.extend((0..evaluator_bits).map(|i| builder.evaluator_input(i)));
        for (kind, operands) in &gates {
            let [a, b, c, d] = operands.map(|operand| *operand.get(&wires));
            wires.push(match kind {
                0 => builder.and(a, b),
                1 => builder.xor(a, b),
                _ => builder.xor4([a, b, c, d]),
            });
        }
        let output_wires: Vec<_> = outputs.iter().map(|output| *output.get(&wires)).collect();
        let circuit = builder.finish(&output_wires).unwrap();

        let mut rng = StdRng::seed_from_u64(seed);
        let mut bits = |count| (0..count).map(|_| rng.random()).collect::<Vec<bool>>();
        let garbler_inputs = bits(garbler_bits);
        let instances: Vec<_> = (0..instances).map(|_| bits(evaluator_bits)).collect();
        let mut packed = Vec::new();
        for inputs in &instances {
            let mut values = [&[false, true], &garbler_inputs[..], inputs].concat();
            for (kind, operands) in &gates {
                let [a, b, c, d] = operands.map(|operand| *operand.get(&values));
                values.push([a & b, a ^ b, a ^ b ^ c ^ d][*kind as usize]);
            }
            let expected: Vec<_> = outputs.iter().map(|output| *output.get(&values)).collect();
            prop_assert_eq!(&circuit.compute(&garbler_inputs, inputs).unwrap(), &expected);
            packed.extend(expected.chunks(8).map(|bits| {
                (0..).zip(bits).map(|(shift, &bit)| u8::from(bit) << shift).sum::<u8>()
            }));
        }
        for garbling in Backend::supported() {
            for evaluating in Backend::supported() {
                let backends = [garbling, evaluating];
                let found = run_garbled(&circuit, &garbler_inputs, &instances, backends);
                prop_assert_eq!(&found, &packed, "{:?}", backends);
            }
        }
    }
}
