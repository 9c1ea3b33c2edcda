"""A Python function over a DataFrame, in a process that is already running.

It takes the name of a function here, then a folder of Parquet, an output, a number of workers, and
a folder of two named pipes. It runs once unasked. It runs again when `start` is closed, and then
closes `done`.
"""

import sys
from pathlib import Path

import polars as pl

import mapfold


def revenue(row: dict) -> float:
    amount = row["quantity"] * row["price"]
    return amount * 0.9 if row["quantity"] >= 5 and row["city"].endswith("CA") else amount


def mapfold_grouped(frame: pl.DataFrame, workers: int) -> pl.DataFrame:
    def mapper(row):
        yield row["city"], revenue(row)

    def reducer(city, amounts):
        yield city, sum(amounts)

    job = mapfold.Job(mapper, reducer, columns=["city", "revenue"])
    return job.run(frame, workers=workers).to_polars()


def mapfold_rows(frame: pl.DataFrame, workers: int) -> pl.DataFrame:
    def mapper(row):
        yield None, {"city": row["city"], "revenue": revenue(row)}

    return mapfold.Job(mapper).run(frame, workers=workers).to_polars()


def polars_rows(frame: pl.DataFrame, workers: int) -> pl.DataFrame:
    amounts = pl.struct("city", "quantity", "price").map_elements(revenue, pl.Float64)
    return frame.select("city", revenue=amounts)


def polars_grouped(frame: pl.DataFrame, workers: int) -> pl.DataFrame:
    return polars_rows(frame, workers).group_by("city").sum().sort("city")


if __name__ == "__main__":
    name, data, output, workers, pipes = sys.argv[1:]
    frame, function = pl.read_parquet(f"{data}/*"), globals()[name]
    function(frame, int(workers))
    print("ready", flush=True)
    Path(pipes, "start").read_bytes()
    result = function(frame, int(workers))
    Path(pipes, "done").write_bytes(b"")
    result.write_csv(output, separator="\t", include_header=False, quote_style="never")
