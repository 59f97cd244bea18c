use std::{process::Stdio, thread::sleep, time::Duration};

use crate::support::{Desk, lines};

#[test]
fn precomputation_survives_new_processes_on_both_sides() {
    let desk = Desk::new();
    desk.write("users", lines(0..50));
    desk.write("mine", lines(40..72));
    desk.ok("db build --db db --input users --protocol gc-lowmc");
    let first = desk.serve("server --db db");
    desk.ok(&format!("client {first} --precompute 64"));
    drop(first);
    for online_only in [true, true, false] {
        let server = desk.serve("server --db db");
        assert_eq!(desk.ok(&format!("client {server} --input mine --stats stats")), lines(40..50));
        assert_eq!(desk.json("stats")["phases"]["base"]["received"] == 0, online_only);
    }
}

/// A slot that one side had spent and the other had not would give a wrong result.
#[test]
fn killing_either_side_mid_run_never_leaves_the_pools_out_of_step() {
    let desk = Desk::new();
    desk.write("users", lines(0..50));
    desk.write("mine", lines(40..56));
    desk.ok("db build --db db --input users --protocol nr");
    for round in 0..16 {
        let mut server = desk.serve("server --db db");
        desk.ok(&format!("client {server} --precompute 48"));
        let mut client = desk.command(&format!("client {server} --input mine"));
        let mut client = client.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        sleep(Duration::from_millis(4 + 2 * round));
        _ = if round % 2 == 0 { client.kill() } else { server.child.kill() };
        sleep(Duration::from_millis(20));
        _ = client.kill();
        client.wait().unwrap();
        let server = desk.serve("server --db db");
        assert_eq!(desk.ok(&format!("client {server} --input mine")), lines(40..50));
    }
}
