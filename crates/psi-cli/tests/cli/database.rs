use std::{fs, process::Stdio, thread::sleep, time::Duration};

use crate::support::{Desk, PROGRAM, Run, lines};

fn items(desk: &Desk) -> u64 {
    let info: serde_json::Value = serde_json::from_str(&desk.ok("db info --db db --json")).unwrap();
    info["items"].as_u64().unwrap()
}

#[test]
fn a_database_lives_through_changes_rotation_and_restarts() {
    let desk = Desk::new();
    for (name, numbers) in
        [("first", 0..10), ("more", 8..14), ("gone", 0..3), ("now", 3..14), ("all", 0..20)]
    {
        desk.write(name, lines(numbers));
    }
    desk.ok("db build --db db --input first --filter cuckoo");
    assert!(desk.fails("db build --db db --input more").contains("--force"));
    desk.ok("db add --db db --input more");
    desk.ok("db remove --db db --input gone");
    let before = desk.serve("server --db db");
    assert_eq!(desk.ok(&format!("client {before} --input all")), lines(3..14));

    assert!(desk.fails("db rotate-key --db db --input first").contains("4 items missing, 3 extra"));
    desk.ok("db rotate-key --db db --input now");
    desk.ok("db verify --db db");
    let after = desk.serve("server --db db");
    assert_eq!(desk.ok(&format!("client {after} --input all")), lines(3..14));
    let without_port = |address: &str| {
        let (token, rest) = address.split_once('@').unwrap();
        format!("{token}{}", rest.split_once('/').unwrap().1)
    };
    assert_eq!(without_port(&before.address), without_port(&after.address));
}

#[test]
fn label_errors_name_lines_and_remedies() {
    let desk = Desk::new();
    desk.write("twice.csv", "id,tier\na,gold\nb,gold\na,silver\n");
    desk.write("set.csv", "id,tier\na,gold\n");
    desk.write("long.csv", "id,tier\nb,a label that does not fit\n");
    let build = |input| format!("db build --db db --input {input} --column id --label-column tier");
    assert!(desk.fails(&build("twice.csv")).contains("lines 2 and 4"));
    desk.ok(&build("set.csv"));
    let message = desk.fails("db add --db db --input long.csv --column id");
    assert!(message.contains("line 2") && message.contains("--label-size"), "{message}");
    desk.write("plain.txt", "ada\n");
    let unlabelled = desk.fails("db build --db plain --input plain.txt --label-size 8");
    assert!(unlabelled.contains("--label-column"), "{unlabelled}");
}

#[test]
fn verify_names_the_damaged_file() {
    let desk = Desk::new();
    desk.write("users", lines(0..100));
    desk.ok("db build --db db --input users");
    let file = fs::read_dir(desk.path("db/pieces")).unwrap().next().unwrap().unwrap();
    let mut bytes = fs::read(file.path()).unwrap();
    bytes[3] ^= 4;
    fs::write(file.path(), bytes).unwrap();
    assert!(desk.fails("db verify --db db").contains(file.file_name().to_str().unwrap()));
}

#[test]
fn a_killed_writer_leaves_the_old_epoch_or_the_new_one() {
    let desk = Desk::new();
    desk.write("users", lines(0..20_000));
    desk.write("some", lines(0..8_000));
    desk.ok("db build --db db --input users --protocol gc-aes");
    // Each change gets longer to live, until three in a row have finished.
    let (mut pause, mut finished) = (Duration::from_micros(500), 0);
    while finished < 3 {
        let change = if items(&desk) == 20_000 { "remove" } else { "add" };
        let mut writer =
            desk.command(&format!("db {change} --db db --input some --quiet")).spawn().unwrap();
        sleep(pause);
        _ = writer.kill();
        finished = if writer.wait().unwrap().success() { finished + 1 } else { 0 };
        pause = pause * 9 / 8;
        desk.ok("db verify --db db");
        assert!([12_000, 20_000].contains(&items(&desk)));
    }
}

#[test]
fn a_full_disk_leaves_the_old_epoch() {
    let desk = Desk::new();
    desk.write("users", lines(0..100));
    desk.write("more", lines(0..20_000));
    desk.ok("db build --db db --input users --protocol gc-aes");
    let files = || fs::read_dir(desk.path("db/pieces")).unwrap().count();
    let before = files();
    // Past this file size a write fails, as it does on a full disk.
    let limited = r#"trap '' XFSZ; ulimit -f 64; exec "$0" db add --db db --input more"#;
    let run = Run::of(desk.program("sh").args(["-c", limited, PROGRAM]).stdout(Stdio::null()));
    assert!(run.code == Some(1) && run.stderr.contains("too large"), "{run:?}");
    desk.ok("db verify --db db");
    assert_eq!((items(&desk), files()), (100, before));
}
