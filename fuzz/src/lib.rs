//! Fuzz targets for every decoder of a peer's or a file's bytes.
//!
//! `cargo xtask fuzz` runs them under libFuzzer, and `tests/seeded.rs` on seeded mutations. Nothing
//! here opens a socket: sessions run over pipes in memory, and files are in temporary directories.

mod files;
mod input;
mod mutate;
mod sessions;
mod sets;
mod targets;

use std::{panic, thread};

pub use mutate::mutate;
pub use targets::TARGETS;

/// Related decoders. An input's first byte chooses one, and the rest is that decoder's.
#[derive(Debug)]
pub struct Target {
    /// Its name on the command line.
    pub name: &'static str,
    decoders: &'static [Decoder],
}

#[derive(Debug)]
struct Decoder {
    /// Gives `None` if the input is refused, and panics on a finding.
    run: fn(&[u8]) -> Option<()>,
    seeds: fn() -> Vec<Vec<u8>>,
    /// How many mutations the seeded test can afford.
    mutations: usize,
}

impl Target {
    /// Whether the input is accepted. A panic is a finding.
    pub fn run(&self, input: &[u8]) -> bool {
        input
            .split_first()
            .is_some_and(|(choice, rest)| (self.decoder(*choice).run)(rest).is_some())
    }

    /// Valid inputs, for each decoder in turn.
    pub fn seeds(&self) -> Vec<Vec<u8>> {
        let decoders = (0..).zip(self.decoders);
        decoders.flat_map(|(choice, decoder)| input::behind(&[choice], (decoder.seeds)())).collect()
    }

    /// How many mutations the seeded test gives the decoder that this first byte chooses.
    pub fn mutations(&self, choice: u8) -> usize {
        self.decoder(choice).mutations
    }

    fn decoder(&self, choice: u8) -> &Decoder {
        &self.decoders[usize::from(choice) % self.decoders.len()]
    }
}

/// Calls `found` after each panic that is a finding, even if a task or a thread would swallow it.
///
/// Those of the xlsx and Parquet libraries are not: `psi-records` runs them on a thread of their
/// own, and reports a damaged file.
pub fn on_panic(found: fn()) {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let ours = panic.location().is_some_and(|place| place.file().starts_with("crates"));
        if ours || !matches!(thread::current().name(), Some("xlsx" | "Parquet")) {
            report(panic);
            found();
        }
    }));
}
