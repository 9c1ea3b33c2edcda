"""A join of named inputs, a sort, and two loops that run a job again and again."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

from benchmarks.contenders import JOBS, MAPFOLD, PEERS, clickhouse, duckdb, lineup, polars
from benchmarks.data import Dataset, fill, scatter, write_lines
from benchmarks.datasets import write_tpch
from benchmarks.model import Case, Contender, Row
from benchmarks.targets import Speedup


@Dataset
def orders_and_lineitem(directory: Path, scale: float, rng: Generator) -> None:
    write_tpch(directory, "csv", scale / 2, "orders", "lineitem")


@Dataset
def records_100_bytes(directory: Path, scale: float, rng: Generator) -> None:
    def lines(rows: np.ndarray) -> pl.Expr:
        return fill("{}\t{}", scatter(rows), pl.Series(rows).cast(pl.String).str.pad_start(88, "x"))

    write_lines(directory / "records.txt", 4e6 * scale, lines)


@Dataset
def points(directory: Path, scale: float, rng: Generator) -> None:
    def lines(rows: np.ndarray) -> pl.Expr:
        return fill("{},{}", *(rng.random((2, len(rows))) * 100).round(4))

    write_lines(directory / "points.csv", 5e6 * scale, lines)


@Dataset
def links(directory: Path, scale: float, rng: Generator) -> None:
    pages = round(5e5 * scale)

    def lines(rows: np.ndarray) -> pl.Expr:
        return fill("{} {}", rows % pages, (pages * rng.random(len(rows)) ** 2).astype(np.int64))

    write_lines(directory / "links.txt", 5e6 * scale, lines)


def join(case: Case) -> list[str]:
    inputs = [f"{name}={case.input}/{name}.csv" for name in ("orders", "lineitem")]
    options = ["-o", str(case.output), "--workers", str(case.workers)]
    return [MAPFOLD, "run", str(JOBS / "orders_by_day.py"), *inputs, *options]


def script(name: str, *program: object, once: bool = False) -> Contender:
    def command(case: Case) -> list[str]:
        variables = [f"POLARS_MAX_THREADS={case.workers}", "SPARK_LOCAL_IP=127.0.0.1"]
        variables += [f"PYSPARK_PYTHON={sys.executable}", f"SPARK_LOCAL_DIRS={case.scratch}"]
        arguments = [*program, case.input, case.output, case.workers]
        return ["env", *variables, sys.executable, "-P", *map(str, arguments)]

    return Contender(name, command, once=once)


def loop(job: str, *peers: str) -> list[Contender]:
    theirs = [
        script(name, PEERS / "loops.py", f"{job}_{name}", once=name == "spark") for name in peers
    ]
    return [script("mapfold", JOBS / f"{job}.py"), *theirs]


ROWS = [
    Row(
        "tpch-join",
        orders_and_lineitem,
        [
            Contender("mapfold", join),
            *(peer("orders_by_day") for peer in (duckdb, polars, clickhouse)),
        ],
        [Speedup(1.5)],
    ),
    Row("sort", records_100_bytes, lineup(JOBS / "sort.py", "sort"), [Speedup(1.5)]),
    Row("kmeans", points, loop("kmeans", "duckdb", "polars", "clickhouse"), [Speedup(1)]),
    Row(
        "pagerank",
        links,
        loop("pagerank", "duckdb", "polars", "clickhouse", "spark"),
        [Speedup(0.5), Speedup(20, over=("spark",))],
    ),
]
