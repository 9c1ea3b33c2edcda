"""The console's pages with a lot to show, its memory in an upload, and the history's cost."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from numpy.random import Generator

from benchmarks import datasets
from benchmarks.console import serving
from benchmarks.data import Dataset, fill, scatter
from benchmarks.model import Case, Contender, Key, Results, Row, Verdict
from benchmarks.targets import both
from mapfold.history.recorder import Recorder
from mapfold.jobs.loading import find_job
from mapfold.model import counters, events
from mapfold.model.settings import GB, MB, Settings


def record_run(name: str, output: str, tasks: int, log_lines: int) -> None:
    job = find_job("votes")
    listen = Recorder(lambda event: None, name, job, job, ["booths"], output, {}, Settings())
    counts = dict.fromkeys(counters.BUILT_IN, 1_000_000)
    for number in range(tasks):
        task = events.TaskId(0, "map", number)
        listen(events.TaskStarted(task, 1))
        listen(events.Log(task, f"one of the lines that task {number} printed\n" * log_lines))
        listen(events.TaskEnded(task, 1, None, counts))
    listen(events.Progress(0, "map", 1))
    listen(events.RunEnded("succeeded", counts, None))


@Dataset
def crowded(directory: Path, scale: float, rng: Generator) -> None:
    """10,000 runs, 10,000 files and a 5 GB result. The first run has 2,000 tasks and a full log."""
    for folder in ("booths", "result"):
        (directory / folder).mkdir()
    for number in range(round(10_000 * scale)):
        (directory / "booths" / f"booth-{number}.txt").write_text("Jaja\n")
    rows = np.arange(100_000)
    lines = pl.select(fill("{}\t{}\n", scatter(rows), rng.integers(10**6, size=len(rows))))
    block = "".join(lines.to_series()).encode()
    with (directory / "result" / "part-r-00000").open("wb") as part:
        part.writelines([block] * max(round(5 * GB * scale / len(block)), 1))
    (directory / "result" / "_SUCCESS").touch()
    with patch.dict(os.environ, MAPFOLD_HOME=str(directory / "history")):
        record_run("large", f"{str(directory).removesuffix('.partial')}/result", 2000, 15)
        for number in range(round(10_000 * scale) - 1):
            record_run(f"job{number % 50}", f"/results/{number}", 3, 1)


@Dataset
def gigabyte(directory: Path, scale: float, rng: Generator) -> None:
    with (directory / "file").open("wb") as file:
        file.writelines([rng.bytes(MB)] * max(round(GB * scale / MB), 1))


@contextmanager
def console(case: Case) -> Iterator[Case]:
    with serving(case.input, f"{case.input}/history") as started:
        yield replace(case, input=json.dumps(started))


def page(name: str, url: str) -> Contender:
    """Its time includes starting a bare Python."""

    def command(case: Case) -> list[str]:
        port, base, cookie = json.loads(case.input)
        request = f"GET {base}{url} HTTP/1.0\r\nHost: 127.0.0.1\r\nCookie: {cookie}\r\n\r\n"
        code = (
            f"import _socket; s = _socket.socket(); s.connect(('127.0.0.1', {port})); "
            f"s.sendall({request.encode()!r}); "
            "assert b''.join(iter(lambda: s.recv(1 << 20), b'')).split()[1] == b'200'"
        )
        return [sys.executable, "-S", "-c", code]

    return Contender(name, command, compared=False)


def upload(case: Case) -> list[str]:
    return [sys.executable, "-m", "benchmarks.console", f"{case.input}/file", str(case.output)]


def word_count(name: str, first: str) -> Contender:
    def command(case: Case) -> list[str]:
        code = f"import sys; {first}; from mapfold.__main__ import main; main()"
        run = ["run", "wordcount", case.input, "-o", str(case.output)]
        environment = ["PYTHONHASHSEED=0", f"MAPFOLD_HOME={case.scratch}/history"]
        return ["env", *environment, sys.executable, "-c", code, *run]

    return Contender(name, command)


@dataclass(frozen=True)
class Latency:
    milliseconds: float

    def judge(self, results: Results, key: Key) -> list[Verdict]:
        times = {name: 1000 * measured.seconds for name, measured in results[key].items()}
        bound = self.milliseconds
        return [Verdict(f"{name} ms", ms, bound, ms <= bound) for name, ms in times.items()]


@dataclass(frozen=True)
class FlatMemory:
    """Ten times the upload takes at most this many more megabytes."""

    megabytes: float

    def judge(self, results: Results, key: Key) -> list[Verdict]:
        if not (pair := both(results, "upload", key, key._replace(scale=round(key.scale / 10, 9)))):
            return []
        more = pair[0].peak_mb - pair[1].peak_mb
        return [Verdict("more MB for 10x the upload", more, self.megabytes, more <= self.megabytes)]


@dataclass(frozen=True)
class Overhead:
    milliseconds: float

    def judge(self, results: Results, key: Key) -> list[Verdict]:
        if len(measured := results[key]) < 2:
            return []
        added = 1000 * (measured["recorded"].seconds - measured["unrecorded"].seconds)
        return [
            Verdict("ms added by the history", added, self.milliseconds, added <= self.milliseconds)
        ]


PAGES = {
    "jobs": "jobs?page=4",
    "search": "jobs?text=job7&state=succeeded&age=month",
    "overview": "jobs/1",
    "tasks": "jobs/1/tasks",
    "log": "jobs/1/log",
    "source": "jobs/1/source",
    "result": "jobs/1/result",
    "last-rows": "results?path=result&page=1000",
    "chart": "results/chart?path=result",
    "folder": "files?path=booths&page=50",
    "preview": "files?path=result/part-r-00000&page=999999",
    "submit": "submit",
}
ROWS = [
    Row("console-pages", crowded, [page(*each) for each in PAGES.items()], [Latency(200)], console),
    Row(
        "console-upload",
        gigabyte,
        [Contender("upload", upload, compared=False)],
        [FlatMemory(10)],
        fractions=(0.1, 1),
    ),
    Row(
        "history",
        datasets.two_lines,
        [
            word_count("recorded", "pass"),
            word_count("unrecorded", "sys.modules['mapfold.history.recorder'] = None"),
        ],
        [Overhead(15)],
    ),
]
