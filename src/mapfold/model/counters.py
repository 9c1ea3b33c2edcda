"""Counters: the built-in ones, under Hadoop's names, and those that job code bumps."""

from _thread import get_ident
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from operator import index
from typing import TypeAlias

Counters: TypeAlias = dict[str, int]

LEFT_OUT = "Hidden inputs skipped"
BYTES_READ = "Bytes Read"
MAP_INPUT = "Map input records"
MAP_OUTPUT = "Map output records"
SKIPPED = "Map skipped records"
COMBINE_INPUT = "Combine input records"
COMBINE_OUTPUT = "Combine output records"
SPILLED = "Spilled Records"
SHUFFLED = "Reduce shuffle bytes"
REDUCE_GROUPS = "Reduce input groups"
REDUCE_INPUT = "Reduce input records"
REDUCE_OUTPUT = "Reduce output records"
BYTES_WRITTEN = "Bytes Written"
LAUNCHED = {"map": "Launched map tasks", "reduce": "Launched reduce tasks"}
FAILED = {"map": "Failed map tasks", "reduce": "Failed reduce tasks"}

#: In the order they are shown.
BUILT_IN = (
    LEFT_OUT,
    *(BYTES_READ, MAP_INPUT, MAP_OUTPUT, SKIPPED, COMBINE_INPUT, COMBINE_OUTPUT, SPILLED),
    *(SHUFFLED, REDUCE_GROUPS, REDUCE_INPUT, REDUCE_OUTPUT, BYTES_WRITTEN),
    *(*LAUNCHED.values(), *FAILED.values()),
)

#: What the CSV reader leaves out by its own rules, and what the writer changes.
TITLES = "CSV title rows skipped"
EMPTY_ROWS = "CSV empty rows skipped"
REPEATED_HEADERS = "CSV repeated headers skipped"
TOTALS = "CSV totals rows skipped"
UNITS = "CSV units rows skipped"
EMPTY_PARTITIONS = "Empty partition values written as null"
FORMULAS_ESCAPED = "CSV cells escaped as formulas"

#: Counter names made from data would otherwise grow with the input.
MAX_COUNTERS = 10_000

#: Where `count` adds, by the thread that runs each task, the latest last.
_running: dict[int, Counters] = {}


def count(name: str, n: int = 1) -> None:
    """Add `n` to a counter of the running job. Outside a run this does nothing."""
    current = _running.get(get_ident())
    if current is None:
        if not (others := [*_running.values()]):
            return
        current = others[-1]  # This thread was started by job code.
    if name not in current:
        if not isinstance(name, str):
            raise TypeError(f"a counter's name is a string, not {name!r}")
        if len(current) >= MAX_COUNTERS:
            raise ValueError(f"more than {MAX_COUNTERS:,} counters: yield pairs to count data")
    current[name] = current.get(name, 0) + index(n)


@contextmanager
def counting(counters: Counters) -> Iterator[None]:
    """Send this thread's `count` to `counters`."""
    thread = get_ident()
    outer, _running[thread] = _running.get(thread), counters
    try:
        yield
    finally:
        if outer is None:
            del _running[thread]
        else:
            _running[thread] = outer


def add(total: Counters, more: Mapping[str, int]) -> None:
    for name, n in more.items():
        total[name] = total.get(name, 0) + n


def of_step(name: str, step: int) -> str:
    return f"Step {step + 1}: {name}" if step else name


def in_order(counters: Counters, steps: int) -> Counters:
    """Built-in counters as the data flows, then the job's own by name."""
    flow = [
        of_step(name, step) for step in range(steps) for name in BUILT_IN if name != BYTES_WRITTEN
    ]
    names = [name for name in (*flow, BYTES_WRITTEN) if name in counters]
    return {name: counters[name] for name in names + sorted(counters.keys() - names)}
