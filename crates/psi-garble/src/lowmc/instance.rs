//! The parameter sets.

/// The LowMC instances in table 2 of Kales et al., named by S-boxes a round (`M`) and rounds (`R`).
///
/// Blocks and keys have 128 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instance {
    /// (1): 1,638 AND gates, for 2^64 blocks a key.
    M42R13,
    /// (2): 1,209 AND gates, for 2^64 blocks a key.
    M31R13,
    /// (3): 624 AND gates, for 2^64 blocks a key. The paper recommends and measures this one.
    M1R208,
    /// (4): 576 AND gates, for 2^32 blocks a key.
    M1R192,
    /// (5): 861 AND gates, for any number of blocks.
    M1R287,
}

impl Instance {
    /// Every instance, in the order of the table.
    pub const ALL: [Self; 5] =
        [Self::M42R13, Self::M31R13, Self::M1R208, Self::M1R192, Self::M1R287];

    /// The S-boxes in each round.
    pub fn sboxes(self) -> usize {
        match self {
            Self::M42R13 => 42,
            Self::M31R13 => 31,
            Self::M1R208 | Self::M1R192 | Self::M1R287 => 1,
        }
    }

    /// The number of rounds.
    pub fn rounds(self) -> usize {
        match self {
            Self::M42R13 | Self::M31R13 => 13,
            Self::M1R208 => 208,
            Self::M1R192 => 192,
            Self::M1R287 => 287,
        }
    }
}
