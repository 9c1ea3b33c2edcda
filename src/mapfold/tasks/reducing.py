"""The reduce task: the runs of one partition in, a piece of the output out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, repeat
from operator import length_hint
from typing import Any

from mapfold.folds import Unfold, partials
from mapfold.model import counters
from mapfold.model.errors import JobError, preview
from mapfold.model.events import HotKey, TaskId
from mapfold.model.keys import partition, restore
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Piece, Target, Writer
from mapfold.tasks.context import Context, TaskResult
from mapfold.tasks.failures import job_error
from mapfold.tasks.pairs import Chunk, chunks, run_hook, snapshot, yielding
from mapfold.tasks.shuffle.groups import whole_groups
from mapfold.tasks.shuffle.merge import joins_of, merge_runs
from mapfold.tasks.shuffle.runs import ALL_KEYS, Frame, KeyRange, Run
from mapfold.tasks.state import watching
from mapfold.tasks.tiers import common_format, has_native_runs

#: A hot key has over a quarter of its task's values, and over four times the others' mean.
_HOT = 4


def run_reduce(
    plan: StepPlan,
    context: Context,
    runs: Sequence[Run],
    target: Target,
    keys: KeyRange = ALL_KEYS,
) -> TaskResult:
    """`runs` are in the order of their map tasks. Raises Unfold if the step must run again."""
    with watching(plan, "reduce"):
        return (plan.reduce_task or reduce_runs)(plan, context, runs, target, keys)


def reduce_runs(
    plan: StepPlan, context: Context, runs: Sequence[Run], target: Target, keys: KeyRange
) -> TaskResult:
    with counters.counting(context.meter.counters):
        return _ReduceTask(plan, target.open(), context).run(runs, keys)


def reduce_all_parts(
    plan: StepPlan, context: Context, runs: Sequence[Run], target: Target
) -> TaskResult:
    """For a reducer with state: all keys in order, into a list of one piece for each part."""
    context = context._replace(settings=context.settings._replace(compile=False))
    with counters.counting(context.meter.counters):
        return _AllParts(plan, target, context).run(runs, ALL_KEYS)


class _ReduceTask:
    def __init__(self, plan: StepPlan, writer: Writer, context: Context) -> None:
        assert plan.reducer
        self._plan = plan
        self._reducer = plan.reducer
        self._context = context
        self._call = yielding(plan.shuffle.finish or plan.reducer.call)
        self._writer = writer
        self._groups = self._pairs_out = 0
        #: The bytes that had been read when the last frame was reduced.
        self._read = 0
        #: Of the keys that Python has reduced: their values, and the one that had the most.
        self._values, self._hottest = (
            0,
            HotKey(TaskId(plan.number, "reduce", context.number), "", 0),
        )

    def run(self, runs: Sequence[Run], keys: KeyRange) -> TaskResult:
        plan, context = self._plan, self._context
        self._write(run_hook(self._reducer.setup, "the reducer's setup", snapshot))
        for frames in self._merged(runs, keys):
            for frame in whole_groups(frames, plan, context):
                self._reduce(frame)
        self._write(run_hook(self._reducer.cleanup, "the reducer's cleanup", snapshot))
        self._report_hot_key()
        totals = self._flow()
        counters.add(totals, context.meter.counters)
        return TaskResult(totals, piece=self._close())

    def _flow(self) -> counters.Counters:
        return {counters.REDUCE_GROUPS: self._groups, counters.REDUCE_OUTPUT: self._pairs_out}

    def _weigh(self, keys: list[Any], groups: list[Any]) -> None:
        sizes = list(map(len, groups))
        self._values += sum(sizes)
        if (most := max(sizes, default=0)) > self._hottest.values:
            self._hottest = self._hottest._replace(
                key=preview(keys[sizes.index(most)]), values=most
            )

    def _report_hot_key(self) -> None:
        most = self._hottest.values
        usual = (self._values - most) / max(self._groups - 1, 1)
        if most * _HOT > self._values and most > _HOT * max(usual, 1):
            self._context.emit(self._hottest)

    def _close(self) -> Piece:
        return self._writer.close()

    def _merged(self, runs: Sequence[Run], keys: KeyRange) -> Iterator[Iterator[Frame]]:
        """The stretches of keys that are left for Python to reduce."""
        plan, context = self._plan, self._context
        if has_native_runs(plan, context.settings, runs, keys):
            from mapfold.tasks.native.reducing import NativeReducer

            native = NativeReducer(plan, context, self._writer, common_format(runs), keys)
            if not isinstance(native.merger, Reason):
                yield from native.reduce(runs)
                self._groups += native.groups
                self._pairs_out += native.pairs_out
                return
        yield merge_runs(runs, joins_of(plan), context, keys)

    def _reduce(self, frame: Frame) -> None:
        keys = restore(frame.keys)
        meter = self._context.meter
        meter.begin(self._read, meter.done, counters.REDUCE_GROUPS)
        cursor, self._read = meter.follow(keys), meter.done
        self._groups += len(keys)
        shuffle = self._plan.shuffle
        values: Iterable[Any] = frame.columns[0]
        if shuffle.folds:
            values = partials.results(shuffle.folds, frame.columns)
        elif shuffle.pruning and shuffle.pruning.holds:
            _confirm(shuffle.pruning.holds, frame.columns[0])
        elif not shuffle.pruning:
            self._weigh(keys, frame.columns[0])

        def blame(error: BaseException) -> JobError:
            key = keys[-length_hint(cursor) - 1]
            failure = job_error("the reducer", error, record=f"key {preview(key)}")
            if self._plan.combining == "skipped":
                failure.problem += ". It must take the mapper's values: the combiner may not run"
            return failure

        self._write(chunks(chain.from_iterable(map(self._call, cursor, values)), snapshot, blame))
        meter.settle(self._flow())

    def _write(self, pairs: Iterable[Chunk]) -> None:
        for keys, values in pairs:
            self._pairs_out += len(keys)
            self._context.meter.ticks += 1
            self._writer.write(keys, values)


class _AllParts(_ReduceTask):
    def __init__(self, plan: StepPlan, target: Target, context: Context) -> None:
        self._writers = [target.open() for _ in range(plan.reducers)]
        super().__init__(plan, self._writers[0], context)

    def _reduce(self, frame: Frame) -> None:
        plan, start = self._plan, 0
        parts = map(
            plan.partitioner or partition,
            restore(frame.keys) if plan.partitioner else frame.keys,
            repeat(plan.reducers),
        )
        for part, keys in groupby(parts):
            self._writer, end = self._writers[part], start + len(list(keys))
            super()._reduce(frame.cut(start, end))
            start = end

    def _close(self) -> Piece:
        return [writer.close() for writer in self._writers]


def _confirm(holds: Callable[[list[Any]], bool], groups: list[Any]) -> None:
    """Unfold, unless the values that pruning dropped cannot have mattered to any of these keys."""
    if set(map(type, groups)) - {list}:  # Too many are left to compare in memory.
        raise Unfold
    # What holds for all the values together holds for each key's.
    if not (holds(list(chain.from_iterable(groups))) or all(map(holds, groups))):
        raise Unfold
