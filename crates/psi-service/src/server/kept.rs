//! Shares out the room for precomputed pools.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex},
};

use zeroize::Zeroizing;

use super::{
    Account, State,
    hosting::Secret,
    lock,
    state::{Draft, NewPool, Released},
};
use crate::{Error, Refusal, wire::PoolName};

const KEPT_POOLS: u64 = 16_384;
/// The parts of the store that a token, an anonymous party and all of those may fill.
const TOKEN_PART: u64 = 4;
const ANONYMOUS_PART: u64 = 64;
const ALL_ANONYMOUS_PART: u64 = 2;
/// A name starts with so many bytes that stand for its owner. The first bit says it is anonymous.
const OWNER: usize = 4;

/// A server's pools. Clones share them.
#[derive(Clone)]
pub(super) struct KeptPools(Arc<Inner>);

struct Inner {
    state: State,
    secret: Secret,
    bytes: u64,
    /// The pools that are being filled, and their sizes.
    reserved: Mutex<HashMap<PoolName, u64>>,
    /// Listing the pools is slow, so one request at a time does it.
    counting: tokio::sync::Mutex<()>,
}

/// A pool that is being written. It counts only once it is finished.
pub(super) struct Filling {
    draft: Box<dyn Draft>,
    _room: Room,
}

struct Room(KeptPools, PoolName);

impl KeptPools {
    pub(super) fn new(state: State, secret: Secret, bytes: u64) -> Self {
        let (reserved, counting) = Default::default();
        Self(Arc::new(Inner { state, secret, bytes, reserved, counting }))
    }

    /// A new name for a pool of this account.
    pub(super) fn name(&self, account: &Account) -> PoolName {
        let key = self.0.secret.derive("psi pool owner v1");
        let owner = blake3::keyed_hash(&key, account.party().as_bytes());
        let mut name: PoolName = rand::random();
        name[..OWNER].copy_from_slice(&owner.as_bytes()[..OWNER]);
        name[0] = (name[0] & 0x7f) | (u8::from(account.is_anonymous()) << 7);
        name
    }

    /// The header, which may be secret, comes back with every spend.
    pub(super) async fn create(
        &self,
        name: PoolName,
        header: Zeroizing<Vec<u8>>,
        slot_len: usize,
        slots: u64,
    ) -> Result<Filling, Error> {
        let Inner { state, secret, reserved, counting, .. } = &*self.0;
        let room = {
            let _alone = counting.lock().await;
            // Reservations are read first, so that a pool that is just being finished is seen.
            let mut held = lock(reserved).clone();
            held.extend(state.0.pools().await?);
            let bytes = slots * slot_len as u64;
            if !has_room(&held, name, bytes, self.0.bytes) {
                let reason = "it has no room for more of your precomputation; query without it";
                return Err(Refusal::Policy(reason.to_owned()).into());
            }
            lock(reserved).insert(name, bytes);
            Room(self.clone(), name)
        };
        let draft = state.0.create_pool(NewPool { name, header, slot_len }, secret).await?;
        Ok(Filling { draft, _room: room })
    }

    /// Records slots as spent for good, and gives them with the pool's header. Unless they are
    /// exactly the next ones, one side was restored or copied, and the pool becomes void.
    pub(super) async fn spend(
        &self,
        name: PoolName,
        slots: Range<u64>,
    ) -> Result<Option<Released>, Error> {
        self.0.state.0.spend(name, slots, &self.0.secret).await
    }

    pub(super) async fn void(&self, name: PoolName) -> Result<(), Error> {
        self.spend(name, u64::MAX..u64::MAX).await.map(drop)
    }
}

impl Filling {
    /// Appends the records of the next slots.
    pub(super) async fn push(&mut self, slots: u64, records: Vec<u8>) -> Result<(), Error> {
        self.draft.push(slots, records).await
    }

    pub(super) async fn finish(self) -> Result<(), Error> {
        self.draft.finish().await
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        lock(&self.0.0.reserved).remove(&self.1);
    }
}

/// An owner's first pool may be larger than its part, so that a raised budget can be used.
fn has_room(held: &HashMap<PoolName, u64>, name: PoolName, bytes: u64, capacity: u64) -> bool {
    let usage = |counted: &dyn Fn(&PoolName) -> bool| {
        let counted = held.iter().filter(|(name, _)| counted(name));
        counted.fold((1, bytes), |(pools, total), (_, bytes)| (pools + 1, total + bytes))
    };
    let fits = |(pools, bytes), part| pools <= KEPT_POOLS / part && bytes <= capacity / part;
    let anonymous = |name: &PoolName| name[0] >> 7 == 1;
    let own = usage(&|other| other[..OWNER] == name[..OWNER]);
    fits(usage(&|_| true), 1)
        && (!anonymous(&name) || fits(usage(&anonymous), ALL_ANONYMOUS_PART))
        && (own.0 == 1 || fits(own, if anonymous(&name) { ANONYMOUS_PART } else { TOKEN_PART }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn neither_a_token_nor_all_anonymous_clients_can_fill_the_store() {
        let pools = KeptPools::new(State::memory(), Secret::new(&[1; 32]), 6400);
        let create = async |account: &Account| {
            pools.create(pools.name(account), Vec::new().into(), 100, 1).await.ok()
        };
        let (greedy, mut unfinished) = (Account("greedy".into()), Vec::new());
        for _ in 0..20 {
            if let Some(mut filling) = create(&greedy).await {
                filling.push(1, vec![0; 100]).await.unwrap();
                filling.finish().await.unwrap();
            }
        }
        assert!((1..=16).contains(&pools.0.state.0.pools().await.unwrap().len()));
        for host in (0..100).flat_map(|host| [host; 2]) {
            unfinished.extend(create(&Account::anonymous(Some([192, 0, 2, host].into()))).await);
        }
        assert_eq!(unfinished.len(), 32);
        assert!(create(&Account("modest".into())).await.is_some());
        unfinished.clear();
        assert!(create(&Account::anonymous(None)).await.is_some());
    }
}
