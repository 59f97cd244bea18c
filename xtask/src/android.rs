//! Builds the phone's library for 64-bit ARM.

use std::{env, fs, path::PathBuf, process::Command};

use anyhow::Result;

use crate::{
    bindings,
    shell::{self, cross_cargo, cross_target, target},
};

const TRIPLE: &str = "aarch64-linux-android";
/// Android 7.
const API_LEVEL: u8 = 24;

pub(crate) fn run(check: bool) -> Result<()> {
    let (profile, directory) = if check { ("dev", "debug") } else { ("mobile", "mobile") };
    let mut build = cross_cargo(&format!(
        "rustc --package psi-mobile --lib --target {TRIPLE} --profile {profile} \
         --crate-type staticlib"
    ));
    let ndk = ndk_programs().filter(|_| !check);
    match &ndk {
        Some(programs) => {
            let clang = programs.join(format!("{TRIPLE}{API_LEVEL}-clang"));
            build.env("CC_aarch64_linux_android", &clang);
            build.env("AR_aarch64_linux_android", programs.join("llvm-ar"));
            build.env("CARGO_TARGET_AARCH64_LINUX_ANDROID_LINKER", &clang);
            // Phones with 16 KB pages load nothing that is aligned to less.
            build.args(["--crate-type", "cdylib", "--", "-Clink-arg=-Wl,-z,max-page-size=16384"]);
            // Android reads packed relocations from API level 23 on.
            build.arg("-Clink-arg=-Wl,--pack-dyn-relocs=android");
        }
        None => without_ndk(&mut build),
    }
    if check {
        build.args(["--config", "profile.dev.opt-level=0"]);
    }
    shell::run(&mut build)?;
    let built = cross_target().join(TRIPLE).join(directory);
    let archive = built.join("libpsi_mobile.a");
    println!("{}", archive.display());
    if check {
        return Ok(());
    }

    let (kotlin, libraries) = (target().join("android/kotlin"), target().join("android/jniLibs"));
    bindings::generate(bindings::generator(), "kotlin", &archive, &kotlin)?;
    println!("{}", kotlin.display());
    if ndk.is_none() {
        eprintln!("no shared library was built; set ANDROID_NDK_HOME for one");
        return Ok(());
    }
    fs::create_dir_all(libraries.join("arm64-v8a"))?;
    fs::copy(built.join("libpsi_mobile.so"), libraries.join("arm64-v8a/libpsi_mobile.so"))?;
    println!("{}", libraries.display());
    Ok(())
}

/// The NDK has one such directory for each system, whatever the processor.
fn ndk_programs() -> Option<PathBuf> {
    let host = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
    let ndk = PathBuf::from(env::var_os("ANDROID_NDK_HOME")?);
    Some(ndk.join(format!("toolchains/llvm/prebuilt/{host}-x86_64/bin")))
}

/// Ring's C can do without Android's headers. BLAKE3's wants only `memcpy`, which glibc's declare.
fn without_ndk(build: &mut Command) {
    build.env("CC_aarch64_linux_android", "clang");
    build.env("AR_aarch64_linux_android", "aarch64-linux-gnu-ar");
    build.env(
        "CFLAGS_aarch64_linux_android",
        "-nostdlibinc -DRING_CORE_NOSTDLIBINC=1 -DNDEBUG -idirafter /usr/aarch64-linux-gnu/include",
    );
}
