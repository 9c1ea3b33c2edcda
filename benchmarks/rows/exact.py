"""Money and time zones, as people write them: in `Decimal` and in aware `datetime`s."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

from benchmarks import datasets
from benchmarks.contenders import JOBS, lineup
from benchmarks.data import Dataset, fill, pick, vocabulary, write_lines
from benchmarks.model import Row
from benchmarks.targets import Speedup

OFFSETS = {"+00:00": 0, "+01:00": 60, "-05:00": -300, "-08:00": -480, "+05:30": 330}


@Dataset
def host_reports(directory: Path, scale: float, rng: Generator) -> None:
    """One report a second, so that none tie. They are in order only from one day to the next."""
    hosts = vocabulary(rng, 5000) + ".example.net"

    def lines(rows: np.ndarray) -> pl.Expr:
        n, zones = len(rows), rng.integers(len(OFFSETS), size=len(rows))
        seconds = 1_700_000_000 + rows[np.argsort(rows + rng.integers(86_400, size=n))]
        wall = pl.from_epoch(pl.Series(seconds + 60 * np.array([*OFFSETS.values()])[zones]))
        stamp = wall.dt.strftime("%Y-%m-%dT%H:%M:%S") + pl.Series(list(OFFSETS)).gather(zones)
        status = pick(rng, ["up", "degraded", "down"], n, [0.9, 0.08, 0.02])
        return fill("{} {} {} {}", stamp, pick(rng, hosts, n), status, rng.integers(1000, size=n))

    write_lines(directory / "reports.log", 5e6 * scale, lines)


ROWS = [
    Row(name, dataset, lineup(JOBS / f"{job}.py", job), [Speedup(factor)])
    for name, dataset, job, factor in [
        ("q1-csv", datasets.lineitem_csv, "pricing", 2),
        ("q1-csv-decimal", datasets.lineitem_csv, "pricing_decimal", 1.5),
        ("latest-zoned", host_reports, "latest", 1.5),
    ]
]
