use crate::support::{Desk, lines};

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("theirs", lines(0..500));
    desk.write("ours", lines(480..700));
    desk
}

#[test]
fn the_dealer_is_used_only_when_both_sides_name_the_same_one() {
    let desk = desk();
    let (dealer, other) = (desk.serve("dealer"), desk.serve("dealer"));
    let with = desk.serve(&format!("server --input theirs --protocol ole --dealer {dealer}"));
    let without = desk.serve("server --input theirs --protocol ole");
    let flag = format!("--dealer {dealer}");
    for (server, flag, dealt) in
        [(&with, &*flag, true), (&with, "", false), (&without, &flag, false)]
    {
        let run = desk.run(&format!("client {server} --input ours {flag}"));
        assert_eq!(run.stdout, lines(480..500), "{}", run.stderr);
        assert!(run.stderr.contains("for the comparison"), "{}", run.stderr);
        assert_eq!(run.stderr.contains("from the dealer"), dealt, "{}", run.stderr);
    }
    // Lattices would let a stranger, or a client that evades the dealer, read the list.
    let public = desk.serve("server --input theirs --protocol ole --public");
    for server in [&with, &public] {
        let run = desk.run(&format!("client {server} --input ours"));
        assert!(run.stderr.contains("oblivious transfer"), "{}", run.stderr);
    }
    let message = desk.fails(&format!("client {with} --input ours --dealer {other}"));
    assert!(message.contains("another dealer"), "{message}");
    assert!(desk.fails(&format!("client {dealer} --input ours")).contains("it is a dealer"));
}

#[test]
fn numbers_match_in_any_spelling_and_are_shared() {
    let desk = Desk::new();
    desk.write("theirs", "0\n10.0.0.1\n4294967295\n0\n");
    desk.write("ours", "167772161\n5\n255.255.255.255\n10.0.0.1\n");
    let server = desk.serve(
        "server --input theirs --kind u32 --protocol ole --tuples ot --share-result --output both",
    );
    let run = desk.run(&format!("client {server} --input ours --share-result"));
    assert_eq!(run.stdout, "167772161\n255.255.255.255\n10.0.0.1\n", "{}", run.stderr);
    assert!(run.stderr.contains("oblivious transfer"));
    assert_eq!(desk.read("both").lines().count(), 2);
}

#[test]
fn stored_tuples_serve_one_run() {
    let desk = desk();
    let server = desk.serve("server --input theirs --protocol ole");
    desk.ok(&format!("client {server} --precompute 300"));
    for online_only in [true, false] {
        assert_eq!(
            desk.ok(&format!("client {server} --input ours --stats stats")),
            lines(480..500)
        );
        assert_eq!(desk.json("stats")["phases"]["base"]["received"] == 0, online_only);
    }
}

#[test]
fn what_ole_does_not_have_is_wrong_usage() {
    let desk = desk();
    for (arguments, word) in [
        ("db build --db db --input theirs --protocol ole", "no database"),
        ("server --input theirs --protocol ole --label-column x", "--label-column"),
        ("server --input theirs --protocol ole --filter bloom", "--filter"),
        ("server --input theirs --protocol ole --group p256", "--group"),
        ("server --input theirs --tuples ot", "--protocol ole"),
    ] {
        let run = desk.run(arguments);
        assert!(run.code == Some(2) && run.stderr.contains(word), "{arguments}: {run:?}");
    }
}
