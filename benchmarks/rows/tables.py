"""Tables in and out: TPC-H from Parquet, CSV to each format, and a function over a DataFrame."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

from benchmarks.contenders import JOBS, PEERS, clickhouse, duckdb, mapfold, mapfold_python, python
from benchmarks.data import Dataset, names, pick
from benchmarks.datasets import lineitem_csv, lineitem_parquet
from benchmarks.model import Case, Contender, Row
from benchmarks.targets import Speedup

AS_TEXT = {"separator": "\t", "include_header": False, "quote_style": "never"}
# By extension: Polars' name for the format, DuckDB's options, and ClickHouse's name.
FORMATS = {
    "csv": ("csv", "FORMAT csv", "CSVWithNames"),
    "jsonl": ("ndjson", "FORMAT json", "JSONEachRow"),
    "parquet": ("parquet", "FORMAT parquet", "Parquet"),
}


@Dataset
def sales_frame(directory: Path, scale: float, rng: Generator) -> None:
    count = round(2e6 * scale)
    cities = names(rng, 2000) + pick(rng, [", CA", ", NY", ", TX"], 2000)
    columns = {
        "id": np.arange(count),
        "city": pick(rng, cities, count),
        "quantity": rng.integers(1, 10, size=count),
        "price": rng.integers(1, 50_000, size=count) / 100,
    }
    pl.DataFrame(columns).write_parquet(directory / "sales.parquet")


def polars(query: str, format: str, **options: object) -> Contender:
    def command(case: Case) -> list[str]:
        code = (
            f"from benchmarks.peers.polars_tables import {query}; {query}({case.input!r})"
            f".sink_{format}({str(case.output)!r}, engine='streaming', **{options!r})"
        )
        return ["env", f"POLARS_MAX_THREADS={case.workers}", *python(code)]

    return Contender("polars", command)


def tpch(query: str) -> Row:
    job = JOBS / f"{query}.py"
    peers = [duckdb(query), polars(query, "csv", **AS_TEXT), clickhouse(query)]
    contenders = [mapfold(job), mapfold_python(job), *peers]
    return Row(query.replace("_", "-"), lineitem_parquet, contenders, [Speedup(0.7)])


def recent_items(extension: str, factor: float) -> Row:
    """DuckDB may write its rows in any order, so they are sorted to be compared."""
    in_polars, in_duckdb, in_clickhouse = FORMATS[extension]

    @contextmanager
    def one_file(case: Case) -> Iterator[Case]:
        file = case.output.with_suffix(f".{extension}")
        yield replace(case, output=file)
        rows = getattr(pl, f"read_{in_polars}")(file).cast({"id": int, "revenue": float})
        rows.sort(rows.columns).write_csv(case.output, **AS_TEXT)

    job = JOBS / "recent_items.py"
    # Snappy is what mapfold and DuckDB write, and quicker than Polars' default.
    options = {"compression": "snappy"} if extension == "parquet" else {}
    contenders = [
        mapfold(job),
        mapfold_python(job),
        duckdb("recent_items", in_duckdb),
        polars("recent_items", in_polars, **options),
        clickhouse("recent_items", in_clickhouse),
    ]
    contenders = [replace(each, around=one_file) for each in contenders]
    return Row(f"csv-to-{extension}", lineitem_csv, contenders, [Speedup(factor)])


def running(name: str, work: str) -> Contender:
    """What is timed is a shell that asks a waiting process to do the work."""

    @contextmanager
    def waiting(case: Case) -> Iterator[Case]:
        for pipe in ("start", "done"):
            os.mkfifo(case.output.with_name(pipe))
        arguments = [f"{name}_{work}", case.input, case.output, case.workers, case.output.parent]
        command = [sys.executable, "-P", PEERS / "frames.py", *map(str, arguments)]
        variables = os.environ | {"POLARS_MAX_THREADS": str(case.workers)}
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as process:
            if not process.stdout.readline():
                raise subprocess.CalledProcessError(process.wait(), command)
            yield case

    def command(case: Case) -> list[str]:
        return ["sh", "-c", ': > "$0/start"; cat "$0/done"', str(case.output.parent)]

    return Contender(name, command, around=waiting)


def frame(work: str) -> Row:
    contenders = [running(name, work) for name in ("mapfold", "polars")]
    return Row(f"frame-{work}", sales_frame, contenders, [Speedup(4, over=("polars",))])


ROWS = [
    tpch("tpch_q1"),
    tpch("tpch_q6"),
    recent_items("csv", 1.5),
    recent_items("jsonl", 1.5),
    recent_items("parquet", 1),
    frame("grouped"),
    frame("rows"),
]
