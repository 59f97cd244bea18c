use std::{process::Command, thread};

use super::*;

const NAME: [u8; 16] = [7; 16];
const DAY: Duration = Duration::from_secs(86_400);

/// Ten slots of two bytes.
fn filled(directory: &Path, lifetime: Duration) -> Pools {
    let pools = Pools::new(directory);
    let mut filling = pools.create(NAME, b"seed".to_vec().into(), 2, lifetime).unwrap();
    filling.push(4, b"00112233").unwrap();
    filling.push(6, b"445566778899").unwrap();
    filling.finish().unwrap();
    pools
}

fn spend(pools: &Pools, slots: u64) -> Option<Vec<u8>> {
    let mut pool = pools.open(NAME).unwrap().filter(|pool| pool.is_intact(slots))?;
    Some(pool.spend(slots).unwrap().into_bytes())
}

fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-a").arg(from.join(".")).arg(to).status().unwrap().success());
}

#[test]
fn slots_come_out_once_and_in_order() {
    let directory = tempfile::tempdir().unwrap();
    let pools = filled(directory.path(), DAY);
    assert_eq!(spend(&pools, 1).unwrap(), b"00");
    let mut spent = pools.open(NAME).unwrap().unwrap().spend(6).unwrap();
    assert_eq!(spent.take(2).unwrap().into_bytes(), b"1122");
    assert_eq!(spent.take(3).unwrap().into_bytes(), b"334455");
    assert!(spent.take(2).is_none());
    assert_eq!(pools.list()[0].unspent, 7..10);
    assert_eq!(spend(&pools, 9).unwrap(), b"778899");
    assert!(spend(&pools, 1).is_none() && pools.list().is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn filling_and_spending_slot_by_slot_takes_few_files_and_maps() {
    let directory = tempfile::tempdir().unwrap();
    let (pools, path) = (Pools::new(directory.path()), directory.path().to_str().unwrap());
    let maps = || fs::read_to_string("/proc/self/maps").unwrap().matches(path).count();
    let slots: Vec<_> = (0..250).map(|slot| vec![slot; 10_000]).collect();
    let mut filling = pools.create(NAME, vec![].into(), 10_000, DAY).unwrap();
    slots.iter().for_each(|slot| filling.push(1, slot).unwrap());
    filling.finish().unwrap();
    assert_eq!(fs::read_dir(pools.path(NAME).join("pieces")).unwrap().count(), 3);

    let mut pool = pools.open(NAME).unwrap().unwrap();
    let mut spent = Vec::from([1, 0, 1, 1].map(|slots| pool.spend(slots).unwrap()));
    assert_eq!(maps(), 0);
    let mut rest = pool.spend(247).unwrap();
    spent.extend([100, 5, 142].map(|slots| rest.take(slots).unwrap()));
    assert!(spent.into_iter().flat_map(Spent::into_bytes).eq(slots.concat()));
}

#[test]
fn racing_spenders_get_different_slots() {
    let directory = tempfile::tempdir().unwrap();
    let pools = filled(directory.path(), DAY);
    let mut got: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..12).map(|_| scope.spawn(|| spend(&pools, 1))).collect();
        threads.into_iter().filter_map(|thread| thread.join().unwrap()).collect()
    });
    got.sort();
    assert_eq!(got.concat(), b"00112233445566778899");
}

#[test]
fn a_copy_and_a_restored_backup_are_void() {
    let [live, backup, second] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let pools = filled(live.path(), DAY);
    copy(live.path(), backup.path());
    copy(live.path(), second.path());
    assert!(spend(&Pools::new(second.path()), 1).is_none());
    assert_eq!(spend(&pools, 1).unwrap(), b"00");
    copy(backup.path(), live.path());
    assert!(spend(&pools, 1).is_none());
}

#[test]
fn a_restored_ledger_alone_is_void() {
    let directory = tempfile::tempdir().unwrap();
    let pools = filled(directory.path(), DAY);
    let ledger = pools.path(NAME).join(ROOT);
    let old = fs::read(&ledger).unwrap();
    spend(&pools, 1).unwrap();
    fs::write(&ledger, old).unwrap();
    assert!(spend(&pools, 1).is_none());
}

#[test]
fn expired_damaged_and_unfinished_pools_are_void() {
    let directory = tempfile::tempdir().unwrap();
    assert!(spend(&filled(directory.path(), Duration::ZERO), 1).is_none());

    let pools = filled(directory.path(), DAY);
    for file in fs::read_dir(pools.path(NAME).join("pieces")).unwrap().flatten() {
        let mut bytes = fs::read(file.path()).unwrap();
        bytes[0] ^= 1;
        fs::write(file.path(), bytes).unwrap();
    }
    assert!(spend(&pools, 1).is_none());

    pools.open(NAME).unwrap().unwrap().void().unwrap();
    pools.create(NAME, vec![].into(), 0, DAY).unwrap().push(5, &[]).unwrap();
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
}

#[test]
fn a_pool_of_an_earlier_boot_is_void() {
    let directory = tempfile::tempdir().unwrap();
    let now = Pools::new(directory.path()).until_reboot();
    let earlier = Pools { boot: Some(b"an earlier boot".to_vec()), ..now.clone() };
    for (maker, usable) in [(&earlier, false), (&now, true)] {
        let mut filling = maker.create(NAME, vec![].into(), 1, DAY).unwrap();
        filling.push(1, b"0").unwrap();
        filling.finish().unwrap();
        assert_eq!(spend(&now, 1).is_some(), usable);
    }
}

#[test]
fn a_ledger_that_contradicts_itself_voids_the_pool() {
    let faults: [fn(&mut Ledger); 6] = [
        |ledger| ledger.unspent.start = 11,
        |ledger| ledger.unspent.end = 11,
        |ledger| ledger.slot_len = u64::MAX,
        |ledger| ledger.pieces.clear(),
        |ledger| ledger.pieces.push(ledger.pieces[0].clone()),
        |ledger| (ledger.slot_len, ledger.pieces, ledger.unspent) = (0, vec![], 0..u64::MAX),
    ];
    for fault in faults {
        let directory = tempfile::tempdir().unwrap();
        let pools = filled(directory.path(), DAY);
        let shelf = Shelf::directory(&pools.path(NAME), false);
        let mut ledger = read_ledger(&shelf).unwrap();
        fault(&mut ledger);
        shelf.commit(&ledger).unwrap();
        assert!(pools.list().is_empty() && spend(&pools, 10).is_none());
    }
}
