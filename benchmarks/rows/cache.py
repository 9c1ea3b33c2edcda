"""What `--cache` saves on a daily job, and what it costs on the first day."""

import gzip
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from numpy.random import Generator

from benchmarks import datasets
from benchmarks.contenders import JOBS, MAPFOLD, clickhouse, duckdb, mapfold, polars
from benchmarks.data import Dataset, write_lines
from benchmarks.model import Around, Case, Contender, Row
from benchmarks.targets import Speedup

WEBLOG = JOBS / "weblog.py"


@Dataset
def daily_logs(directory: Path, scale: float, rng: Generator) -> None:
    lines, plain = datasets.requests(rng), directory / "access.log"
    for day in range(1, 32):
        write_lines(plain, 5e5 * scale, lines)
        packed = gzip.compress(plain.read_bytes(), compresslevel=4, mtime=0)
        (directory / f"access-{day:02d}.log.gz").write_bytes(packed)
    plain.unlink()


@contextmanager
def empty(case: Case) -> Iterator[Case]:
    shutil.rmtree(case.scratch / "cache", ignore_errors=True)
    yield case


@contextmanager
def as_of_yesterday(case: Case) -> Iterator[Case]:
    """A cache that has seen every file but the last."""
    if not (kept := case.scratch / "yesterday").exists():
        files = sorted(Path(case.input).iterdir())[:-1]
        command: list[str | Path] = [MAPFOLD, "run", WEBLOG, *files, "--cache", kept]
        subprocess.run(command, check=True, capture_output=True)
    with empty(case):
        shutil.copytree(kept, case.scratch / "cache")
        yield case


def cached(job: str | Path, around: Around) -> Contender:
    plain = mapfold(job)
    return replace(
        plain,
        command=lambda case: [*plain.command(case), "--cache", str(case.scratch / "cache")],
        around=around,
    )


def first_run(name: str, dataset: Dataset, job: str | Path) -> Row:
    contenders = [cached(job, empty), mapfold(job, name="no-cache")]
    return Row(name, dataset, contenders, [Speedup(1 / 1.2, over=("no-cache",))])


ROWS = [
    Row(
        "one-new-day",
        daily_logs,
        [cached(WEBLOG, as_of_yesterday), duckdb("weblog"), polars("weblog"), clickhouse("weblog")],
        [Speedup(10)],
    ),
    first_run("first-cached-run", daily_logs, WEBLOG),
    first_run("first-cached-median", datasets.pairs, JOBS / "median.py"),
]
