//! Reading Bristol Fashion, well formed and not.

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use psi_garble::{Circuit, Error};

/// Adds two 2-bit numbers, then gives the constants 0 and 1 and the complement of the first bit.
const ADDER: &str = "11 16
2 2 2
2 3 3

4 2 0 1 2 3 4 5 MAND
2 1 1 3 6 XOR
2 1 4 6 7 AND
2 1 5 7 8 XOR
2 1 0 2 9 XOR
1 1 9 10 EQW
2 1 4 6 11 XOR
1 1 8 12 EQW
1 1 0 13 EQ
1 1 1 14 EQ
1 1 0 15 INV
";

fn bits(value: u8, count: u8) -> Vec<bool> {
    (0..count).map(|bit| value >> bit & 1 == 1).collect()
}

#[test]
fn reads_every_kind_of_gate_for_any_split_of_the_inputs() {
    for text in [ADDER.to_owned(), ADDER.replace('\n', " \r\n")] {
        for garbler_values in 0..=2 {
            let circuit = Circuit::from_bristol(&text, garbler_values).unwrap();
            assert_eq!(circuit.and_gates(), 3);
            for input in 0..16 {
                let inputs = bits(input, 4);
                let (garbler, evaluator) = inputs.split_at(2 * garbler_values);
                let expected = [bits(input % 4 + input / 4, 3), vec![false, true, !inputs[0]]];
                assert_eq!(circuit.compute(garbler, evaluator).unwrap(), expected.concat());
            }
        }
    }
}

#[test]
fn names_the_line_and_the_problem() {
    let cases = [
        ("11 16", "11 999999999", 1, "too short"),
        ("11 16", "12 16", 15, "ends too soon"),
        ("11 16", "10 16", 15, "more gates"),
        ("11 16", "11 17", 15, "never set"),
        ("2 2 2", "2 2", 2, "width of each"),
        ("2 2 2", "2 2 20", 2, "more inputs"),
        ("2 3 3", "2 3 30", 3, "more outputs"),
        ("1 3 6 XOR", "1 7 6 XOR", 6, "not set"),
        ("1 3 6 XOR", "1 3 16 XOR", 6, "does not exist"),
        ("1 3 6 XOR", "1 3 XOR", 6, "as many wires"),
        ("1 3 6 XOR", "1 -3 6 XOR", 6, "a number"),
        ("1 3 6 XOR", "1 3 6 OR", 6, "no gate"),
        ("1 14 EQ", "2 14 EQ", 14, "no gate"),
    ];
    for (good, bad, expected_line, words) in cases {
        let error = Circuit::from_bristol(&ADDER.replacen(good, bad, 1), 1).unwrap_err();
        let Error::Bristol { line, problem } = error else { panic!("{bad}: {error}") };
        assert!(line == expected_line && problem.contains(words), "{bad}: {error}");
    }
    assert!(matches!(Circuit::from_bristol(ADDER, 3), Err(Error::Bristol { line: 2, .. })));
    assert_eq!(Circuit::from_bristol("0 70000\n1 70000\n0", 0).unwrap_err(), Error::TooWide);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn damaged_text_is_refused_or_gives_a_circuit_that_runs(
        edits in prop::collection::vec(
            (any::<Index>(), "[0-9]|1[0-9]|18446744073709551615|4294967296|MAND|EQ|é|\n|"),
            1..3,
        ),
    ) {
        let mut words: Vec<_> = ADDER.split(' ').collect();
        for (place, word) in &edits {
            *place.get_mut(&mut words) = word;
        }
        if let Ok(circuit) = Circuit::from_bristol(&words.join(" "), 1) {
            let garbler = vec![true; circuit.garbler_inputs()];
            let outputs = circuit.compute(&garbler, &vec![true; circuit.evaluator_inputs()]);
            prop_assert_eq!(outputs.unwrap().len(), circuit.outputs());
        }
    }
}
