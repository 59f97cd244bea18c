//! The libFuzzer binary, which `cargo xtask fuzz` builds and runs.
//!
//! `PSI_FUZZ_TARGET` names the target; without it, the names are printed. The target's seeds are
//! first written to the directory in `PSI_FUZZ_SEEDS`, if that is set.

#![no_main]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    env, fs, panic,
    path::Path,
    process, ptr,
    sync::LazyLock,
};

use psi_fuzz::{TARGETS, Target};

/// Eight times the longest frame. No input of a fuzzer's size justifies more.
const ALLOCATION_LIMIT: usize = 256 << 20;

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = env::var("PSI_FUZZ_TARGET") else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(0);
    };
    TARGETS.iter().find(|target| target.name == name).expect("PSI_FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| {
    TARGET.run(input);
});

libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], len: usize, limit: usize, seed: u32| {
    let ours = seed.is_multiple_of(3).then(|| psi_fuzz::mutate(&buffer[..len], seed.into()));
    match ours.filter(|mutated| mutated.len() <= limit) {
        Some(mutated) => {
            buffer[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(buffer, len, limit),
    }
});

fn start() {
    // libFuzzer's own hook would abort on the panics that are no finding too.
    drop(panic::take_hook());
    psi_fuzz::on_panic(|| process::abort());
    let target = *TARGET;
    if let Some(directory) = env::var_os("PSI_FUZZ_SEEDS") {
        for (number, seed) in target.seeds().iter().enumerate() {
            let path = Path::new(&directory).join(format!("seed-{number}"));
            fs::write(path, seed).expect("PSI_FUZZ_SEEDS is a directory");
        }
    }
}

/// Fails large allocations. libFuzzer's own limit needs a sanitizer, and so nightly Rust.
struct Limited;

#[global_allocator]
static ALLOCATOR: Limited = Limited;

// SAFETY: each call goes to the system's allocator unchanged, or fails with a null pointer.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's duties are the same.
        within_limit(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's duties are the same.
        within_limit(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's duties are the same, and the block came from `System`.
        within_limit(size, || unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's duties are the same, and the block came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

fn within_limit(size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if size > ALLOCATION_LIMIT { ptr::null_mut() } else { allocate() }
}
