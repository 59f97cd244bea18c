"""Fills an empty database on Apache Spark: each task evaluates a slice, and the driver merges.

The input has one item a line. The key reaches the executors as a file inside the database, never
as an argument or an environment variable, so it appears in no log and on no page of Spark's UI.
"""

import argparse
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from pyspark import SparkFiles
from pyspark.sql import SparkSession

ARCHIVE = "psi-database"


def evaluate(psi_cli: str, runs: Path, index: int, lines: Iterable[str]) -> Iterator[str]:
    """Turns one slice into a run. The run appears whole or not at all, so retries are safe."""
    run = runs / f"{index:06}.run"
    command = [psi_cli, "db", "evaluate", "--quiet", "--threads", "1", "--output", str(run)]
    command += ["--db", SparkFiles.get(ARCHIVE), "--input", "-", "--input-format", "lines"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, encoding="utf-8") as process:
        assert process.stdin is not None
        process.stdin.writelines(f"{line}\n" for line in lines)
    if process.returncode != 0:
        raise RuntimeError(f"psi-cli failed on slice {index}; the executor's log has the cause")
    yield str(run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", type=Path, required=True, help="made with `db build --empty`")
    parser.add_argument("--input", required=True, help="text files that Spark can read")
    parser.add_argument("--runs", type=Path, required=True, help="a directory that all can write")
    parser.add_argument("--slices", type=int, default=2, help="the least number of tasks")
    parser.add_argument("--psi-cli", default="psi-cli", help="the program, on every machine")
    args = parser.parse_args()
    psi_cli: str = args.psi_cli
    runs: Path = args.runs.resolve()
    runs.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as private, SparkSession.builder.getOrCreate() as spark:
        archive = shutil.make_archive(f"{private}/{ARCHIVE}", "gztar", root_dir=args.db)
        spark.sparkContext.addArchive(f"{archive}#{ARCHIVE}")
        lines = spark.sparkContext.textFile(args.input, args.slices)
        made = lines.mapPartitionsWithIndex(lambda i, part: evaluate(psi_cli, runs, i, part))
        paths = made.collect()
    subprocess.run([psi_cli, "db", "merge", "--db", args.db, *paths], check=True)


if __name__ == "__main__":
    main()
