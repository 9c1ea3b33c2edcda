"""Mapping blocks with a kernel, and with CPython for each record that bails out.

The kernel *holds* such a record: it notes where it lies, and where its pairs belong among those it
has staged. Held records are then *replayed* in CPython. If there are many they go in one batch,
whose pairs a second kernel slots into place. `tiering.py` decides which blocks the kernel gets.
"""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, islice, pairwise, repeat
from typing import Any

from mapfold.compiler.kernels import JobKernel
from mapfold.compiler.runtime.shuffle.driver import HOLD
from mapfold.model.encodings import encodings_of
from mapfold.model.errors import JobError
from mapfold.model.steps import Reason, SetsState
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Writer
from mapfold.sources.base import Block, Records
from mapfold.sources.lines import count_breaks
from mapfold.tasks.context import Context
from mapfold.tasks.failures import JOB_EXCEPTIONS
from mapfold.tasks.interpreter import Interpreter
from mapfold.tasks.native.collector import MARK, Collector
from mapfold.tasks.native.kernel_cache import KernelCache, Lowered
from mapfold.tasks.native.running import MOST_HELD, empty_stage
from mapfold.tasks.native.tiering import NOT_TEXT, State, Tiering
from mapfold.tasks.pairs import Chunk, take
from mapfold.tasks.tiers import SAMPLE_SIZE

_FEWEST_IN_A_BATCH = 8
_MOST_PAIRS_IN_A_BATCH = 100_000
_MISSES_KEPT = 64


class NativeMapper:
    """Every pair of the task must go through its `collector`."""

    def __init__(
        self,
        plan: StepPlan,
        context: Context,
        interpreter: Interpreter,
        writer: Writer,
        tiering: Tiering | None = None,
    ) -> None:
        self._plan = plan
        self._context = context
        self._interpreter = interpreter
        self._kernels = KernelCache(plan, encodings_of(writer), context.shared, context.lowered)
        self.tiering = tiering or Tiering()
        self.collector = Collector(plan, context, writer, self.tiering)
        self._space = self.collector.space
        self._syntax: Any = None
        self._source: str | None = None
        self._lowered: Lowered
        self._batching = False
        self._tallies: list[Any] = []
        #: The last records that bailed out, for a wider sample.
        self._misses: deque[bytes] = deque(maxlen=_MISSES_KEPT)

    @property
    def records_in(self) -> int:
        return int(self._space.records)

    @property
    def kernel(self) -> JobKernel | Reason:
        """The one in use, or why there is none. Only once a block has been mapped."""
        return self._lowered.kernel if self.tiering.has_kernel else self.tiering.cause or NOT_TEXT

    @property
    def has_news(self) -> bool:
        """Whether compiling again might give a better kernel."""
        return bool(self._misses or (self._kernels.profile and self._kernels.profile.has_news))

    def map(self, block: Block, source: str) -> None:
        if self._plan.source and source != self._source:
            self._name_source(source)
        if self.has_news and self.tiering.recompiles():
            if wider := self._kernels.widened(self._lowered, b"".join(self._misses)):
                self._use(wider)
            self._misses.clear()
            if self._kernels.profile:
                self._kernels.profile.renew()
        if self.tiering.restarts():
            self._kernels.clear()
            self._syntax = None
        done = 0
        if self.tiering.tries_kernel(block.size) and (lines := self._prepare(block)) >= 0:
            first_line = self._interpreter.line
            done = self._run(block, lines)
            self._interpreter.line = first_line + (
                lines if done == block.size else count_breaks(bytes(block.buffer.view[:done]))
            )
        if done < block.size:
            self._interpret(block, done, block.size)

    def collect_tallies(self) -> None:
        """Bring the attributes that the kernel adds to up to date, before CPython runs job code."""
        for tally in self._tallies:
            tally.collect()

    # Choosing the kernel

    def _prepare(self, block: Block) -> int:
        """Get ready for `block`, and return its number of lines. Negative if no kernel fits."""
        buffer, size, space = block.buffer, block.size, self._space
        data, has_kernel = buffer.view[:size], self.tiering.has_kernel
        if block.syntax is not self._syntax and not (has_kernel and block.syntax == self._syntax):
            self._misses.clear()  # Only their own syntax can read them.
            self._use(self._kernels.get(block.syntax, data, has_kernel or bytes(data).isascii()))
        self._syntax = block.syntax
        while self.tiering.has_kernel and self._check_guards():
            space.at, space.end = buffer.address, buffer.address + size
            if not self.collector.runner.kernel.reads_text:
                return len(self._syntax)
            if data[-1] not in b"\r\n":  # Only at the end of a file: nothing follows.
                buffer.map[buffer.start + size] = ord("\n")
                space.end += 1
            lines = self._count_lines()
            if lines >= 0 or not self._lowered.ascii:
                return lines
            self._use(self._kernels.get(block.syntax, data, ascii=False))
        return -1

    def _check_guards(self) -> bool:
        if not self.collector.runner.is_valid():
            self.tiering.give_up(SetsState("the mapper changed data that the kernel reads"))
        return self.tiering.state is not State.GIVEN_UP

    def _check_constants(self) -> None:
        """After foreign calls. Only a change that the job's source does not show gets this far."""
        runner = self.collector.runner
        if not runner.is_valid():
            places = ", ".join(map(str, runner.kernel.foreign[:3]))
            raise JobError(
                f"a call changed a variable that the compiled mapper reads ({places}). "
                "Assign it in the job's own code, or run with --no-compile"
            )

    def _use(self, lowered: Lowered) -> None:
        self.collect_tallies()
        self._tallies = getattr(lowered.kernel, "tallies", [])
        self.collect_tallies()  # Job code may have run since these were last checked.
        self._lowered = lowered
        if isinstance(kernel := lowered.kernel, Reason):
            self.tiering.refused(kernel)
            return
        self.tiering.compiled()
        # It must stop at each bail-out if guards are to be checked, or effects kept in order.
        self._batching = not (kernel.guards or kernel.foreign)
        # A batch in which a record fails is mapped again, and what does not compile may print.
        self._batching &= not (kernel.refusals and self._context.settings.skip_bad)
        self.collector.use(kernel)
        if kernel.reads_text:
            self._count_lines = self._space.entry(kernel, "count_lines")

    def _name_source(self, source: str) -> None:
        name, self._source = source.encode(errors="ignore"), source
        self._space.fill("source", name)
        self._space.source_size = len(name)
        if name.decode() != source:
            self.tiering.give_up(Reason("a file's name is not valid text"))

    # Running it

    def _run(self, block: Block, lines: int) -> int:
        """Returns how many bytes of the block are done."""
        space, runner, start = self._space, self.collector.runner, block.buffer.address
        self._line_mark = 0, self._interpreter.line
        while space.at < space.end and self.tiering.goes_on(lines):
            self.collector.run(MOST_HELD if self._batching else 1)
            if runner.kernel.foreign:
                self._check_constants()
            if held := space.held:
                if runner.kernel.uses_sample or block.syntax.name == "pairs":
                    self._keep_misses(block)
                batched = held >= _FEWEST_IN_A_BATCH and self._replay_together(block)
                self.tiering.bailed_out(held, batched)
                if not batched:
                    self._replay_each(block)
            else:
                self.collector.drain()
            empty_stage(space)
        runner.collect_counters()
        self._context.meter.ticks += 1
        done = min(int(space.at) - start, block.size)
        self.tiering.ended(
            block.size, lines, done == block.size, [*runner.kernel.refusals, None][0]
        )
        return done

    def _keep_misses(self, block: Block) -> None:
        for start, end, _ in self._holds(block, min(self._space.held, _FEWEST_IN_A_BATCH)):
            if end - start <= 8 * SAMPLE_SIZE:
                self._misses.append(bytes(block.buffer.view[start:end]))

    def _holds(self, block: Block, count: int) -> Iterator[tuple[int, int, int]]:
        """Where each held record starts and ends in the block, and its place in the stage."""
        base, holds = block.buffer.address, self._space.words("holds", HOLD // 8 * count).tolist()
        for start, following, place in zip(holds[::3], holds[1::3], holds[2::3]):
            yield start - base, min(following - base, block.size), place

    def _replay_each(self, block: Block, mapped: Iterator[Chunk] | None = None) -> None:
        """`mapped` has the pairs of each held record, if CPython has made them already."""
        space = self._space
        top = space.stage_top
        for start, end, place in self._holds(block, space.held):
            space.stage_top = place
            self.collector.drain()
            space.stage_top = top
            offset, line = self._line_mark
            line += count_breaks(bytes(block.buffer.view[offset:start]))
            self._line_mark, self._interpreter.line = (start, line), line
            if mapped is None:
                self._interpret(block, start, end)
            elif (chunk := next(mapped))[0]:
                self.collector.write(*chunk)
        self.collector.drain()
        self._check_guards()

    def _replay_together(self, block: Block) -> bool:
        """Interpret every held record in one go. False, with nothing done, if one is unusual."""
        space, interpreter, counters = self._space, self._interpreter, self._context.meter.counters
        if not self.collector.ingester:
            return False
        space.at_least("work", block.size + MOST_HELD)
        size = space.entry(self.collector.ingester, "gather_held")()
        batch, *others = block.syntax.parse(space.view("work", space.work, space.work + size))
        if others or not isinstance(batch, Records) or len(batch.records) != space.held:
            return False
        before = counters.copy()
        self._context.meter.cursor = cursor = iter(batch.records)
        marked = chain.from_iterable(zip(repeat([(MARK, None)]), interpreter.calls(cursor)))
        try:
            pairs = islice(chain.from_iterable(marked), _MOST_PAIRS_IN_A_BATCH)
            with self._watching():
                keys, values = take(chain(pairs, [(MARK, None)]), interpreter.check_key)
        except JOB_EXCEPTIONS:
            keys = values = []
        # One more hold brings in the entries after the last.
        space.words("holds", HOLD // 8 * (space.held + 1))[-1] = space.stage_top
        whole = len(keys) <= _MOST_PAIRS_IN_A_BATCH and keys.count(MARK) == space.held + 1
        if whole:
            if not self.collector.ingest(keys, values, space.held + 1):
                self._batching = False
                marks = pairwise(at for at, key in enumerate(keys) if key is MARK)
                self._replay_each(block, ((keys[a + 1 : b], values[a + 1 : b]) for a, b in marks))
            interpreter.records_in += space.held
            return True
        counters.clear()
        counters.update(before)
        # Those records will now run twice. Do not let that become a habit.
        self._batching = False
        return False

    def _interpret(self, block: Block, start: int, end: int) -> None:
        self.collect_tallies()
        started = time.monotonic()
        with self._watching() as profile:
            for batch in block.syntax.parse(block.buffer.view[start:end]):
                for chunk in self._interpreter.map(batch):
                    self._context.meter.ticks += 1
                    if profile:
                        profile.note_pairs(*chunk)
                    self.collector.write(*chunk)
        self.tiering.interpreted(time.monotonic() - started)

    def _watching(self) -> AbstractContextManager[Any]:
        kernels, mapper = self._kernels, self._plan.mapper
        if kernels.profile is None and mapper and self.tiering.profiles:
            kernel = self._lowered.kernel
            if isinstance(kernel, Reason) or kernel.refusals:
                from mapfold.compiler.foreign.profile import Profile

                kernels.profile = Profile(mapper.call, bool(self._context.settings.skip_bad))
        return kernels.profile.watching() if kernels.profile else nullcontext()
