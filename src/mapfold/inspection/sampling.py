"""Mapping the first records of the input as a task would, to see what becomes of them."""

import sys
import timeit
from functools import partial
from typing import NamedTuple

from mapfold.compiler.foreign.timing import timing
from mapfold.compiler.kernels import JobKernel
from mapfold.model import counters
from mapfold.model.errors import Rerun
from mapfold.model.settings import MB, Settings
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import BadRecord
from mapfold.sources.base import Block, Split
from mapfold.tasks.context import Context, Meter
from mapfold.tasks.interpreter import Interpreter
from mapfold.tasks.native.mapping import NativeMapper
from mapfold.tasks.native.tiering import State, Tiering
from mapfold.tasks.shuffle.spill import Spiller

#: A few lines show how slow the mapper is, and so how many it can map in the time.
_FEWEST_LINES, _MOST_LINES, _SECONDS = 16, 2000, 0.5
#: Each may compile again, with what the last has shown.
_MOST_ROUNDS = 3
_MEMORY = 256 * MB


class Sample(NamedTuple):
    kernel: JobKernel | Reason
    records: int
    bailed: int
    #: The records that the mapper fails on, which are among those that bail out.
    bad: list[BadRecord]
    #: For each place that called CPython, the seconds for each record. The costliest is first.
    costs: list[tuple[Reason, float]]
    #: Whether a value that cannot be folded would make the step run a second time.
    reruns: bool = False


class _Impatient(Tiering):
    """It does at once what a long task does in the end, and never rests."""

    @property
    def profiles(self) -> bool:
        return True

    def recompiles(self) -> bool:
        return self.state is not State.GIVEN_UP

    def bailed_out(self, records: int, batched: bool) -> None:
        pass


class _Nowhere:
    def write(self, keys: list[object], values: list[object]) -> None:
        pass

    def close(self) -> None:
        pass


def run_sample(
    plan: StepPlan, settings: Settings, scratch: str, split: Split, block: Block
) -> Sample:
    context = Context(settings, scratch, _MEMORY, Meter(), lambda event: None)
    skipping = settings._replace(skip_bad=sys.maxsize)
    interpreter = Interpreter(plan, context._replace(settings=skipping))
    writer = Spiller(plan, context) if plan.reducer else _Nowhere()
    native = NativeMapper(plan, context, interpreter, writer, _Impatient())

    def map_once(lines: int) -> tuple[int, int]:
        """How many records the kernel finished, and how many it did not."""
        before = native.records_in, interpreter.records_in
        interpreter.enter(split)
        interpreter.bad.clear()
        native.map(_first_lines(block, lines), split.source)
        return native.records_in - before[0], interpreter.records_in - before[1]

    with timing() as seconds, counters.counting(context.meter.counters):
        try:
            # One of these has no compiling in it.
            least = min(timeit.repeat(partial(map_once, _FEWEST_LINES), number=1, repeat=4))
            affordable = _FEWEST_LINES * _SECONDS / least
            for _ in range(_MOST_ROUNDS):
                for calls in seconds.values():
                    calls.clear()
                done, bailed = map_once(int(max(_FEWEST_LINES, min(affordable, _MOST_LINES))))
                if not native.has_news:
                    break
            native.collector.flush()
        except Rerun:
            return Sample(native.kernel, 0, 0, [], [], True)
    costs = [(at, _total(calls) / (done + bailed)) for at, calls in seconds.items() if calls]
    costs.sort(key=lambda cost: -cost[1])
    return Sample(native.kernel, done + bailed, bailed, interpreter.bad, costs)


def _total(seconds: list[float]) -> float:
    """Without the slowest hundredth, during which another process may have had the core."""
    return sum(sorted(seconds)[: len(seconds) - len(seconds) // 100])


def _first_lines(block: Block, count: int) -> Block:
    if block.syntax.name not in ("lines", "csv", "jsonl"):
        return block
    data = bytes(block.buffer.view[: block.size])
    size = block.size - sum(map(len, data.split(b"\n", count)[count:]))
    in_quotes = block.syntax.name == "csv" and data.count(b'"', 0, size) % 2
    return block if in_quotes else block._replace(size=size)
