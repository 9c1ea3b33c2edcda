"""What it costs to start, to call CPython from compiled code, and to hand records back to it."""

from dataclasses import replace

from benchmarks import datasets
from benchmarks.contenders import JOBS, mapfold, mapfold_interpreted, mapfold_python, python
from benchmarks.model import Contender, Row
from benchmarks.rows.styles import plain_loop
from benchmarks.targets import Speedup

IMPORT_DUCKDB = Contender("import-duckdb", lambda case: python("import duckdb"), compared=False)


def bailout(percent: int, factor: float) -> Row:
    ways = (mapfold, mapfold_python, mapfold_interpreted)
    return Row(
        f"bailout-{percent}",
        datasets.pairs,
        [way(JOBS / "bailout.py", percent=percent) for way in ways],
        [Speedup(factor, over=("mapfold-interpreted",))],
    )


def foreign_call() -> Row:
    job = JOBS / "foreign_call.py"
    contenders = [mapfold(job), plain_loop(job)]
    return Row("foreign-call", datasets.pairs, contenders, [Speedup(2.5, over=("loop",))])


ROWS = [
    foreign_call(),
    bailout(10, 3),
    bailout(100, 1 / 1.1),  # at most a tenth slower
    Row(
        "header-flag",
        datasets.votes,
        # Their outputs differ by the first vote.
        [
            mapfold(JOBS / "votes_with_header.py"),
            replace(mapfold("votes", name="no-flag"), compared=False),
        ],
        [Speedup(1 / 1.15, over=("no-flag",))],
    ),
    Row(
        "startup",
        datasets.two_lines,
        [mapfold("wordcount"), mapfold_python("wordcount"), IMPORT_DUCKDB],
        [Speedup(1, over=(IMPORT_DUCKDB.name,))],
    ),
]
