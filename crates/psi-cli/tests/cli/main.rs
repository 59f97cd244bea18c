//! The command line as a person meets it: real processes, real files, TLS on loopback.
#![cfg(unix)]

mod database;
mod guides;
mod job;
mod lookups;
mod ole;
mod operation;
mod precompute;
mod support;

#[test]
fn help_and_failures_read_as_in_the_transcripts() {
    trycmd::TestCases::new().case("tests/transcripts/*.trycmd");
}
