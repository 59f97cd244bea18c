//! What a new set is like. Clients learn all of it from the server.

use std::str::FromStr;

use clap::ValueEnum;
use psi_records::ReadOptions;
use psi_service::{
    Cipher, Database, DatabaseBuilder, FilterKind, GroupName, Kind, Partitioning, Protocol, RsaBits,
};

use super::{InputArgs, one_of};
use crate::failure::Usage;

#[derive(clap::Args)]
#[command(next_help_heading = "The set")]
pub(crate) struct SetArgs {
    /// What the items are, which decides what counts as equal [default: auto]
    #[arg(long, value_parser = one_of([KindChoice(None)].into_iter().chain(Kind::ALL.map(|kind| KindChoice(Some(kind))))))]
    kind: Option<KindChoice>,

    /// A column whose value a client gets for its matches; repeat it for several
    #[arg(long, value_name = "NAME")]
    label_column: Vec<String>,

    /// The bytes that an item's labels are padded to [default: a little over the longest]
    #[arg(long, value_name = "BYTES")]
    pub(crate) label_size: Option<usize>,

    /// Split phone numbers by country code, so that a client can choose to fetch only some
    #[arg(long, conflicts_with = "partition_column")]
    partition_by_country: bool,

    /// Split the set by this column's values, up to 256
    #[arg(long, value_name = "NAME")]
    partition_column: Option<String>,

    /// Leave out the counts of HASH:count lines
    #[arg(long, conflicts_with_all = ["label_column", "label_size"])]
    no_labels: bool,

    #[command(flatten)]
    pub(crate) protocol: ProtocolArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The protocol")]
pub(crate) struct ProtocolArgs {
    /// The protocol [default: dh]
    #[arg(long)]
    protocol: Option<ProtocolName>,

    /// The group of dh, commutative-dh or nr [default: ristretto255]
    #[arg(long, value_parser = one_of(GroupName::ALL))]
    group: Option<GroupName>,

    /// With dh, prove that each reply was made with the set's key
    #[arg(long)]
    verifiable: bool,

    /// The size of rsa's modulus [default: 3072]
    #[arg(long, value_name = "BITS", value_parser = one_of(RsaBits::ALL))]
    rsa_bits: Option<RsaBits>,

    /// The S-boxes and rounds of gc-lowmc [default: m1-r208]
    #[arg(long, value_name = "INSTANCE")]
    lowmc: Option<LowMc>,

    /// The filter that clients download [default: golomb]
    #[arg(long, value_parser = one_of(FilterKind::ALL))]
    filter: Option<FilterKind>,

    /// A lookup falsely matches once in 2^N [default: 40]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    fpp_bits: Option<u8>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ProtocolName {
    Dh,
    CommutativeDh,
    Rsa,
    Nr,
    GcAes,
    GcLowmc,
    Ole,
}

#[derive(Clone, Copy, ValueEnum)]
enum LowMc {
    #[value(name = "m42-r13")]
    M42R13,
    #[value(name = "m31-r13")]
    M31R13,
    #[value(name = "m1-r208")]
    M1R208,
    #[value(name = "m1-r192")]
    M1R192,
    #[value(name = "m1-r287")]
    M1R287,
}

/// A kind, or `auto`.
#[derive(Clone, Copy)]
struct KindChoice(Option<Kind>);

impl SetArgs {
    /// Whether the protocol is ole, which takes none of a database's settings.
    pub(crate) fn is_ole(&self) -> Result<bool, Usage> {
        let protocol = &self.protocol;
        let given = [
            (!self.label_column.is_empty(), "--label-column"),
            (self.label_size.is_some(), "--label-size"),
            (self.partition_by_country, "--partition-by-country"),
            (self.partition_column.is_some(), "--partition-column"),
            (protocol.group.is_some(), "--group"),
            (protocol.verifiable, "--verifiable"),
            (protocol.rsa_bits.is_some(), "--rsa-bits"),
            (protocol.lowmc.is_some(), "--lowmc"),
            (protocol.filter.is_some(), "--filter"),
            (protocol.fpp_bits.is_some(), "--fpp-bits"),
        ];
        match (protocol.protocol == Some(ProtocolName::Ole), given.iter().find(|(given, _)| *given))
        {
            (true, Some((_, flag))) => Err(Usage(format!(
                "{flag} does not apply to ole, which has no database, labels or filter; use dh"
            ))),
            (ole, _) => Ok(ole),
        }
    }

    /// Takes the partition column's name off the end of the label names that the input gave.
    pub(crate) fn partitioning(&self, label_names: &mut Vec<String>) -> Option<Partitioning> {
        let column = self.partition_column.as_ref().and_then(|_| label_names.pop());
        column
            .map(Partitioning::Column)
            .or(self.partition_by_country.then_some(Partitioning::Country))
    }

    pub(crate) fn read_options(&self, input: &InputArgs) -> ReadOptions {
        // The partition's column is read as one more label.
        let columns =
            Vec::from_iter(self.label_column.iter().chain(&self.partition_column).cloned());
        let chosen = self.no_labels || !columns.is_empty();
        ReadOptions {
            kind: self.kind.and_then(|choice| choice.0),
            label_columns: chosen.then_some(columns),
            ..input.options()
        }
    }
}

impl ProtocolArgs {
    pub(crate) fn builder(&self) -> Result<DatabaseBuilder, Usage> {
        let builder = Database::builder().protocol(self.protocol()?);
        let builder = builder.filter(self.filter.unwrap_or_default());
        Ok(self.fpp_bits.into_iter().fold(builder, DatabaseBuilder::fpp_bits))
    }

    pub(crate) fn is_commutative(&self) -> bool {
        self.protocol == Some(ProtocolName::CommutativeDh)
    }

    fn protocol(&self) -> Result<Protocol, Usage> {
        let name = self.protocol.unwrap_or(ProtocolName::Dh);
        let group = self.group.unwrap_or_default();
        let protocol = match name {
            ProtocolName::Dh => Protocol::Dh { group, verifiable: self.verifiable },
            ProtocolName::CommutativeDh => Protocol::CommutativeDh(group),
            ProtocolName::Rsa => Protocol::Rsa(self.rsa_bits.unwrap_or_default()),
            ProtocolName::Ole => {
                return Err(Usage::new(
                    "ole has no database; use psi-cli server --input FILE --protocol ole",
                ));
            }
            ProtocolName::Nr => Protocol::Nr(group),
            ProtocolName::GcAes => Protocol::Gc(Cipher::Aes),
            ProtocolName::GcLowmc => Protocol::Gc(self.lowmc.map_or(Cipher::LOWMC, LowMc::cipher)),
        };
        let misplaced = [
            (self.group.is_some() && protocol.group().is_none(), "--group"),
            (self.verifiable && name != ProtocolName::Dh, "--verifiable"),
            (self.rsa_bits.is_some() && name != ProtocolName::Rsa, "--rsa-bits"),
            (self.lowmc.is_some() && name != ProtocolName::GcLowmc, "--lowmc"),
        ];
        match misplaced.iter().find(|(misplaced, _)| *misplaced) {
            Some((_, flag)) => {
                Err(Usage(format!("{flag} does not apply to {}; see --protocol", protocol.name())))
            }
            None => Ok(protocol),
        }
    }
}

impl LowMc {
    fn cipher(self) -> Cipher {
        match self {
            Self::M42R13 => Cipher::LowMcM42R13,
            Self::M31R13 => Cipher::LowMcM31R13,
            Self::M1R208 => Cipher::LowMcM1R208,
            Self::M1R192 => Cipher::LowMcM1R192,
            Self::M1R287 => Cipher::LowMcM1R287,
        }
    }
}

impl FromStr for KindChoice {
    type Err = <Kind as FromStr>::Err;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        (name != "auto").then(|| name.parse()).transpose().map(Self)
    }
}

impl std::fmt::Display for KindChoice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.0.map_or("auto", Kind::name))
    }
}
