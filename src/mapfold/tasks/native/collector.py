"""Where a map task's pairs meet, in input order, whether a kernel or CPython made them.

A kernel's pairs go to its table, or as a stream to the writer. CPython's are *ingested* into the
same table by a second kernel. Those of other types are *foreign*: the table spills first, and they
go to the writer, which in turn spills before the table takes more. So runs stay in input order.

Even with no kernel for the mapper, a large task gets a table for the types of its first pairs.
"""

import marshal
from functools import cached_property
from typing import Any

from mapfold.compiler.codecs import wrap
from mapfold.compiler.codecs.base import walk
from mapfold.compiler.kernels import JobKernel, Kernel, table_kernel
from mapfold.compiler.runtime.shuffle.layouts import Stream
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Writer
from mapfold.tasks.context import Context
from mapfold.tasks.native.kernel_cache import native_shuffle
from mapfold.tasks.native.running import Runner, keep_sharing, new_workspace, try_compile
from mapfold.tasks.native.stream import StreamOutput
from mapfold.tasks.native.table import Table
from mapfold.tasks.native.tiering import Tiering
from mapfold.tasks.pairs import Chunk
from mapfold.tasks.shuffle.spill import Spiller

#: A key that stands before the pairs of each held record. It is safe, as no codec is for bytes.
MARK = b""

#: An interpreted mapper's pairs get a native shuffle in tasks this many times `--compile-above`.
_WORTH_A_SHUFFLE = 4
_SAMPLE_PAIRS, _SAMPLE_CHUNKS = 1024, 12


class Collector:
    def __init__(self, plan: StepPlan, context: Context, writer: Writer, tiering: Tiering) -> None:
        self._tiering = tiering
        self._plan = plan
        self._context = context
        self._writer = writer
        self.space = new_workspace(context)
        self.runner: Runner
        self._output: Table | StreamOutput | None = None
        self._written = 0
        large = context.meter.total >= _WORTH_A_SHUFFLE * context.settings.compile_above
        #: The first pairs, kept until it is clear whether they deserve a table.
        self._sample: list[Chunk] | None = (
            [] if large and native_shuffle(plan) and not plan.shuffle.pruning else None
        )

    @property
    def pairs_out(self) -> int:
        return self.space.pairs + self._written

    @cached_property
    def ingester(self) -> Kernel | None:
        """Compiled on first use, which may fail."""
        kernel = try_compile(self.runner.kernel.ingester, self._plan.shuffle.folds)
        return kernel if isinstance(kernel, Kernel) and self._links(kernel) else None

    def use(self, kernel: JobKernel) -> None:
        layout, space, plan = kernel.layout, self.space, self._plan
        if self._output is None or _output_of(kernel) != _output_of(self.runner.kernel):
            if self._output:
                self._output.flush()
            if isinstance(layout, Stream):
                admit = bool(plan.reducer) and any(key.kind is float for key in walk(kernel.keys))
                self._output = StreamOutput(kernel, space, self._writer, admit)
            else:
                assert isinstance(self._writer, Spiller)
                self._output = Table(kernel, space, self._writer, plan, self._context)
        self.runner = Runner(kernel, space, self._output, self._context)
        self._tiering.foreign = 0
        vars(self).pop("ingester", None)
        self._release_sample()

    def write(self, keys: list[Any], values: list[Any]) -> None:
        """Pairs from CPython, which come after all that has been drained."""
        if self._sample is not None:
            self._sample.append((keys, values))
            if len(keys) >= _SAMPLE_PAIRS or len(self._sample) >= _SAMPLE_CHUNKS:
                self._consider_a_table(keys, values)
            return
        if isinstance(self._output, Table) and not self._tiering.overwhelmed:
            if self.ingest(keys, values, marks=0):
                return
            self._tiering.foreign += 1
        self.flush()
        self._written += len(keys)
        self._writer.write(keys, values)

    def flush(self) -> None:
        self._release_sample()
        if self._output:
            self._output.flush()

    def run(self, most_held: int) -> None:
        self._catch_up()
        self.space.most_held = most_held
        self.runner.run()

    def drain(self) -> None:
        if self.space.drained < self.space.stage_top:
            self._catch_up()
            self.runner.drain()

    def ingest(self, keys: list[Any], values: list[Any], marks: int) -> bool:
        """Stage and drain pairs, leaving what else is staged as it was. False if one is foreign."""
        space = self.space
        if not self.ingester:
            return False
        try:
            if self.runner.kernel.wraps:
                keys, values = wrap(keys), wrap(values)
            space.fill("work", marshal.dumps(keys, 2))
            space.fill("other", marshal.dumps(values, 2))
        except ValueError:
            return False
        before, space.most_held = (space.drained, space.stage_top), marks
        if not space.entry(self.ingester, "ingest")():
            return False
        self.drain()
        space.drained, space.stage_top = before
        return True

    def _links(self, kernel: Kernel) -> bool:
        return not isinstance(try_compile(kernel.link, self._context.shared), Reason)

    def _catch_up(self) -> None:
        """Runs must be in input order, so the writer spills before the table takes more."""
        if isinstance(self._output, Table):
            assert isinstance(self._writer, Spiller)
            self._writer.spill()

    def _consider_a_table(self, keys: list[Any], values: list[Any]) -> None:
        """With few distinct keys, Python folds them as quickly as it could hand them over."""
        shuffle, edit = self._plan.shuffle, self._plan.edited[0]
        if not shuffle.folds or 2 * len(set(keys)) > len(keys):
            kernel = try_compile(
                lambda: keep_sharing(table_kernel(zip(keys, values), shuffle), edit)
            )
            if isinstance(kernel, JobKernel) and self._links(kernel):
                self.use(kernel)
        self._release_sample()

    def _release_sample(self) -> None:
        chunks, self._sample = self._sample or [], None
        for chunk in chunks:
            self.write(*chunk)


def _output_of(kernel: JobKernel) -> object:
    """Kernels that are alike in this can share one. A stream's layout does not have its types."""
    layout = kernel.layout
    return (layout, kernel.keys, kernel.values) if isinstance(layout, Stream) else layout
