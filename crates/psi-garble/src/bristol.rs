//! The Bristol Fashion text format.
//!
//! Three header lines give the numbers of gates and wires, the widths of the input values and the
//! widths of the output values. Each further line is a gate: its numbers of inputs and outputs,
//! those wires, and its name. Inputs are the first wires and outputs the last.

use crate::{Builder, Circuit, Error, Wire};

impl Circuit {
    /// Reads a circuit in Bristol Fashion, with the gates XOR, AND, MAND, INV, EQ and EQW.
    ///
    /// The first `garbler_values` input values are the garbler's and the rest the evaluator's.
    /// Time and memory are linear in the length of `text`, whatever its header claims.
    ///
    /// ```
    /// # use psi_garble::Circuit;
    /// let half_adder = "2 4\n2 1 1\n1 2\n\n2 1 0 1 2 XOR\n2 1 0 1 3 AND\n";
    /// let circuit = Circuit::from_bristol(half_adder, 1)?;
    /// assert_eq!(circuit.compute(&[true], &[true])?, [false, true]);
    /// # Ok::<(), psi_garble::Error>(())
    /// ```
    pub fn from_bristol(text: &str, garbler_values: usize) -> Result<Self, Error> {
        let mut lines = Lines { rest: text.lines(), number: 0 };
        parse(&mut lines, text.len(), garbler_values).map_err(|fault| match fault {
            Fault::Syntax(problem) => Error::Bristol { line: lines.number.max(1), problem },
            Fault::Circuit(error) => error,
        })
    }
}

/// Keeps the numbers of wires within the builder's 32 bits.
const MAX_TEXT_BYTES: usize = 1 << 30;

enum Fault {
    Syntax(&'static str),
    Circuit(Error),
}

impl From<&'static str> for Fault {
    fn from(problem: &'static str) -> Self {
        Self::Syntax(problem)
    }
}

/// The lines that are not blank.
struct Lines<'a> {
    rest: std::str::Lines<'a>,
    number: usize,
}

impl<'a> Lines<'a> {
    fn next(&mut self) -> Result<&'a str, &'static str> {
        for line in self.rest.by_ref().map(str::trim) {
            self.number += 1;
            if !line.is_empty() {
                return Ok(line);
            }
        }
        Err("the text ends too soon")
    }
}

fn parse(lines: &mut Lines, bytes: usize, garbler_values: usize) -> Result<Circuit, Fault> {
    if bytes > MAX_TEXT_BYTES {
        return Err("the text is longer than 1 GiB".into());
    }
    let [gates, wire_count] = numbers(lines.next()?)?[..] else {
        return Err("expected the numbers of gates and wires".into());
    };
    // A wire that is not an input takes at least a digit and a space to define.
    if wire_count > 2 * Circuit::MAX_WIDTH + bytes / 2 {
        return Err("the text is too short for this many wires".into());
    }

    let input_widths = widths(lines.next()?)?;
    let (garbler, evaluator) = input_widths
        .split_at_checked(garbler_values)
        .ok_or("there are fewer input values than the garbler is to have")?;
    let (garbler, evaluator) = (total(garbler), total(evaluator));
    let mut builder = Builder::new(garbler, evaluator).map_err(Fault::Circuit)?;
    if garbler + evaluator > wire_count {
        return Err("there are more inputs than wires".into());
    }
    let mut wires: Vec<_> = (0..garbler).map(|i| Some(builder.garbler_input(i))).collect();
    wires.extend((0..evaluator).map(|i| Some(builder.evaluator_input(i))));
    wires.resize(wire_count, None);

    let first_output = wire_count
        .checked_sub(total(&widths(lines.next()?)?))
        .ok_or("there are more outputs than wires")?;
    for _ in 0..gates {
        add_gate(lines.next()?, &mut builder, &mut wires)?;
    }
    if lines.next().is_ok() {
        return Err("there are more gates than the header says".into());
    }
    let outputs: Option<Vec<_>> = wires[first_output..].iter().copied().collect();
    builder.finish(&outputs.ok_or("an output wire is never set")?).map_err(Fault::Circuit)
}

fn add_gate(
    line: &str,
    builder: &mut Builder,
    wires: &mut [Option<Wire>],
) -> Result<(), &'static str> {
    let (operands, name) = line.rsplit_once([' ', '\t']).ok_or("expected a gate")?;
    let [input_count, output_count, ref operands @ ..] = numbers(operands)?[..] else {
        return Err("expected the gate's numbers of inputs and outputs");
    };
    if input_count.checked_add(output_count) != Some(operands.len()) {
        return Err("the gate does not list as many wires as it says");
    }
    let (inputs, outputs) = operands.split_at(input_count);
    let read = |index: usize| {
        wires.get(index).copied().flatten().ok_or("the gate reads a wire that is not set")
    };
    let results = match (name, inputs, output_count) {
        ("XOR", &[a, b], 1) => vec![builder.xor(read(a)?, read(b)?)],
        ("AND", &[a, b], 1) => vec![builder.and(read(a)?, read(b)?)],
        ("INV", &[a], 1) => vec![builder.not(read(a)?)],
        ("EQW", &[a], 1) => vec![read(a)?],
        ("EQ", [0], 1) => vec![Wire::ZERO],
        ("EQ", [1], 1) => vec![Wire::ONE],
        ("MAND", _, count) if inputs.len() == 2 * count => (inputs.iter().zip(&inputs[count..]))
            .map(|(&a, &b)| Ok(builder.and(read(a)?, read(b)?)))
            .collect::<Result<_, &str>>()?,
        _ => return Err("there is no gate of this name and shape"),
    };
    for (&index, result) in outputs.iter().zip(results) {
        *wires.get_mut(index).ok_or("the gate sets a wire that does not exist")? = Some(result);
    }
    Ok(())
}

fn widths(line: &str) -> Result<Vec<usize>, &'static str> {
    match numbers(line)?.split_first() {
        Some((&count, widths)) if count == widths.len() => Ok(widths.to_vec()),
        _ => Err("expected a number of values and the width of each"),
    }
}

fn total(widths: &[usize]) -> usize {
    widths.iter().fold(0, |sum, &width| sum.saturating_add(width))
}

fn numbers(text: &str) -> Result<Vec<usize>, &'static str> {
    text.split_ascii_whitespace().map(|word| word.parse().or(Err("expected a number"))).collect()
}
