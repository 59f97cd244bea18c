//! A guide's `sh` blocks run as one script, and must print its `text` blocks.

use std::{fs, path::Path};

use crate::support::{Desk, PROGRAM, Run};

fn follow(guide: &str) {
    let guides = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/guides");
    let text = fs::read_to_string(guides.join(guide)).unwrap();
    let blocks = |language: &str| -> String {
        text.split("```").filter_map(|block| block.strip_prefix(language)).collect()
    };
    let programs = Path::new(PROGRAM).parent().unwrap().display();
    let prologue = format!("set -e; PATH='{programs}':$PATH; trap 'kill $! 2>&- || :' EXIT\n");
    let desk = Desk::new();
    let run = Run::of(desk.program("sh").arg("-c").arg(prologue + &blocks("sh\n")));
    assert_eq!((run.code, run.stdout), (Some(0), blocks("text\n")), "{}", run.stderr);
    assert!(!blocks("text\n").is_empty());
}

#[test]
fn contact_discovery() {
    follow("contact-discovery.md");
}

#[test]
fn leaked_passwords() {
    follow("leaked-passwords.md");
}

#[test]
fn customer_lists() {
    follow("customer-lists.md");
}
