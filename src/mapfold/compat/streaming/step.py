"""A step whose mapper, combiner and reducer are programs over lines.

The lines that a mapper writes go to the usual map task as its input, and a reducer reads the
usual merge. Both are handled in blocks, so no Python runs for each line.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

from mapfold.compat import jobconf
from mapfold.compat.streaming.fields import Cut, KeyFields, Partitioner, as_text
from mapfold.compat.streaming.lines import Printed, frame_lines, input_lines, split_lines
from mapfold.folds import Grouping
from mapfold.model import counters
from mapfold.model.errors import JobError
from mapfold.model.events import Event, Phase, Tier
from mapfold.model.steps import Function, Reason, Role
from mapfold.planner.plan import StepPlan
from mapfold.planner.state import Code
from mapfold.sinks.base import BadRecord, Target, Writer
from mapfold.sources.base import Split
from mapfold.system.folders import unique_path
from mapfold.tasks.context import Context, TaskResult
from mapfold.tasks.mapping import map_splits
from mapfold.tasks.shuffle.merge import joins_of, merge_runs
from mapfold.tasks.shuffle.runs import ALL_KEYS, Frame, KeyRange, Run
from mapfold.tasks.shuffle.spill import divide_groups
from mapfold.tasks.tiers import common_format, has_native_runs

#: A key is repeated on each of its lines, so a frame is written out this many values at a time.
_LINES_AT_ONCE = 8192


class Task:
    """What a program may ask of the task that it runs in."""

    def __init__(self, plan: StepPlan, context: Context, target: Target) -> None:
        self.plan = plan
        self.context = context
        self.bad: list[BadRecord] = []
        #: The splits that a mapper is reading, all of one file.
        self.splits: list[Split] = []
        self.counters: counters.Counters = {}
        self.written = 0
        self._target = target
        self._writer: Writer | None = None

    def write(self, keys: list[Any], values: list[Any]) -> None:
        """Add pairs to the step's output."""
        self._writer = self._writer or self._target.open()
        self._writer.write(keys, values)
        self.written += len(keys)
        self.context.meter.ticks += 1

    def counted(self, name: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
        self.counters[name] = 0
        return (self._count(name, data) for data in chunks)

    def _count(self, name: str, data: bytes) -> bytes:
        self.counters[name] += data.count(b"\n")
        return data

    def result(self, runs: Sequence[Run] | None = None) -> TaskResult:
        counters.add(self.counters, self.context.meter.counters)
        if self.bad:
            self.counters[counters.SKIPPED] = len(self.bad)
        if runs is not None:
            return TaskResult(self.counters, runs, bad=self.bad)
        piece = (self._writer or self._target.open()).close()
        return TaskResult(self.counters, piece=piece, bad=self.bad)


#: Takes whole lines and gives lines, cut anywhere but ending in LF. The last of a job may call
#: `Task.write` instead.
Program: TypeAlias = Callable[[Iterator[bytes], Task], Iterator[bytes]]


def unchanged(chunks: Iterator[bytes], task: Task) -> Iterator[bytes]:
    return chunks


def _elsewhere(first: Any, second: Any = None) -> None:
    """Stands in the plan for a mapper or reducer that is a program."""
    raise NotImplementedError


class Sorting(NamedTuple):
    """What happens to lines between the mapper and the reducer."""

    cut: Cut
    #: Of the combiner's lines.
    cut_again: Cut
    order: KeyFields | None
    partitioner: Partitioner
    #: Between the key and the value of a sorted line.
    separator: bytes


class LineStep:
    """The two tasks of such a step."""

    #: How a program is told which file it reads.
    uri = staticmethod(jobconf.hadoop_uri)
    #: Whether a reducer with no input still runs.
    reduces_nothing = False

    def __init__(
        self,
        mapper: Program,
        combiner: Program | None,
        reducer: Program | None,
        sorting: Sorting,
        output: Cut | None,
        properties: Mapping[str, str],
        variables: Mapping[str, str],
    ) -> None:
        """Without `output` to cut them, the step's own lines become values with no key."""
        self._mapper = mapper
        self._combiner = combiner
        self._reducer = reducer
        self._sorting = sorting
        self._output = output
        self._properties = properties
        self._variables = variables

    def plan(self, number: int = 0, reducer: Function | None = None) -> StepPlan:
        """`reducer`, for a step with no program of that name, takes keys and values as text."""
        reducer = _elsewhere if self._reducer else reducer
        return StepPlan(
            number=number,
            mapper=Role(_elsewhere),
            takes_pairs=number > 0,
            source=None,
            combiner=None,
            reducer=Role(reducer) if reducer else None,
            sort_values=False,
            partitioner=self._sorting.partitioner.place if reducer else None,
            shuffle=Grouping(Reason("the reducer reads lines")),
            divisible=self._reducer is None,
            code=(Code(), Code()),
            interpreted=Reason("it is another program"),
            map_task=self.run_map,
            reduce_task=self.run_reduce if self._reducer else None,
        )

    def run_map(
        self, plan: StepPlan, context: Context, splits: Sequence[Split], target: Target
    ) -> TaskResult:
        task = Task(plan, context, target)
        context.meter.total = size = sum(split.size for split in splits)
        task.counters[counters.BYTES_READ] = size
        sorting, runs = self._sorting, None

        def sort(chunks: Iterable[bytes], cut: Cut, reducers: int) -> TaskResult:
            roles = {"mapper": Role(cut.mapper(sorting.order)), "reducer": Role(_elsewhere)}
            own = plan._replace(**roles, takes_pairs=False, reducers=reducers, interpreted=None)  # type: ignore[arg-type]
            quiet = context._replace(emit=_without_tiers(context))
            return map_splits(own, quiet, [Printed(chunks, size, context)], target)

        with self._running(plan, "map", context):
            chunks, cut = self._map_files(splits, task), sorting.cut
            if self._combiner:
                first = sort(chunks, cut, 1)
                task.counters[counters.MAP_OUTPUT] = first.counters[counters.MAP_OUTPUT]
                lines = task.counted(counters.COMBINE_INPUT, self._merged(first.runs, task))
                chunks = task.counted(counters.COMBINE_OUTPUT, self._combiner(lines, task))
                cut = sorting.cut_again
            if plan.reducer:
                done = sort(chunks, cut, plan.reducers)
                runs = done.runs
                for name in (counters.MAP_OUTPUT, counters.SPILLED, counters.REDUCE_INPUT):
                    task.counters.setdefault(name, done.counters.get(name, 0))
            else:
                self._write(chunks, task)
                task.counters.setdefault(counters.MAP_OUTPUT, task.written)
        return task.result(runs)

    def run_reduce(
        self, plan: StepPlan, context: Context, runs: Sequence[Run], target: Target, keys: KeyRange
    ) -> TaskResult:
        assert self._reducer
        task = Task(plan, context, target)
        if runs or (self.reduces_nothing and context.number == 0):
            with self._running(plan, "reduce", context):
                lines = self._merged(runs, task, counters.REDUCE_GROUPS)
                self._write(self._reducer(lines, task), task)
        task.counters[counters.REDUCE_OUTPUT] = task.written
        return task.result()

    @contextmanager
    def _running(self, plan: StepPlan, phase: Phase, context: Context) -> Iterator[None]:
        folder = unique_path(context.scratch, "output")
        os.mkdir(folder)
        own = jobconf.of_task(plan, phase, context)
        own[jobconf.OUTPUT_FOLDER] = folder
        properties = {**self._properties, **context.settings.properties, **own}
        with (
            counters.counting(context.meter.counters),
            jobconf.exported(properties, self._variables),
        ):
            yield
        if left := os.listdir(folder):
            raise JobError(
                f"the job wrote {left[0]} in {jobconf.OUTPUT_FOLDER}, "
                "but only standard output goes into mapfold's output"
            )

    def _map_files(self, splits: Sequence[Split], task: Task) -> Iterator[bytes]:
        """As on Hadoop, one run of the mapper never reads two files."""
        records = 0
        for own in [list(own) for _, own in groupby(splits, lambda split: split.source)] or [[]]:
            task.splits = own
            with jobconf.exported(jobconf.of_input(own, self.uri)):
                lines = task.counted(counters.MAP_INPUT, input_lines(own, task.context))
                yield from self._mapper(lines, task)
            records += task.counters[counters.MAP_INPUT]
        task.counters[counters.MAP_INPUT] = records

    def _merged(
        self, runs: Sequence[Run], task: Task, groups: str | None = None
    ) -> Iterator[bytes]:
        separator, last = as_text(self._sorting.separator), None
        for frame in _frames(task.plan, runs, task.context):
            if groups:
                counters.add(task.counters, {groups: len(frame.keys) - (frame.keys[0] == last)})
                last = frame.keys[-1]
            for part in divide_groups(frame, _LINES_AT_ONCE):
                yield frame_lines(part, separator)

    def _write(self, chunks: Iterable[bytes], task: Task) -> None:
        for lines in split_lines(chunks, task.context):
            task.write(*self._output.pairs(lines) if self._output else ([None] * len(lines), lines))


def _frames(plan: StepPlan, runs: Sequence[Run], context: Context) -> Iterator[Frame]:
    """Merged by a kernel where one wrote them, so that Python decodes each key only once."""
    if has_native_runs(plan, context.settings, runs, ALL_KEYS):
        from mapfold.tasks.native.merging import Merger
        from mapfold.tasks.native.running import try_compile

        merger = try_compile(Merger, common_format(runs), ALL_KEYS, context)
        if isinstance(merger, Merger):
            return merger.decoded(runs)
    return merge_runs(runs, joins_of(plan), context)


def _without_tiers(context: Context) -> Callable[[Event], None]:
    """Whether our own cutting of lines is compiled says nothing about the user's program."""
    return lambda event: None if isinstance(event, Tier) else context.emit(event)
