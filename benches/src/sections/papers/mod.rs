//! The papers' tables, with each published figure beside ours.
//!
//! Both parties run in this process, over links with the papers' bandwidths and delays.

mod bars;
mod cell;
pub(super) mod charts;
mod decristofaro;
mod kales;
mod kiss;
mod resende;
mod rig;

use anyhow::Result;

pub(super) fn run() -> Result<()> {
    println!(
        "\nEach cell has our figure, then the paper's in brackets. The papers used other machines, \
         and Kales et al. a phone as the client. Our parties share this machine's {} threads, and \
         use TLS only through the command line.\n\n\
         **A figure after `~` is an estimate, not a measurement.** For a set too large to build, it \
         is scaled from the largest that was. For a link that would be busy for over {} s, it is \
         the time on the row's fastest link plus the time that the measured bytes take longer.",
        rayon::current_num_threads(),
        rig::LONGEST_TRANSFER,
    );
    kales::run()?;
    kiss::run()?;
    resende::run()?;
    decristofaro::run()
}
