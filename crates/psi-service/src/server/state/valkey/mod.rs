//! The state of replicas, in Valkey or Redis. Each step is one Lua script, and so atomic.
//!
//! Valkey is trusted to count, but not with secrets: a pool's seed and records are encrypted and
//! authenticated under a key that derives from the database's secret.

mod link;

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use aes_gcm_siv::{AeadInOut, Aes256GcmSiv, KeyInit, Nonce, Tag};
use async_trait::async_trait;
use psi_store::{Charge, Ledger, Spent, Verdict};
use redis::Cmd;
use zeroize::Zeroizing;

use self::link::Link;
use super::{Backend, Draft, NewPool, POOL_KEPT, Released};
use crate::{
    Error,
    about::KeyId,
    server::{hosting::Secret, tokens::TokenHash},
    wire::PoolName,
};

/// Lua counts in doubles, which are exact up to twice this.
const LARGEST: u64 = 1 << 52;
/// The slots whose records share a field.
const CHUNK: u64 = 256;
/// The seconds after which the pool of a replica that died while filling it is removed.
const UNFINISHED: u64 = 3600;
/// The number under which a pool's header is sealed; chunks have their own.
const HEADER: u64 = u64::MAX;

const POOLS: &str = include_str!("pools.lua");

pub(super) struct Valkey(Arc<Link>);

/// Seals the parts of one pool. The key is the pool's own, so a part's number can be its nonce.
struct Sealer(Aes256GcmSiv);

struct Upload {
    link: Arc<Link>,
    pool: NewPool,
    sealer: Sealer,
    slots: u64,
    chunks: u64,
    unsent: Vec<u8>,
    finished: bool,
}

impl Valkey {
    pub(super) fn new(url: &str) -> Result<Self, Error> {
        Ok(Self(Link::new(url)?.into()))
    }

    /// Reads the records of slots that this caller has spent, and removes those of no more use.
    async fn records(
        &self,
        name: PoolName,
        sealer: &Sealer,
        slots: Range<u64>,
        slot_len: usize,
    ) -> Result<Option<Spent>, Error> {
        let (key, mut records) = (key("pool", &name), Vec::<u8>::new());
        let needed = slot_len > 0 && !slots.is_empty();
        for chunk in (slots.start / CHUNK..slots.end.div_ceil(CHUNK)).filter(|_| needed) {
            let sealed: Option<_> = self.0.ask(redis::cmd("HGET").arg(&key).arg(chunk)).await?;
            let Some(bytes) = sealed.and_then(|sealed| sealer.open(chunk, sealed)) else {
                return Ok(None);
            };
            let first = chunk * CHUNK;
            let offset = |slot: u64| (slot.clamp(first, first + CHUNK) - first) as usize * slot_len;
            records.extend(bytes.get(offset(slots.start)..offset(slots.end)).unwrap_or_default());
            if first + CHUNK <= slots.end {
                self.0.ask::<()>(redis::cmd("HDEL").arg(&key).arg(chunk)).await?;
            }
        }
        Ok(Spent::new(slots, slot_len, records.into()))
    }
}

#[async_trait]
impl Backend for Valkey {
    /// A write, since a primary that has been demoted still answers reads.
    async fn check(&self) -> Result<(), Error> {
        self.0.ask(redis::cmd("SET").arg("psi:alive").arg(1)).await
    }

    async fn charge(&self, charge: Charge) -> Result<Verdict, Error> {
        let mut command = script(include_str!("charge.lua"), charge.counters.len());
        charge.counters.iter().for_each(|(name, _)| _ = command.arg(key("budget", name)));
        command.arg(charge.amount.min(LARGEST + 1)).arg(Ledger::DAY);
        charge.counters.iter().for_each(|(_, limit)| _ = command.arg(LARGEST.min(*limit)));
        match self.0.ask::<Option<(usize, u64, u64)>>(&command).await? {
            None => Ok(Verdict::Charged),
            Some((counter, left, refills_in_seconds)) if counter < charge.counters.len() => {
                Ok(Verdict::Short { counter, left, refills_in_seconds })
            }
            Some(_) => Err(self.0.failure("an invalid reply")),
        }
    }

    async fn revoked(&self, mut all: BTreeSet<TokenHash>) -> Result<BTreeSet<TokenHash>, Error> {
        let known: Vec<Vec<u8>> = self.0.ask(redis::cmd("SMEMBERS").arg("psi:revoked")).await?;
        let known = BTreeSet::from_iter(known.into_iter().flat_map(TokenHash::try_from));
        for new in all.difference(&known) {
            self.0.ask::<()>(redis::cmd("SADD").arg("psi:revoked").arg(&new[..])).await?;
        }
        all.extend(known);
        Ok(all)
    }

    async fn count_uses(&self, id: KeyId, known: u64, uses: u64) -> Result<Option<u64>, Error> {
        let mut command = script(include_str!("uses.lua"), 1);
        command.arg(key("uses", &id)).arg(known.min(LARGEST)).arg(uses.min(LARGEST));
        self.0.ask(&command).await.map(Some)
    }

    async fn pools(&self) -> Result<Vec<(PoolName, u64)>, Error> {
        let members: Vec<String> = self.0.ask(&pool_script("list", [0; 16])).await?;
        let parse = |member: String| {
            let (name, bytes) = member.strip_prefix("psi:pool:")?.split_once(' ')?;
            Some((
                u128::from_str_radix(name, 16).ok()?.to_be_bytes(),
                bytes.parse::<u32>().ok()?.into(),
            ))
        };
        Ok(members.into_iter().filter_map(parse).collect())
    }

    async fn create_pool(&self, pool: NewPool, secret: &Secret) -> Result<Box<dyn Draft>, Error> {
        let (link, sealer) = (Arc::clone(&self.0), Sealer::new(secret, pool.name));
        let (slots, chunks, unsent, finished) = Default::default();
        Ok(Box::new(Upload { link, pool, sealer, slots, chunks, unsent, finished }))
    }

    async fn spend(
        &self,
        name: PoolName,
        slots: Range<u64>,
        secret: &Secret,
    ) -> Result<Option<Released>, Error> {
        let mut command = pool_script("spend", name);
        let spent = self.0.ask(command.arg(slots.start).arg(slots.end)).await?;
        let Some((header, is_last)): Option<(Vec<u8>, bool)> = spent else { return Ok(None) };
        let (sealer, mut released) = (Sealer::new(secret, name), None);
        if let Some(header) = sealer.open(HEADER, header)
            && let Some((slot_len, header)) = header.split_first_chunk()
        {
            let slot_len = u32::from_le_bytes(*slot_len) as usize;
            let spent = self.records(name, &sealer, slots, slot_len).await?;
            released = spent.map(|spent| (header.to_vec().into(), spent));
        }
        if is_last || released.is_none() {
            self.0.ask::<()>(&pool_script("remove", name)).await?;
        }
        Ok(released)
    }
}

impl Upload {
    async fn send_chunk(&mut self, len: usize) -> Result<(), Error> {
        let sealed = self.sealer.seal(self.chunks, self.unsent.drain(..len).collect());
        let mut command = pool_script("append", self.pool.name);
        command.arg(UNFINISHED).arg(self.chunks).arg(sealed);
        self.chunks += 1;
        self.link.ask(&command).await
    }
}

#[async_trait]
impl Draft for Upload {
    async fn push(&mut self, slots: u64, records: Vec<u8>) -> Result<(), Error> {
        self.slots += slots;
        self.unsent.extend(records);
        let len = CHUNK as usize * self.pool.slot_len;
        while len > 0 && self.unsent.len() >= len {
            self.send_chunk(len).await?;
        }
        Ok(())
    }

    async fn finish(mut self: Box<Self>) -> Result<(), Error> {
        if !self.unsent.is_empty() {
            self.send_chunk(self.unsent.len()).await?;
        }
        let NewPool { name, header, slot_len } = &self.pool;
        let header =
            self.sealer.seal(HEADER, [&(*slot_len as u32).to_le_bytes()[..], &header[..]].concat());
        let mut command = pool_script("finish", *name);
        command
            .arg(POOL_KEPT.as_secs())
            .arg(header)
            .arg(self.slots)
            .arg(self.slots * *slot_len as u64);
        self.link.ask::<()>(&command).await?;
        self.finished = true;
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.finished, tokio::runtime::Handle::try_current()) {
            let (link, command) = (Arc::clone(&self.link), pool_script("remove", self.pool.name));
            runtime.spawn(async move { link.ask::<()>(&command).await });
        }
    }
}

impl Sealer {
    fn new(secret: &Secret, name: PoolName) -> Self {
        let key = blake3::keyed_hash(&secret.derive("psi shared pool v1"), &name);
        Self(Aes256GcmSiv::new(key.as_bytes().into()))
    }

    fn seal(&self, part: u64, mut bytes: Vec<u8>) -> Vec<u8> {
        let tag = self.0.encrypt_inout_detached(&nonce(part), &[], (&mut bytes[..]).into());
        bytes.extend(tag.expect("a part is far below the cipher's limit"));
        bytes
    }

    fn open(&self, part: u64, sealed: Vec<u8>) -> Option<Zeroizing<Vec<u8>>> {
        let mut bytes = Zeroizing::new(sealed);
        let (body, tag) = bytes.split_last_chunk_mut::<16>()?;
        let (len, tag) = (body.len(), Tag::from(*tag));
        self.0.decrypt_inout_detached(&nonce(part), &[], body.into(), &tag).ok()?;
        bytes.truncate(len);
        Some(bytes)
    }
}

fn nonce(part: u64) -> Nonce {
    let mut nonce = Nonce::default();
    nonce[..8].copy_from_slice(&part.to_le_bytes());
    nonce
}

fn key(kind: &str, name: &[u8]) -> String {
    name.iter().fold(format!("psi:{kind}:"), |key, byte| format!("{key}{byte:02x}"))
}

fn script(source: &str, keys: usize) -> Cmd {
    let mut command = redis::cmd("EVAL");
    command.arg(source).arg(keys);
    command
}

fn pool_script(step: &str, name: PoolName) -> Cmd {
    let mut command = script(POOLS, 3);
    command.arg("psi:history").arg("psi:pools").arg(key("pool", &name)).arg(step);
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_part_opens_only_unchanged_in_its_place_under_its_secret() {
        let sealer = |secret, name| Sealer::new(&Secret::new(&[secret; 32]), [name; 16]);
        let sealed = sealer(1, 1).seal(7, b"the seed".to_vec());
        assert!(!sealed.starts_with(b"the seed"));
        assert_eq!(*sealer(1, 1).open(7, sealed.clone()).unwrap(), b"the seed");
        for (sealer, part) in [(sealer(2, 1), 7), (sealer(1, 2), 7), (sealer(1, 1), 8)] {
            assert!(sealer.open(part, sealed.clone()).is_none());
        }
        assert!(sealer(1, 1).open(7, sealed[1..].to_vec()).is_none());
    }

    #[tokio::test]
    async fn errors_do_not_repeat_the_password() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("redis://user:hunter2@{}", listener.local_addr().unwrap());
        tokio::spawn(async move { while listener.accept().await.is_ok() {} });
        let down = Valkey::new(&url).unwrap().check().await.unwrap_err();
        let invalid = Valkey::new("redis://user:hunter2@:port").err().unwrap();
        let text = format!("{down} {down:?} {invalid} {invalid:?}");
        assert!(text.contains("Valkey at 127.0.0.1") && !text.contains("hunter2"), "{text}");
    }
}
