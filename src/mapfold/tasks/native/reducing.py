"""Reducing runs of rows with kernels. Python gets the frames that they cannot finish."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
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
    Runner,
    empty_stage,
    job_kernel,
    keep_sharing,
    new_workspace,
    try_compile,
)
from mapfold.tasks.native.stream import StreamOutput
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
        self._runner: Runner | None = None
        kernel = try_compile(reducer_kernel, plan, format.layout, encodings_of(writer))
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
        merger = self.merger
        assert isinstance(merger, Merger)
        for whole, stretch in groupby(merger.merged(runs), lambda rows: rows.whole):
            if not whole:
                yield chain.from_iterable(merger.decode(rows.data) for rows in stretch)
                continue
            for rows in stretch:
                if rest := rows.data[self._run(rows) :]:
                    yield merger.decode(rest)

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
