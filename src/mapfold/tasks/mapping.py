"""The map task: splits in; sorted runs out, or a piece of the output if there is no reducer."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from mapfold.model import counters
from mapfold.model.errors import JobError
from mapfold.model.events import Tier
from mapfold.model.settings import KB, show_size
from mapfold.model.steps import Function
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Target, Writer
from mapfold.sources.base import Batch, Block, Consumed, Records, RecordTooLong, Split
from mapfold.tasks.context import Context, TaskResult
from mapfold.tasks.interpreter import Interpreter
from mapfold.tasks.pairs import Chunk, run_hook
from mapfold.tasks.shuffle.spill import Spiller
from mapfold.tasks.state import checked, watching
from mapfold.tasks.tiers import SMALL, reason_to_interpret

if TYPE_CHECKING:
    from mapfold.tasks.native.mapping import NativeMapper

_USUAL_BATCH = 256 * KB


def run_map(
    plan: StepPlan, context: Context, splits: Sequence[Split], target: Target
) -> TaskResult:
    """`target` is opened only by a map-only step. Job code must be fresh for each call."""
    with watching(plan, "map") as watch:
        plan = plan.for_task(context.number)
        task = plan.map_task or map_splits
        return task(plan, context, checked(plan, context.number, splits, watch), target)


def map_splits(
    plan: StepPlan, context: Context, splits: Sequence[Split], target: Target
) -> TaskResult:
    context.meter.total = sum(split.size for split in splits)
    with counters.counting(context.meter.counters):
        return MapTask(plan, target, context).run(splits)


class MapTask:
    def __init__(self, plan: StepPlan, target: Target, context: Context) -> None:
        self._plan = plan
        self._context = context
        self._interpreter = Interpreter(plan, context)
        self._output: Writer = Spiller(plan, context) if plan.reducer else target.open()
        self._pairs_out = 0
        self._reason = reason_to_interpret(plan, context.settings, context.meter.total)
        self._native = None if self._reason else self._new_native()

    def run(self, splits: Sequence[Split]) -> TaskResult:
        with self._mapping(splits[0] if splits else None):
            for split in splits:
                self._read(split)
        return self._result()

    @contextmanager
    def _mapping(self, first: Split | None) -> Iterator[None]:
        mapper = self._plan.mapper
        self._hook(mapper.setup if mapper else None, "the mapper's setup")
        if mapper:
            self._context.meter.tier = self._tier_so_far
        if mapper and self._reason is SMALL and not self._context.number and first:
            self._context.meter.when_slow = partial(self._diagnose, first)
        try:
            yield
        finally:
            self._report_tier()
        self._hook(mapper.cleanup if mapper else None, "the mapper's cleanup")

    def _result(self) -> TaskResult:
        if native := self._native:
            native.collect_tallies()
            native.collector.flush()
        closed = self._output.close()

        bad = self._interpreter.bad
        totals = {
            counters.BYTES_READ: self._context.meter.done,
            **self._flow(),
            **({counters.SKIPPED: len(bad)} if bad else {}),
        }
        counters.add(totals, self._context.meter.counters)
        if isinstance(self._output, Spiller):
            counters.add(totals, self._output.counters)
            return TaskResult(totals, runs=closed, bad=bad)
        return TaskResult(totals, piece=closed, bad=bad)

    def _read(self, split: Split) -> None:
        interpreter, meter = self._interpreter, self._context.meter
        interpreter.enter(split)
        # A batch's share of the split is told only after it, so the last one's stands in for that.
        end, share = meter.done + split.size, 0
        try:
            for batch in map(self._for_kernel, split.read()):
                if isinstance(batch, Consumed):
                    meter.advance(share := batch.size)
                    continue
                size = share or (batch.size if isinstance(batch, Block) else _USUAL_BATCH)
                meter.begin(meter.done, min(meter.done + size, end), counters.MAP_INPUT)
                if not isinstance(batch, Block):
                    self._write(interpreter.map(batch))
                elif self._native:
                    self._native.map(batch, split.source)
                else:
                    for parsed in batch.parse():
                        self._write(interpreter.map(parsed))
                meter.settle(self._flow())
        except RecordTooLong:
            limit = show_size(self._context.settings.max_record_size)
            problem = f"this record is longer than {limit}. Raise --max-record-size to read it"
            raise JobError(problem, *interpreter.place(0)) from None

    def _for_kernel(self, batch: Batch) -> Batch:
        """Kernels read only text, so dicts of plain data reach them as JSON Lines."""
        if not isinstance(batch, Records) or batch.fields is None:
            return batch
        if not (self._native and self._native.tiering.is_trying):
            return batch
        from mapfold.sources.rendering import as_json_lines

        return as_json_lines(batch.records, batch.fields) or batch

    def _new_native(self) -> "NativeMapper":
        from mapfold.tasks.native.mapping import NativeMapper

        return NativeMapper(self._plan, self._context, self._interpreter, self._output)

    def _report_tier(self) -> None:
        reason = self._native.tiering.reason if self._native else self._reason
        if self._plan.mapper and (self._reason or self._records_in):
            self._context.emit(Tier(self._plan.number, reason))

    def _tier_so_far(self) -> Tier | None:
        """Called by the thread that samples the meter."""
        if self._native and not self._native.tiering.is_decided:
            return None
        return Tier(
            self._plan.number, self._native.tiering.reason if self._native else self._reason
        )

    def _diagnose(self, split: Split) -> None:
        from mapfold.tasks.diagnosis import obstacle

        if reason := obstacle(self._plan, split):
            self._reason = reason
            self._report_tier()

    def _flow(self) -> counters.Counters:
        compiled = self._native.collector.pairs_out if self._native else 0
        return {
            counters.MAP_INPUT: self._records_in,
            counters.MAP_OUTPUT: self._pairs_out + compiled,
        }

    @property
    def _records_in(self) -> int:
        return self._interpreter.records_in + (self._native.records_in if self._native else 0)

    def _hook(self, hook: Function | None, name: str) -> None:
        self._write(run_hook(hook, name, self._interpreter.check_key))

    def _write(self, chunks: Iterable[Chunk]) -> None:
        """Taking the chunks runs job code."""
        if self._native:
            self._native.collect_tallies()
        for keys, values in chunks:
            self._context.meter.ticks += 1
            if self._native:
                self._native.collector.write(keys, values)
            else:
                self._pairs_out += len(keys)
                self._output.write(keys, values)
