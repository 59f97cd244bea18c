//! Every protocol and group by name, for programs that choose at run time.

use std::{fmt, str::FromStr, sync::Arc};

use psi_group::{Gls254, Group, Modp2048, Modp3072, P256, Ristretto255};
use rand_core::CryptoRng;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Key, Querier,
    commutative::{Exponent, Secret},
    dh::{DhKey, DhQuerier, Mode},
    gc::{Cipher, GcKey, GcQuerier},
    nr::{NrKey, NrQuerier},
    rsa::{Bits, RsaKey, RsaQuerier},
};

/// A protocol with its parameters. None has less than 112-bit security.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protocol {
    /// [`dh`](crate::dh), the default.
    Dh {
        /// The group.
        group: GroupName,
        /// Whether each reply proves that it was made with the published key.
        verifiable: bool,
    },
    /// [`commutative`](crate::commutative).
    CommutativeDh(GroupName),
    /// [`rsa`](crate::rsa).
    Rsa(Bits),
    /// [`nr`](crate::nr).
    Nr(GroupName),
    /// [`gc`](crate::gc).
    Gc(Cipher),
}

/// A group of `psi_group`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum GroupName {
    /// [`Ristretto255`].
    #[default]
    Ristretto255,
    /// [`P256`].
    P256,
    /// [`Gls254`].
    Gls254,
    /// [`Modp2048`].
    Modp2048,
    /// [`Modp3072`].
    Modp3072,
}

/// Evaluates an expression with `G` as the named group.
macro_rules! with_group {
    ($name:expr, $G:ident => $body:expr) => {
        with_group!($name, $G, $body, Ristretto255 P256 Gls254 Modp2048 Modp3072)
    };
    ($name:expr, $G:ident, $body:expr, $($group:ident)*) => {
        match $name {
            $(GroupName::$group => {
                type $G = $group;
                $body
            })*
        }
    };
}

impl Protocol {
    /// A new server key.
    pub fn generate(self, rng: &mut dyn CryptoRng) -> Arc<dyn Key> {
        match self {
            Self::Dh { group, verifiable } => {
                with_group!(group, G => Arc::new(DhKey::<G>::generate(mode(verifiable), rng)))
            }
            Self::CommutativeDh(group) => group.generate_exponent(rng),
            Self::Rsa(bits) => Arc::new(RsaKey::generate(bits, rng)),
            Self::Nr(group) => with_group!(group, G => Arc::new(NrKey::<G>::generate(rng))),
            Self::Gc(cipher) => Arc::new(GcKey::generate(cipher, rng)),
        }
    }

    /// The server key with this [`Key::secret`].
    pub fn key(self, secret: &[u8]) -> Result<Arc<dyn Key>, Error> {
        Ok(match self {
            Self::Dh { group, verifiable } => {
                with_group!(group, G => Arc::new(DhKey::<G>::from_secret(mode(verifiable), secret)?))
            }
            Self::CommutativeDh(group) => group.exponent(secret)?,
            Self::Rsa(bits) => Arc::new(RsaKey::from_secret(bits, secret)?),
            Self::Nr(group) => with_group!(group, G => Arc::new(NrKey::<G>::from_secret(secret)?)),
            Self::Gc(cipher) => Arc::new(GcKey::from_secret(cipher, secret)?),
        })
    }

    /// The client's role against a server with this [`Key::public`].
    ///
    /// Commutative Diffie-Hellman has none without a secret: use an [`Exponent`].
    pub fn querier(self, public: &[u8]) -> Result<Arc<dyn Querier>, Error> {
        Ok(match self {
            Self::Dh { group, verifiable } => {
                with_group!(group, G => Arc::new(DhQuerier::<G>::new(mode(verifiable), public)?))
            }
            Self::CommutativeDh(_) => return Err(Error::Misuse("this protocol needs an exponent")),
            Self::Rsa(bits) => Arc::new(RsaQuerier::new(bits, public)?),
            Self::Nr(group) => with_group!(group, G => Arc::new(NrQuerier::<G>::new())),
            Self::Gc(cipher) => Arc::new(GcQuerier::new(cipher)),
        })
    }

    /// The name without the parameters, such as `gc-aes`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dh { .. } => "dh",
            Self::CommutativeDh(_) => "commutative-dh",
            Self::Rsa(_) => "rsa",
            Self::Nr(_) => "nr",
            Self::Gc(Cipher::Aes) => "gc-aes",
            Self::Gc(_) => "gc-lowmc",
        }
    }

    /// The group, if the protocol has one.
    pub fn group(self) -> Option<GroupName> {
        match self {
            Self::Dh { group, .. } | Self::CommutativeDh(group) | Self::Nr(group) => Some(group),
            Self::Rsa(_) | Self::Gc(_) => None,
        }
    }

    /// The nominal security level.
    pub fn security_bits(self) -> u32 {
        match (self, self.group()) {
            (_, Some(group)) => with_group!(group, G => G::SECURITY_BITS),
            (Self::Rsa(bits), _) => bits.security_bits(),
            _ => 128,
        }
    }
}

impl Default for Protocol {
    fn default() -> Self {
        Self::Dh { group: GroupName::default(), verifiable: false }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match (self, self.group()) {
            (Self::Dh { verifiable: true, .. }, Some(group)) => write!(f, " ({group}, verifiable)"),
            (_, Some(group)) => write!(f, " ({group})"),
            (Self::Rsa(bits), _) => write!(f, " ({bits} bits)"),
            _ => Ok(()),
        }
    }
}

impl GroupName {
    /// Every group.
    pub const ALL: [Self; 5] =
        [Self::Ristretto255, Self::P256, Self::Gls254, Self::Modp2048, Self::Modp3072];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ristretto255 => "ristretto255",
            Self::P256 => "p256",
            Self::Gls254 => "gls254",
            Self::Modp2048 => "modp2048",
            Self::Modp3072 => "modp3072",
        }
    }

    /// The back end that large batches run on in this process.
    pub fn backend(self) -> &'static str {
        with_group!(self, G => G::backend())
    }

    /// A random exponent for commutative Diffie-Hellman.
    pub fn generate_exponent(self, rng: &mut dyn CryptoRng) -> Arc<dyn Exponent> {
        with_group!(self, G => Arc::new(Secret::<G>::generate(rng)))
    }

    /// The exponent with this [`Key::secret`].
    pub fn exponent(self, secret: &[u8]) -> Result<Arc<dyn Exponent>, Error> {
        Ok(with_group!(self, G => Arc::new(Secret::<G>::from_secret(secret)?)))
    }
}

/// Each kind of arithmetic, and the back end that its large batches run on in this process.
pub fn backends() -> impl Iterator<Item = (&'static str, &'static str)> {
    let others = [
        ("rsa", psi_group::modular::Backend::fastest().name()),
        ("aes", psi_block::lanes::Backend::detect().name()),
    ];
    GroupName::ALL.into_iter().map(|group| (group.name(), group.backend())).chain(others)
}

impl fmt::Display for GroupName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for GroupName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let group = Self::ALL.into_iter().find(|group| group.name() == name);
        group.ok_or(Error::Misuse("the groups are ristretto255, p256, gls254, modp2048, modp3072"))
    }
}

fn mode(verifiable: bool) -> Mode {
    if verifiable { Mode::Verifiable } else { Mode::Plain }
}
