//! Kiss, Liu, Schneider, Asokan and Pinkas, "Private Set Intersection for Unequal Set Sizes with
//! Mobile Applications" (2017), tables 3 and 5.

use anyhow::Result;
use psi_benches::{inputs::capped_bits, measure::once};
use psi_filter::Params;
use psi_service::{Cipher, FilterKind, GroupName, Protocol, RsaBits};

use super::{
    cell::{Cell, Comparison, KIB},
    rig::Rig,
};

const SET_BITS: u32 = 20;
const PRECOMPUTED: u64 = 1024;
const UPDATED: u64 = 128;
/// The paper's lower error rate, 10^-9.
const FPP_BITS: u8 = 30;

struct Published {
    protocol: Protocol,
    /// The size of the set that we build.
    built_bits: u32,
    /// Table 3: base, encryption plus filter, online, update.
    milliseconds: [f64; 4],
    /// Table 5: base, setup, online, storage, update.
    kibibytes: [f64; 5],
}

/// The paper's curve has 284-bit points; P-256 is our nearest.
const PUBLISHED: [Published; 5] = [
    Published {
        protocol: Protocol::Rsa(RsaBits::Rsa2048),
        built_bits: 11,
        milliseconds: [56.0, 3_441_906.0 + 767.0, 7.38, 0.15],
        kibibytes: [0.0, 5521.0, 0.5, 6034.0, 0.031],
    },
    Published {
        protocol: Protocol::CommutativeDh(GroupName::Modp2048),
        built_bits: 10,
        milliseconds: [1.0, 462_496.0 + 648.0, 3.49, 0.15],
        kibibytes: [0.0, 262_144.0, 0.5, 5521.0, 0.031],
    },
    Published {
        protocol: Protocol::CommutativeDh(GroupName::P256),
        built_bits: 14,
        milliseconds: [1.0, 1_325_400.0 + 648.0, 2.91, 0.15],
        kibibytes: [0.0, 36_352.0, 0.1, 5521.0, 0.031],
    },
    Published {
        protocol: Protocol::Nr(GroupName::Modp2048),
        built_bits: 12,
        milliseconds: [119.0, 758_400.0 + 767.0, 10.82, 0.15],
        kibibytes: [4201.0, 5521.0, 4.0, 7585.0, 0.031],
    },
    Published {
        protocol: Protocol::Gc(Cipher::Aes),
        built_bits: SET_BITS,
        milliseconds: [1312.0, 70.0 + 767.0, 2.49, 0.09],
        kibibytes: [181_482.0, 5521.0, 4.0, 182_817.0, 0.016],
    },
];

pub(super) fn run() -> Result<()> {
    let table = Comparison::new(
        "Kiss et al., tables 3 and 5: the filter of 2^20 random digests, beside their Bloom filter",
        ["filter", "10^-3, ms", "10^-9, ms", "10^-3, KiB", "10^-9, KiB"],
    );
    let bloom = filter(&table, FilterKind::Bloom)?;
    filter(&table, FilterKind::Golomb)?;

    let table = Comparison::new(
        "Kiss et al., table 3: 2^20 items in a Bloom filter at 10^-9, CPU ms of both parties",
        ["protocol", "base, 1,024 items", "setup", "online, one item", "update, an item of 128"],
    );
    let mut traffic = Vec::new();
    for Published { protocol, built_bits, milliseconds, kibibytes } in PUBLISHED {
        let rig = Rig::with_filter(protocol, built_bits, FilterKind::Bloom, FPP_BITS)?;
        let full_size = |value| Cell::measured(value).scaled(rig.bits, SET_BITS);
        // These hardly depend on the set's size, but only a full set gives a measurement.
        let as_is = if rig.bits == SET_BITS { Cell::measured } else { Cell::estimated };
        let (download, base) = (rig.download(None)?, rig.base(None, PRECOMPUTED)?);
        let stored = Cell::measured(rig.material()?) + bloom;
        let (online, update) = (rig.query(None, 1)?, rig.update(UPDATED)?);

        let seconds = [
            Cell::measured(base.time.cpu),
            full_size(rig.setup.cpu + download.time.cpu),
            as_is(online.time.cpu),
            as_is(update.time.cpu / UPDATED as f64),
        ];
        table.row(&protocol.to_string(), seconds.map(|cell| cell * 1e3), milliseconds);
        let sends_elements = matches!(protocol, Protocol::CommutativeDh(_));
        let bytes = [
            Cell::measured(base.bytes()),
            if sends_elements { full_size(download.bytes()) } else { bloom },
            Cell::measured(online.bytes()),
            stored,
            as_is(update.bytes() / UPDATED as f64),
        ];
        traffic.push((protocol, bytes.map(|cell| cell / KIB), kibibytes));
    }

    let table = Comparison::new(
        "Kiss et al., table 5: the same runs, with the filter of random digests above, KiB",
        ["protocol", "base", "setup", "online", "client's storage", "update"],
    );
    for (protocol, ours, published) in traffic {
        table.row(&protocol.to_string(), ours, published);
    }
    Ok(())
}

/// Prints a filter's row, sorting included, and gives its bytes at the lower error rate.
fn filter(table: &Comparison<5>, kind: FilterKind) -> Result<Cell> {
    let bits = capped_bits(SET_BITS);
    let build = |fpp_bits| {
        let mut digests: Vec<u128> = (0..1 << bits).map(|_| rand::random()).collect();
        let (built, time) = once(|| {
            digests.sort_unstable();
            Params::fit(kind, fpp_bits, &digests)
        });
        let figures = [time.cpu * 1e3, built?.1.len() as f64];
        anyhow::Ok(figures.map(|value| Cell::measured(value).scaled(bits, SET_BITS)))
    };
    let ([loose_time, loose_bytes], [time, bytes]) = (build(10)?, build(FPP_BITS)?);
    let ours = [loose_time, time, loose_bytes / KIB, bytes / KIB];
    table.row(&kind.to_string(), ours, [309.0, 767.0, 1840.0, 5521.0]);
    Ok(bytes)
}
