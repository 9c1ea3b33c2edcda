"""Reducing runs of rows with kernels. Python gets the frames that they cannot finish."""

from collections.abc import Generator, Iterator, Sequence
from itertools import groupby
from typing import Any

from mapfold.compiler.kernels import JobKernel, merge_kernel, reduce_kernel
from mapfold.model.encodings import Encoding, encodings_of
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Writer
from mapfold.tasks.context import Context
from mapfold.tasks.native.decoding import RowFormat
from mapfold.tasks.native.kept import Shelf
from mapfold.tasks.native.merging import Merger, Rows
from mapfold.tasks.native.running import (
    ARENA,
    Runner,
    empty_stage,
    job_kernel,
    keep_sharing,
    new_workspace,
    try_compile,
)
from mapfold.tasks.native.stream import StreamOutput
from mapfold.tasks.shuffle.budget import Budget
from mapfold.tasks.shuffle.runs import Frame, KeyRange, Run


def reducer_kernel(plan: StepPlan, layout: Any, encodings: Sequence[Encoding]) -> JobKernel:
    """It can merge too. Raises NotCompiled."""
    assert plan.reducer
    reducer, edit = plan.shuffle.finish or plan.reducer.call, plan.edited[1]
    sort_values = not plan.shuffle.folds and plan.sort_values

    def lower() -> JobKernel:
        kernel = reduce_kernel(reducer, sort_values, layout, encodings)
        return merge_kernel(layout, keep_sharing(kernel, edit))

    shelf = Shelf(plan, lambda: (reducer, sort_values, edit, layout, encodings))
    return job_kernel(lower, shelf, plan.reducer.call, sort_values)


class NativeReducer:
    def __init__(
        self, plan: StepPlan, context: Context, writer: Writer, format: RowFormat, keys: KeyRange
    ) -> None:
        self._space = space = new_workspace(context)
        self._format, self._keys, self._budget = format, keys, Budget(context.memory)
        self._runner: Runner | None = None
        kernel = try_compile(reducer_kernel, plan, format.narrowed, encodings_of(writer))
        within = None if isinstance(kernel, Reason) else kernel
        #: A Reason if Python must merge too.
        self.merger = try_compile(Merger, format, keys, context, within)
        if within and isinstance(self.merger, Merger):
            self._output = StreamOutput(within, space, writer, admit_keys=False)
            self._runner = Runner(within, space, self._output, context)
            space.most_held = 1

    @property
    def groups(self) -> int:
        return int(self._space.records)

    @property
    def pairs_out(self) -> int:
        return int(self._space.pairs)

    def reduce(self, runs: Sequence[Run]) -> Iterator[Iterator[Frame]]:
        """Yields, in their turn, the stretches that Python must reduce. No key spans two."""
        merger, format = self.merger, self._format
        assert isinstance(merger, Merger)
        runs, keys = merger.narrowed(runs), self._keys
        if self._runner:
            if not (left := (yield from self._with_hot_keys(merger, runs))):
                return
            keys = left, keys[1]
        merged = merger.merge(runs, self._budget.row_group, keys)
        for whole, stretch in groupby(merged, lambda rows: rows.whole):
            if not whole:
                yield (format.decode(bytes(rows.data)) for rows in stretch)
                continue
            for rows in stretch:
                if rest := rows.data[self._run(rows) :]:
                    yield iter([format.decode(bytes(rest))])

    def _with_hot_keys(
        self, merger: Merger, runs: Sequence[Run]
    ) -> Generator[Iterator[Frame], None, tuple[Any] | None]:
        """Keep keys whole that are too large for Python to hold, for as long as the kernel copes.

        Returns the first key of those that must be merged again, in smaller pieces.
        """
        space, budget = self._space, self._budget
        most, for_lists = budget.row_group + budget.row_frame, 2 * budget.hot_row
        arena = space.area("arena", max(for_lists, ARENA))
        for rows in merger.merge(runs, budget.hot_row, self._keys):
            space.arena_end = arena.address + (for_lists if len(rows.data) > most else arena.size)
            rest = rows.data[self._run(rows) :] if rows.whole else rows.data
            if len(rest) > most or not rows.whole:
                space.area("arena", ARENA)  # Python needs the memory of the old one.
                return (self._format.key_at(rest),)
            if rest:
                yield iter([self._format.decode(bytes(rest))])
        return None

    def _run(self, rows: Rows) -> int:
        """Returns how many bytes are done: up to the first key that bails out."""
        runner, space = self._runner, self._space
        if runner is None or not runner.is_valid():
            return 0
        space.at, space.end = rows.address, rows.address + len(rows.data)
        while space.at < space.end:
            runner.run()
            runner.drain()
            if space.held:
                space.at = space.end = space.words("holds", 1)[0]
            empty_stage(space)
        runner.collect_counters()
        self._output.flush()
        return int(space.at) - rows.address
