"""Inputs that are not text: MongoDB and Parquet."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl
from numpy.random import Generator

from benchmarks import datasets
from benchmarks.contenders import JOBS, clickhouse, duckdb, mapfold, python, spark
from benchmarks.data import Dataset, sentences, vocabulary, write_lines
from benchmarks.model import Case, Contender, Row
from benchmarks.targets import Speedup

OVER_SPARK = Speedup(3, over=("spark",), of=("mapfold",))


@Dataset
def sales_parquet(directory: Path, scale: float, rng: Generator) -> None:
    with tempfile.TemporaryDirectory(dir=directory) as text:
        datasets.sales.write(Path(text), scale, rng)
        pl.scan_csv(f"{text}/*").sink_parquet(directory / "sales.parquet")


@Dataset
def reviews(directory: Path, scale: float, rng: Generator) -> None:
    known = vocabulary(rng, 50_000)
    write_lines(directory / "reviews.txt", 1e6 * scale, lambda r: sentences(rng, known, len(r), 10))


@contextmanager
def in_mongodb(case: Case) -> Iterator[Case]:
    """A server of its own, holding each line as the field `x` of a document."""
    from pymongo import MongoClient

    from services.mongodb import EMULATED, MongoDB

    if EMULATED:
        print("  mongod is emulated here, which slows the server's share", file=sys.stderr)
    MongoDB.install()
    (store := case.scratch / "mongod").mkdir()
    with MongoDB.private(store) as url:
        with MongoClient(url) as client, Path(case.input, "reviews.txt").open() as lines:
            while batch := list(islice(lines, 50_000)):
                client.shop.reviews.insert_many({"x": line.rstrip("\n")} for line in batch)
        yield replace(case, input=f"{url}/shop.reviews")


def on_mongodb(name: str, *, once: bool = False) -> Contender:
    """`name`, with underscores, is a function in `peers/mongodb_jobs.py`."""
    function = name.replace("-", "_")
    code = f"from benchmarks.peers.mongodb_jobs import {function}, run; run({function}, %r, %r)"
    return Contender(name, lambda case: python(code % (case.input, str(case.output))), once=once)


ROWS = [
    Row(
        "mongodb",
        reviews,
        [
            mapfold("wordcount", field="x"),
            on_mongodb("map-reduce", once=True),
            on_mongodb("pymongo-loop"),
            on_mongodb("aggregation"),
        ],
        [Speedup(2, over=("map-reduce",)), Speedup(1, over=("pymongo-loop",))],
        around=in_mongodb,
    ),
    Row(
        "parquet",
        sales_parquet,
        [
            mapfold(JOBS / "sales.py"),
            duckdb("sales_parquet"),
            clickhouse("sales_parquet"),
            spark("sales_parquet"),
        ],
        [OVER_SPARK],
    ),
]
