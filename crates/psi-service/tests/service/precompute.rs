use std::path::Path;

use psi_service::{Cipher, Client, Database, GroupName, Protocol, RsaBits, Server, Stats};
use tempfile::{TempDir, tempdir};

use crate::support::{Running, check, copy, database, files, items};

const NR: Protocol = Protocol::Nr(GroupName::Ristretto255);

struct Setting {
    database: Database,
    state: TempDir,
    cache: TempDir,
}

impl Setting {
    async fn new(protocol: Protocol, precomputed: u64) -> Self {
        let (state, cache) = (tempdir().unwrap(), tempdir().unwrap());
        let setting = Self { database: database(protocol, 0..5).await, state, cache };
        assert!(setting.precompute(precomputed).await.0 >= precomputed);
        setting
    }

    /// A new server and a new client, as after a restart of both.
    async fn start(&self, cache: &Path) -> (Running, Client) {
        let server = Server::new(self.database.clone()).state_directory(self.state.path());
        let server = Running::start(server).await;
        let client = server.client().cache_directory(cache);
        (server, client)
    }

    async fn precompute(&self, items: u64) -> (u64, Stats) {
        let (_server, client) = self.start(self.cache.path()).await;
        let mut session = client.connect().await.unwrap();
        (session.precompute(items).await.unwrap(), session.close().await)
    }

    /// Whether a correct run of so many items had no base phase.
    async fn runs_online_only(&self, count: usize) -> bool {
        let (_server, client) = self.start(self.cache.path()).await;
        check(&client, count, 0..count.min(5)).await.stats.base.received == 0
    }
}

#[tokio::test]
async fn later_runs_are_online_only_and_make_up_for_a_shortfall() {
    for protocol in [NR, Protocol::Gc(Cipher::Aes), Protocol::Gc(Cipher::LOWMC)] {
        let setting = Setting::new(protocol, 160).await;
        assert!(setting.runs_online_only(1).await);
        assert!(setting.runs_online_only(100).await);
        assert!(setting.precompute(32).await.1.base.received < 100);
        assert!(setting.precompute(128).await.1.base.received > 100);
        assert!(setting.runs_online_only(96).await);
        assert!(!setting.runs_online_only(100).await);
        let left = [&setting.cache.path().join("pools"), &setting.state.path().join("pools")]
            .map(|pools| files(pools));
        assert_eq!(left.concat().len(), 0);
    }
}

#[tokio::test]
async fn rsa_blinds_are_stored_and_spent() {
    let setting = Setting::new(Protocol::Rsa(RsaBits::Rsa2048), 8).await;
    assert!(!files(&setting.cache.path().join("pools")).is_empty());
    assert!(setting.runs_online_only(20).await);
    assert!(files(&setting.cache.path().join("pools")).is_empty());
}

#[tokio::test]
async fn restoring_either_side_voids_the_pool() {
    for restore_server in [false, true] {
        let (setting, backup) = (Setting::new(NR, 64).await, tempdir().unwrap());
        let side = if restore_server { setting.state.path() } else { setting.cache.path() };
        copy(side, backup.path());
        assert!(setting.runs_online_only(8).await);
        copy(backup.path(), side);
        assert!(!setting.runs_online_only(8).await);
    }
}

#[tokio::test]
async fn a_rotated_key_voids_the_pool() {
    let setting = Setting::new(NR, 64).await;
    setting.database.rotate_key(items(0..5)).await.unwrap();
    assert!(!setting.runs_online_only(8).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn parallel_runs_take_turns_on_one_pool() {
    let setting = Setting::new(NR, 64).await;
    let (_server, client) = setting.start(setting.cache.path()).await;
    let run = async || check(&client, 16, 0..5).await.stats.base.received;
    assert_eq!(tokio::join!(run(), run(), run(), run()), (0, 0, 0, 0));
    assert!(run().await > 0);
}
