"""DuckDB, Polars, pandas and Spark read what mapfold writes, and mapfold reads what they write."""

import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow.dataset import HivePartitioning

import mapfold

ROWS = mapfold.Job(lambda row: [(None, row)])
AT = datetime(2024, 1, 2, 3, tzinfo=UTC)
DAYS = {
    "monday": [{"n": 1, "amount": Decimal("1.25"), "note": None, "at": AT, "place": "a/b é"}],
    "tuesday": [
        {"n": 2, "amount": Decimal("1234.567"), "note": "x", "at": AT, "place": "50%"},
        {"n": 3, "amount": None, "note": "y", "at": None, "place": "NULL"},
    ],
}
WRITTEN = [
    (row["n"], row["amount"], row["note"], row["place"]) for day in DAYS.values() for row in day
]
NAMES = ["n", "amount", "note", "place"]
THEIRS = [
    {"n": 1, "x": "a", "day": date(2024, 1, 2), "year": 2024, "place": "a/b é"},
    {"n": 2, "x": "b", "day": date(2024, 1, 3), "year": -1, "place": "50% = 1+1"},
    {"n": 3, "x": "c", "day": date(2024, 1, 3), "year": 2024, "place": None},
]
BY = ["day", "year", "place"]


def write_days(folder, partitioned):
    for day, rows in DAYS.items():
        if partitioned:
            options = {"partition_by": "place", "output_format": "parquet"}
            ROWS.run(records=rows, output=f"{folder}/day={day}", **options)
        else:
            ROWS.run(records=rows, output=f"{folder}/{day}.parquet")


def read(folder, **options):
    return sorted((row for _, row in ROWS.run(folder, **options)), key=lambda row: row["n"])


def as_text(rows):
    return [{name: "" if cell is None else str(cell) for name, cell in row.items()} for row in rows]


READERS = {
    "duckdb": lambda: duckdb.sql(f"select {', '.join(NAMES)} from 'lake/**/*.parquet'").fetchall(),
    "polars": lambda: pl.read_parquet("lake/").select(NAMES).rows(),
    "pandas": lambda: (
        pd.read_parquet("lake")[NAMES].astype(object).replace({float("nan"): None}).values
    ),
}


@pytest.mark.parametrize("partitioned", [False, True])
@pytest.mark.parametrize("tool", READERS)
def test_they_read_several_days_together(tool, partitioned):
    write_days("lake", partitioned)
    assert sorted(map(tuple, READERS[tool]())) == WRITTEN


@pytest.mark.parametrize(("format", "scan"), [("csv", pl.read_csv), ("jsonl", pl.read_ndjson)])
def test_they_read_text_formats(format, scan):
    ROWS.run(records=THEIRS, output="lake", partition_by="place", output_format=format)
    found = duckdb.sql(f"select n, day, place from 'lake/*/*.{format}' order by n").fetchall()
    assert found == [(row["n"], row["day"], row["place"]) for row in THEIRS]
    assert sorted(scan(f"lake/*/*.{format}")["n"]) == [1, 2, 3]


def test_they_read_a_null_partition():
    rows = [{"n": 1, "k": None}, {"n": 2, "k": "a"}]
    ROWS.run(records=rows, output="lake", partition_by="k", output_format="parquet")
    assert sorted(duckdb.sql("from 'lake/*/*.parquet'").fetchall()) == [(1, None), (2, "a")]
    assert pl.read_parquet("lake/").sort("n").to_dicts() == rows
    frame = pd.read_parquet("lake", partitioning=HivePartitioning.discover()).sort_values("n")
    assert frame["k"].isna().tolist() == [True, False]


def test_we_read_what_they_write():
    table = pa.Table.from_pylist(THEIRS)
    pl.from_arrow(table).write_parquet("polars", partition_by=BY)
    table.to_pandas().to_parquet("pandas", partition_cols=BY)
    for format in ("parquet", "csv"):
        options = f"format {format}, partition_by ({', '.join(BY)})"
        duckdb.from_arrow(table).query("rows", f"copy rows to '{format}' ({options})")
    assert read("polars") == read("pandas") == read("parquet") == THEIRS
    assert read("csv", format="csv") == as_text(THEIRS)


SPARK = """
import datetime, sys
from pyspark.sql import SparkSession

local = {{"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}}
builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", False)
spark = builder.config(map=local).getOrCreate()
for folder in ("flat", "partitioned"):
    table = spark.read.parquet(f"file://{{sys.argv[1]}}/{{folder}}")
    print(sorted(map(tuple, table.select({names}).collect())))
frame = spark.createDataFrame({rows}).write.partitionBy({by})
frame.parquet(f"file://{{sys.argv[1]}}/parquet")
frame.json(f"file://{{sys.argv[1]}}/jsonl")
frame.csv(f"file://{{sys.argv[1]}}/csv", header=True)
"""


@pytest.mark.cluster
def test_spark_both_ways(spark, use_env, monkeypatch):
    use_env(spark)
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")  # Java names files in the locale's encoding.
    write_days("flat", False)
    write_days("partitioned", True)
    Path("script.py").write_text(SPARK.format(names=NAMES, rows=THEIRS, by=BY))
    done = subprocess.run([sys.executable, "script.py", Path.cwd()], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [eval(line) for line in done.stdout.splitlines()] == [WRITTEN, WRITTEN]
    assert read("parquet") == THEIRS
    assert read("jsonl", format="jsonl") == [row | {"day": str(row["day"])} for row in THEIRS]
    assert read("csv", format="csv") == as_text(THEIRS)
