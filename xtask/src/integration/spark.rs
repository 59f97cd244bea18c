//! The Spark example on two workers, against the same build on one machine.

use std::{fs, path::Path, process::Command};

use anyhow::{Result, ensure};

use crate::shell::{self, root};

pub(super) fn run(psi_cli: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let in_scratch = |program: &Path, arguments: &str| {
        let mut command = Command::new(program);
        command.current_dir(scratch.path()).args(arguments.split(' '));
        command
    };
    let numbers: String = (0..20_000).map(|number| format!("+49151{number:08}\n")).collect();
    fs::write(scratch.path().join("numbers"), numbers)?;
    shell::run(&mut in_scratch(psi_cli, "db build --db spark --input numbers --empty"))?;
    shell::run(&mut in_scratch("cp".as_ref(), "-r spark single"))?;
    shell::run(&mut in_scratch(psi_cli, "db add --db single --input numbers"))?;

    let cluster = "--master local-cluster[2,1,1024] --conf spark.ui.enabled=false \
                   --conf spark.driver.host=127.0.0.1 --conf spark.log.level=WARN";
    let mut submit = in_scratch("spark-submit".as_ref(), cluster);
    submit.env("SPARK_LOCAL_IP", "127.0.0.1").env("SPARK_LOCAL_HOSTNAME", "localhost");
    submit.arg(root().join("examples/spark/build_database.py")).arg("--psi-cli").arg(psi_cli);
    submit
        .args("--db spark --runs runs --slices 4 --input".split(' '))
        .arg(scratch.path().join("numbers"));
    let output = submit.output()?;
    let log = [output.stderr, output.stdout].concat();
    ensure!(output.status.success(), "Spark failed:\n{}", String::from_utf8_lossy(&log));

    ensure!(fs::read_dir(scratch.path().join("runs"))?.count() >= 4, "the input was not sliced");
    shell::run(&mut in_scratch("diff".as_ref(), "-r spark single"))
}
