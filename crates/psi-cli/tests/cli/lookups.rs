use std::{thread::sleep, time::Duration};

use crate::support::{Desk, Served, lines};

const LOOKUP: &str = "lookup-server --snapshot public";

fn published() -> Desk {
    let desk = Desk::new();
    desk.write("set", lines(5..500));
    desk.write("mine", lines(0..8));
    desk.ok("db build --db db --input set");
    desk.ok("db publish --db db --to public --replica replica");
    desk
}

fn pin(server: &Served) -> String {
    server.address.rsplit('/').next().unwrap().to_owned()
}

#[test]
fn a_replica_and_two_lookup_servers_follow_publications() {
    let desk = published();
    let main = desk.serve("server --db replica --max-lag 0");
    let (first, second) = (desk.serve(LOOKUP), desk.serve(LOOKUP));
    let pir = format!("client {main} --input mine --pir {first} --pir {second} --stats stats");
    assert_eq!(desk.ok(&pir), lines(5..8));
    assert!(desk.json("stats")["phases"]["online"]["received"].as_u64() > Some(8 * 2 * 384));
    assert!(!desk.path(".cache").exists());

    desk.write("new", lines(3..5));
    desk.ok("db add --db db --input new");
    desk.ok("db publish --db db --to public --replica replica");
    let caught_up = (0..50).any(|_| {
        sleep(Duration::from_millis(100));
        desk.ok(&pir) == lines(3..8)
    });
    assert!(caught_up);
    assert_eq!(
        desk.ok(&format!("client {main} --input mine --trusted-lookup {first}")),
        lines(3..8)
    );
    assert!(desk.fails(&format!("client {main} --input mine")).contains("is a replica"));

    let before = pin(&second);
    drop(second);
    assert_eq!(pin(&desk.serve(LOOKUP)), before);
    assert_ne!(pin(&first), before);
}

#[test]
fn mistakes_are_named() {
    let desk = published();
    let (main, lookup) = (desk.serve("server --db db"), desk.serve(LOOKUP));
    let client = format!("client {main} --input mine --pir {lookup}");
    assert_eq!(desk.run(&client).code, Some(2));
    assert!(desk.fails(&format!("{client} --pir {lookup}")).contains("same certificate"));
    assert!(desk.fails(&format!("{client} --pir {main}")).contains("not a lookup server"));
    assert!(desk.fails(&format!("client {lookup} --input mine")).contains("is a lookup server"));

    let secret =
        desk.run(&format!("client {main} --input mine --mirror http://me:hunter2@127.0.0.1:1"));
    assert_eq!((secret.code, secret.stderr.contains("hunter2")), (Some(2), false));
    assert!(desk.fails("db publish --db db --to db").contains("choose another place"));
    desk.ok("db publish --db db --to bare --no-table");
    let bare = desk.fails("lookup-server --snapshot bare --listen 127.0.0.1:0");
    assert!(bare.contains("no lookup table"), "{bare}");
}
