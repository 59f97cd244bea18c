//! An epoch with its secrets decoded.

use std::{collections::BTreeSet, fmt, sync::Arc};

use psi_oprf::{Key, Protocol, commutative::Exponent};
use psi_store::{Description, Epoch, Shape, Store};
use zeroize::Zeroizing;

use crate::{Error, Info, about::About};

/// What a session works with from start to end.
#[derive(Debug)]
pub(crate) struct Served {
    pub(crate) epoch: Epoch,
    pub(crate) keys: Keys,
    pub(crate) partitions: BTreeSet<u16>,
}

/// Everything about a set that only a rebuild or a rotation changes.
#[derive(Clone)]
pub(crate) struct Keys {
    pub(crate) about: About,
    pub(crate) shape: Shape,
    pub(crate) key: Arc<dyn Key>,
    /// The same key, if the protocol is commutative Diffie-Hellman.
    pub(crate) exponent: Option<Arc<dyn Exponent>>,
    /// The TLS key and the default token derive from this, so the address persists.
    pub(crate) identity: Zeroizing<[u8; 32]>,
}

impl Served {
    pub(super) fn new(epoch: Epoch, earlier: Option<&Self>) -> Result<Self, Error> {
        let manifest = epoch.manifest();
        let same_keys = |earlier: &&Self| {
            let before = earlier.epoch.manifest();
            (earlier.epoch.secret(), &before.about, before.shape)
                == (epoch.secret(), &manifest.about, manifest.shape)
        };
        let keys = match earlier.filter(same_keys) {
            Some(earlier) => earlier.keys.clone(),
            None => {
                let about = About::of(manifest)?;
                let (identity, key) =
                    epoch.secret().split_first_chunk().ok_or(Error::Incompatible)?;
                Keys::new(about.protocol.key(key)?, about, manifest.shape, (*identity).into())?
            }
        };
        Ok(Self { partitions: manifest.partitions(), epoch, keys })
    }

    pub(crate) fn info(&self) -> Info {
        self.keys.about.info(self.epoch.manifest())
    }

    /// For a cipher with a data limit: checks that these items can enter the set within it.
    pub(crate) fn check_data_limit(&self, store: &Store, adding: u64) -> Result<(), Error> {
        match self.keys.key.data_limit() {
            Some(_) => self.check_uses(store.raise_uses(&self.epoch, 0)?.saturating_add(adding)),
            None => Ok(()),
        }
    }

    /// Checks that so many uses of the key, and all items that ever entered the set, are within
    /// its data limit.
    pub(crate) fn check_uses(&self, uses: u64) -> Result<(), Error> {
        let total = uses.saturating_add(self.epoch.ever_added());
        let passed = self.keys.key.data_limit().filter(|&limit| total > limit);
        passed.map_or(Ok(()), |limit| Err(Error::DataLimit(limit)))
    }
}

impl Keys {
    /// Fills in the parts of `about` that follow from the key.
    pub(super) fn new(
        key: Arc<dyn Key>,
        mut about: About,
        mut shape: Shape,
        identity: Zeroizing<[u8; 32]>,
    ) -> Result<Self, Error> {
        let hash = blake3::derive_key("psi key id v1", &key.secret());
        about.key_id = *hash.first_chunk().expect("the hash is longer");
        let exponent = match about.protocol {
            Protocol::CommutativeDh(group) => Some(group.exponent(&key.secret())?),
            _ => None,
        };
        if let Some(exponent) = &exponent {
            (shape.filter, shape.value_len) = (None, exponent.element_len() as u16);
        }
        Ok(Self { about, shape, key, exponent, identity })
    }

    pub(super) fn rotated(&self) -> Result<Self, Error> {
        let key = self.about.protocol.generate(&mut rand::rng());
        Self::new(key, self.about.clone(), self.shape, self.identity.clone())
    }

    pub(super) fn description(&self) -> Description {
        let about = About { public_key: self.key.public(), ..self.about.clone() };
        Description {
            shape: self.shape,
            about: postcard::to_vec(&about).expect("the description serializes"),
            secret: [&self.identity[..], &self.key.secret()].concat().into(),
        }
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keys").field("about", &self.about).finish_non_exhaustive()
    }
}
