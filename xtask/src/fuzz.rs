//! Runs the targets of `fuzz/` under libFuzzer, on stable Rust.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use crate::shell::{self, cargo};

/// The coverage that libFuzzer steers by, as cargo-fuzz asks for it.
const RUSTFLAGS: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
                         -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
                         -Cllvm-args=-sanitizer-coverage-pc-table \
                         -Cllvm-args=-sanitizer-coverage-trace-compares";

/// An input may take 10 s and the process 2 GiB. The binary limits single allocations itself.
/// Slow inputs are chosen less often, so that they do not starve a target's quick decoders.
const OPTIONS: &str = "-timeout=10 -rss_limit_mb=2048 -max_len=32768 -len_control=0 \
                       -entropic_scale_per_exec_time=1 -print_funcs=0 -print_final_stats=1";

pub(crate) fn run(seconds: u32, targets: &[String]) -> Result<()> {
    let home = shell::target().join("fuzz");
    let fuzzer = build(&home)?;
    let known = shell::output(Command::new(&fuzzer).env_remove("PSI_FUZZ_TARGET"))?;
    let mut chosen: Vec<_> = known.lines().collect();
    for target in targets {
        ensure!(
            chosen.contains(&&**target),
            "no target {target}; choose from {}",
            chosen.join(", ")
        );
    }
    chosen.retain(|name| targets.is_empty() || targets.iter().any(|target| target == name));
    chosen.into_iter().try_for_each(|target| fuzz(&fuzzer, &home, target, seconds))
}

fn build(home: &Path) -> Result<PathBuf> {
    // With a triple, build scripts and macros do not get the flags, which they could not link.
    let triple = shell::output(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let triple = triple.trim();
    let mut build = cargo("build --profile fuzz --package psi-fuzz --features libfuzzer");
    build.args(["--target", triple]).env("CARGO_TARGET_DIR", home).env("RUSTFLAGS", RUSTFLAGS);
    shell::run(&mut build)?;
    Ok(home.join(triple).join("fuzz/psi-fuzz"))
}

/// The corpus stays, so a later run goes on from it.
fn fuzz(fuzzer: &Path, home: &Path, target: &str, seconds: u32) -> Result<()> {
    let [corpus, findings] = ["corpus", "findings"].map(|kind| home.join(kind).join(target));
    [&corpus, &findings].into_iter().try_for_each(fs::create_dir_all)?;
    let mut command = Command::new(fuzzer);
    command.env("PSI_FUZZ_TARGET", target).env("PSI_FUZZ_SEEDS", &corpus);
    command.env("RAYON_NUM_THREADS", "1").args(OPTIONS.split(' '));
    command.arg(format!("-max_total_time={seconds}"));
    command.arg(format!("-dict={}", shell::root().join("fuzz/dictionary").display()));
    command.arg(format!("-artifact_prefix={}/", findings.display())).arg(&corpus);
    ensure!(
        command.status()?.success(),
        "{target} has a finding; repeat it with PSI_FUZZ_TARGET={target} {} {}/FILE",
        fuzzer.display(),
        findings.display()
    );
    Ok(())
}
