//! Runs the Python tests and the Android example's logic through the real bindings, against real
//! servers. `python3`, `kotlinc` and `java` must be on `PATH`.

use std::{
    env::{
        self,
        consts::{DLL_PREFIX, DLL_SUFFIX},
    },
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::{
    server::{Cli, Server},
    shell::{self, cargo, root, target},
};

/// What a phone has no use for.
const NOT_LINKED: [&str; 7] =
    ["rcgen", "object_store", "redis", "psi-ole", "tfhe-ntt", "parquet", "gmp-mpfr-sys"];

/// Each server, under the environment variable that gives the tests its address.
type Servers = Vec<(&'static str, Server)>;

pub(crate) fn run(psi_cli: Option<&Path>, built: Option<&Path>) -> Result<()> {
    check_dependencies()?;
    let cli = Cli::new(psi_cli)?;
    let (packages, servers) = (cli.scratch().join("python"), start_servers(&cli)?);
    let built = match built {
        Some(built) => {
            let built = built.canonicalize()?;
            assemble_package(&built, &packages)?;
            built
        }
        None => {
            let mut pip = Command::new("python3");
            pip.args(["-m", "pip", "install", "--target"]).arg(&packages);
            shell::run(pip.arg(root().join("crates/psi-mobile")))?;
            shell::run(&mut cargo("build --package psi-mobile --package uniffi-bindgen"))?;
            target().join("debug")
        }
    };

    let mut python = with_addresses("python3", &servers);
    python.env("PYTHONPATH", packages).args(["-B", "-m", "unittest", "discover", "-s"]);
    shell::run(python.arg(root().join("crates/psi-mobile/tests")))?;
    test_kotlin(&built, cli.scratch(), &servers)
}

/// UniFFI's generator, which is built if need be.
pub(crate) fn generator() -> Command {
    cargo("run --quiet --package uniffi-bindgen --")
}

/// Writes a library's bindings into a directory.
pub(crate) fn generate(
    mut generator: Command,
    language: &str,
    library: &Path,
    directory: &Path,
) -> Result<()> {
    generator.current_dir(root()).args(["generate", "--no-format", "--metadata-no-deps"]);
    shell::run(generator.args(["--language", language, "--out-dir"]).args([directory, library]))
}

/// Compiles files with a library's bindings under a directory, and gives their class path.
pub(crate) fn compile_kotlin(
    generator: Command,
    library: &Path,
    files: &[PathBuf],
    directory: &Path,
) -> Result<OsString> {
    let jars = env::var_os("CLASSPATH")
        .context("set CLASSPATH to the jars of JNA, kotlin-stdlib and kotlinx-coroutines")?;
    let (sources, classes) = (directory.join("kotlin"), directory.join("classes"));
    generate(generator, "kotlin", library, &sources)?;
    let mut compile = Command::new("kotlinc");
    // The quick compiler alone halves the time of so short a run.
    compile.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-nowarn"]);
    shell::run(compile.arg("-cp").arg(&jars).arg("-d").arg(&classes).arg(sources).args(files))?;
    Ok(env::join_paths(env::split_paths(&jars).chain([classes]))?)
}

fn check_dependencies() -> Result<()> {
    let tree = "tree --package psi-mobile --edges normal,no-proc-macro --prefix none --format";
    let tree = shell::output(cargo(tree).arg("{p} {f}"))?;
    for line in tree.lines() {
        let (name, rest) = line.split_once(' ').context("cargo tree names no version")?;
        let mut features = rest.split([' ', ',']);
        let serves = features.any(|feature| ["server", "database", "files"].contains(&feature));
        ensure!(!NOT_LINKED.contains(&name) && !serves, "psi-mobile links {line}");
    }
    Ok(())
}

/// All hold the numbers +49 151 2000 0000 to 1999; the nth has the label `üser n`.
fn start_servers(cli: &Cli) -> Result<Servers> {
    let users: String = (0..2000).map(|n| format!("+491512000{n:04},üser {n}\n")).collect();
    fs::write(cli.scratch().join("users.csv"), format!("phone,name\n{users}"))?;
    let set = "--input users.csv --column phone --label-column name";
    shell::run(&mut cli.command(&format!("db build --db db {set}")))?;
    shell::run(&mut cli.command("db publish --db db --to public"))?;
    Ok(vec![
        ("PSI_LOOKUP_A", cli.serve("lookup-server --snapshot public --state a")?),
        ("PSI_LOOKUP_B", cli.serve("lookup-server --snapshot public --state b")?),
        ("PSI_ADDRESS", cli.serve("server --db db")?),
        ("PSI_GARBLING", cli.serve(&format!("server {set} --protocol gc-lowmc"))?),
        ("PSI_BUDGET_OF_5", cli.serve(&format!("server {set} --budget 5"))?),
    ])
}

/// Lays the package out as pip does.
fn assemble_package(built: &Path, packages: &Path) -> Result<()> {
    let sources = root().join("crates/psi-mobile/python");
    shell::run(Command::new("cp").arg("-r").arg(sources).arg(packages))?;
    let native = packages.join("psi_mobile/_native");
    generate(Command::new(built.join("uniffi-bindgen")), "python", &library(built), &native)?;
    fs::write(native.join("__init__.py"), "from .psi_mobile import *\n")?;
    fs::copy(library(built), library(&native))?;
    Ok(())
}

fn test_kotlin(built: &Path, scratch: &Path, servers: &Servers) -> Result<()> {
    let example = ["ContactDiscovery.kt", "ContactDiscoveryTest.kt"];
    let example = example.map(|file| root().join("examples/android").join(file));
    let generator = Command::new(built.join("uniffi-bindgen"));
    let classes = compile_kotlin(generator, &library(built), &example, scratch)?;
    let mut java = with_addresses("java", servers);
    java.env("CLASSPATH", classes).arg(format!("-Djna.library.path={}", built.display()));
    java.arg("--enable-native-access=ALL-UNNAMED");
    shell::run(java.arg("example.ContactDiscoveryTestKt").arg(scratch.join("phone")))
}

fn with_addresses(program: &str, servers: &Servers) -> Command {
    let mut command = Command::new(program);
    command.envs(servers.iter().map(|(name, server)| (name, &server.address)));
    command
}

/// The shared library in a directory.
pub(crate) fn library(directory: &Path) -> PathBuf {
    directory.join(format!("{DLL_PREFIX}psi_mobile{DLL_SUFFIX}"))
}
