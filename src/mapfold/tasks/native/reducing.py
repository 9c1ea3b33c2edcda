"""Reducing runs of rows with kernels. Python gets the frames that they cannot finish."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import Any

from mapfold.compiler.kernels import JobKernel, Kernel, merge_kernel, reduce_kernel
from mapfold.compiler.runtime.shuffle.layouts import Stream
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Writer
from mapfold.tasks.context import Context
from mapfold.tasks.native.choice import try_compile
from mapfold.tasks.native.decoding import RowCodec
from mapfold.tasks.native.merging import Merger, Rows
from mapfold.tasks.native.running import Runner, empty_stage, needs_guards, new_workspace
from mapfold.tasks.native.stream import StreamOutput, encodings_of
from mapfold.tasks.shuffle.runs import Frame, KeyRange, Run


def reducer_kernel(plan: StepPlan, layout: Any, encodings: Sequence[str]) -> tuple[JobKernel, bool]:
    """The kernel, and whether it needs guards. Raises NotCompiled."""
    assert plan.reducer
    sort_values = not plan.shuffle.folds and plan.sort_values
    kernel = reduce_kernel(plan.shuffle.finish or plan.reducer.call, sort_values, layout, encodings)
    guarded = needs_guards(kernel, plan.reducer.call)
    if callable(sort_values):
        guarded |= needs_guards(kernel, sort_values)
    return kernel, guarded


class NativeReducer:
    def __init__(self, plan: StepPlan, context: Context, writer: Writer, codec: RowCodec) -> None:
        self._context = context
        self._codec = codec
        self._space = space = new_workspace(context)
        self._runner: Runner | None = None
        compiled = try_compile(self._compile, plan, encodings_of(writer))
        self._merge_kernel: Kernel | Reason = (
            try_compile(_ready, codec.layout) if isinstance(compiled, Reason) else compiled[0]
        )
        if not isinstance(compiled, Reason):
            kernel, self._guarded = compiled
            assert isinstance(kernel.layout, Stream)
            self._output = StreamOutput(kernel.layout, space, writer, admit_keys=False)
            self._runner = Runner(kernel, space, self._output, context)
            space.most_held = 1

    def _compile(self, plan: StepPlan, encodings: Sequence[str]) -> tuple[JobKernel, bool]:
        kernel, guarded = reducer_kernel(plan, self._codec.layout, encodings)
        _ = merge_kernel(self._codec.layout, kernel).code
        return kernel, guarded

    @property
    def usable(self) -> bool:
        return not isinstance(self._merge_kernel, Reason)

    @property
    def groups(self) -> int:
        return int(self._space.records)

    @property
    def pairs_out(self) -> int:
        return int(self._space.pairs)

    def reduce(self, runs: Sequence[Run], keys: KeyRange) -> Iterator[Iterator[Frame]]:
        """Yields, in their turn, the stretches that Python must reduce. No key spans two."""
        assert isinstance(self._merge_kernel, Kernel)
        merger = Merger(self._codec, self._merge_kernel, keys, self._context)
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
        if runner is None or (self._guarded and not runner.kernel.guards.unchanged()):
            return 0
        space.at, space.end = rows.address, rows.address + len(rows.data)
        while space.at < space.end:
            runner.run()
            runner.drain()
            if space.held:
                space.at = space.end = space.view("holds", space.holds, space.holds + 8).cast("q")[
                    0
                ]
            empty_stage(space)
        runner.collect_counters()
        self._output.flush()
        return int(space.at) - rows.address


def _ready(layout: Any) -> Kernel:
    kernel = merge_kernel(layout, Kernel())
    _ = kernel.code
    return kernel
