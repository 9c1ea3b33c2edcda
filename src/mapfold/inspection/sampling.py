"""Mapping the first records of the input as a task would, to see what becomes of them."""

import sys
import time
from collections.abc import Iterator
from itertools import islice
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
from mapfold.system.memory import Buffer
from mapfold.tasks.context import Context, Meter
from mapfold.tasks.interpreter import Interpreter
from mapfold.tasks.native.kernel_cache import KernelCache
from mapfold.tasks.native.mapping import NativeMapper
from mapfold.tasks.native.tiering import State, Tiering
from mapfold.tasks.shuffle.spill import Spiller
from mapfold.tasks.tiers import sample_of

_LINES = (16, 64, 256, 1664)
#: A slow mapper gets no further part after this long.
_SECONDS = 3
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
    # A run takes its types from more than the first part.
    context = context._replace(lowered=KernelCache(plan).lower(*sample_of(block)))
    native = NativeMapper(plan, context, interpreter, writer, _Impatient())
    interpreter.enter(split)

    def map_part(part: Block) -> tuple[int, int]:
        """How many records the kernel finished, and how many it did not."""
        before = native.records_in, interpreter.records_in
        for calls in seconds.values():
            calls.clear()
        interpreter.bad.clear()
        native.map(part, split.source)
        return native.records_in - before[0], interpreter.records_in - before[1]

    with timing() as seconds, counters.counting(context.meter.counters):
        deadline = time.monotonic() + _SECONDS
        try:
            for part in _parts(block):
                done, bailed = map_part(part)
                if time.monotonic() > deadline and not native.has_news:
                    break
            if native.has_news and not done:  # So little input that no kernel has seen any.
                done, bailed = map_part(part)
            native.collector.flush()
        except Rerun:
            return Sample(native.kernel, 0, 0, [], [], True)
    costs = [(at, _total(calls) / (done + bailed)) for at, calls in seconds.items() if calls]
    costs.sort(key=lambda cost: -cost[1])
    return Sample(native.kernel, done + bailed, bailed, interpreter.bad, costs)


def _total(seconds: list[float]) -> float:
    """Without the slowest hundredth, during which another process may have had the core."""
    return sum(sorted(seconds)[: len(seconds) - len(seconds) // 100])


def _parts(block: Block) -> Iterator[Block]:
    """Ever longer stretches of it. Each may be compiled for what the last has shown."""
    if block.syntax.name not in ("lines", "csv", "jsonl"):
        yield block
        return
    lines = iter(bytes(block.buffer.view[: block.size]).splitlines(keepends=True))
    for count in _LINES:
        data = b"".join(islice(lines, count))
        while block.syntax.name == "csv" and data.count(b'"') % 2 and (more := next(lines, b"")):
            data += more
        if data:
            buffer = Buffer(len(data))
            buffer.view[:] = data
            yield block._replace(buffer=buffer, size=len(data))
