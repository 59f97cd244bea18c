//! The client's role.

use std::{fmt, ops::Range, sync::Arc};

use psi_group::modular::{self, Modulus, Residues, U2048, U3072, U4096, Uint};
use rand_core::CryptoRng;
use subtle::ConditionallySelectable;
use zeroize::Zeroizing;

use super::{BATCH_LIMIT, Bits, EXPONENT, public::PublicKey};
use crate::{
    Error, Output, Pending, Querier,
    base::{Layout, Material},
};

/// The most slots in one precomputation.
const FILL_LIMIT: usize = 1024;

/// The bytes of the key's fingerprint that open each slot.
const KEY_ID_LEN: usize = 16;

/// The client of an [`RsaKey`](super::RsaKey).
#[derive(Clone, Debug)]
pub struct RsaQuerier(Arc<dyn Querier>);

impl RsaQuerier {
    /// A client of the key whose [`Key::public`](crate::Key::public) is `public`.
    ///
    /// Refuses a modulus of another size, with a small factor, or without a valid proof.
    pub fn new(bits: Bits, public: &[u8]) -> Result<Self, Error> {
        Ok(Self(match bits {
            Bits::Rsa2048 => Arc::new(PublicKey::<{ U2048::LIMBS }>::decode(public)?),
            Bits::Rsa3072 => Arc::new(PublicKey::<{ U3072::LIMBS }>::decode(public)?),
            Bits::Rsa4096 => Arc::new(PublicKey::<{ U4096::LIMBS }>::decode(public)?),
        }))
    }
}

impl Querier for RsaQuerier {
    fn batch_limit(&self) -> usize {
        self.0.batch_limit()
    }

    fn blind(
        &self,
        material: Option<Material>,
        items: &[&[u8]],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn Pending>, Vec<u8>), Error> {
        self.0.blind(material, items, rng)
    }

    fn local_layout(&self) -> Option<Layout> {
        self.0.local_layout()
    }

    fn precompute(&self, slots: Range<u64>, rng: &mut dyn CryptoRng) -> Result<Material, Error> {
        self.0.precompute(slots, rng)
    }
}

impl<const LIMBS: usize> Querier for PublicKey<LIMBS> {
    fn batch_limit(&self) -> usize {
        BATCH_LIMIT
    }

    fn blind(
        &self,
        material: Option<Material>,
        items: &[&[u8]],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Box<dyn Pending>, Vec<u8>), Error> {
        Error::expect_batch(items.len(), BATCH_LIMIT)?;
        let Blinds { powers, inverses } = match material {
            Some(material) => Blinds::decode(self, &material, items.len())?,
            None => Blinds::random(self, items.len(), rng)?,
        };
        let mut hashed = self.hash_items(items);
        let exposed = !self.modulus.all_invertible(&hashed);
        hashed.iter_mut().for_each(|value| value.conditional_assign(&Uint::ONE, exposed));
        let request = modular::encode(&self.modulus.mul_each(&hashed, &powers));
        Ok((Box::new(Blinded { key: self.clone(), hashed, inverses }), request))
    }

    fn local_layout(&self) -> Option<Layout> {
        let material_bytes = Blinds::<LIMBS>::SLOT_LEN;
        Some(Layout { items: 1, material_bytes, record_bytes: 0, fill_limit: FILL_LIMIT })
    }

    fn precompute(&self, slots: Range<u64>, rng: &mut dyn CryptoRng) -> Result<Material, Error> {
        let count = slots.end.saturating_sub(slots.start);
        if !(1..=FILL_LIMIT as u64).contains(&count) {
            return Err(Error::Misuse("a fill is empty or over the fill limit"));
        }
        Ok(Material::new(slots, Blinds::random(self, count as usize, rng)?.encode(self)))
    }
}

/// `r^e` and `1/r` for some uniform units `r`.
struct Blinds<const LIMBS: usize> {
    powers: Residues<LIMBS>,
    inverses: Residues<LIMBS>,
}

impl<const LIMBS: usize> Blinds<LIMBS> {
    /// A slot is the key's identifier, `r^e` and `1/r`.
    const SLOT_LEN: usize = KEY_ID_LEN + 2 * Modulus::<LIMBS>::BYTES;

    fn random(
        key: &PublicKey<LIMBS>,
        count: usize,
        rng: &mut dyn CryptoRng,
    ) -> Result<Self, Error> {
        let mut uniform = Zeroizing::new(vec![0; count * Modulus::<LIMBS>::UNIFORM_BYTES]);
        rng.fill_bytes(&mut uniform);
        let blinds = key.reduce_each(&uniform);
        let weak = Error::InvalidKey("the RSA modulus has a small factor");
        let inverses = key.modulus.invert_batch(&blinds).ok_or(weak)?;
        Ok(Self { powers: key.modulus.pow_public(&blinds, EXPONENT), inverses })
    }

    fn encode(&self, key: &PublicKey<LIMBS>) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.powers.len() * Self::SLOT_LEN);
        for (&power, &inverse) in self.powers.iter().zip(self.inverses.iter()) {
            bytes.extend_from_slice(&key.fingerprint[..KEY_ID_LEN]);
            bytes.extend_from_slice(&Zeroizing::new(modular::encode(&[power, inverse])));
        }
        bytes
    }

    /// Reads the first `count` slots. Those of another key would not hide an item under this one.
    fn decode(key: &PublicKey<LIMBS>, material: &Material, count: usize) -> Result<Self, Error> {
        let too_little = Error::Misuse("there is less material than there are items");
        let slots = material.bytes().get(..count * Self::SLOT_LEN).ok_or(too_little)?;
        let [mut powers, mut inverses] =
            [(); 2].map(|()| Zeroizing::new(Vec::with_capacity(count)));
        #[expect(clippy::chunks_exact_to_as_chunks, reason = "the length depends on a parameter")]
        for slot in slots.chunks_exact(Self::SLOT_LEN) {
            let pair = slot
                .strip_prefix(&key.fingerprint[..KEY_ID_LEN])
                .and_then(|pair| key.modulus.decode(pair))
                .ok_or(Error::Misuse("the material is damaged or belongs to another key"))?;
            powers.push(pair[0]);
            inverses.push(pair[1]);
        }
        Ok(Self { powers, inverses })
    }
}

/// What a request asked to have signed, and how to unblind the reply.
struct Blinded<const LIMBS: usize> {
    key: PublicKey<LIMBS>,
    hashed: Residues<LIMBS>,
    inverses: Residues<LIMBS>,
}

impl<const LIMBS: usize> Pending for Blinded<LIMBS> {
    fn finish(self: Box<Self>, items: &[&[u8]], reply: &[u8]) -> Result<Vec<Output>, Error> {
        let Self { key, hashed, inverses } = *self;
        Error::expect_blinded(items, hashed.len())?;
        let signatures = key.modulus.mul_each(&key.read(reply, items.len())?, &inverses);
        if !bool::from(key.verify(&signatures, &hashed)) {
            return Err(Error::Violation("it sent a wrong RSA signature"));
        }
        Ok(key.finalize(items, &signatures))
    }
}

impl<const LIMBS: usize> fmt::Debug for Blinded<LIMBS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Blinded(..)")
    }
}
