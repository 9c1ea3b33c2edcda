"""Mapping blocks with a kernel, and with CPython for each record that bails out."""

from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any

from mapfold.compiler.runtime.shuffle.driver import HOLD
from mapfold.compiler.values import SETS_ATTRIBUTE
from mapfold.model.steps import Reason
from mapfold.planner.plan import StepPlan
from mapfold.sinks.base import Writer
from mapfold.sources.base import Block, Records
from mapfold.sources.lines import count_breaks
from mapfold.tasks.context import Context
from mapfold.tasks.failures import JOB_EXCEPTIONS
from mapfold.tasks.interpreter import Interpreter
from mapfold.tasks.native.choice import SAMPLE_SIZE, Choice, choose, choose_again, forget_choices
from mapfold.tasks.native.collector import MARK, Collector
from mapfold.tasks.native.learning import Misses
from mapfold.tasks.native.running import MOST_HELD, empty_stage
from mapfold.tasks.native.stream import encodings_of
from mapfold.tasks.pairs import take
from mapfold.tasks.tiers import NOT_TEXT

_FEWEST_IN_A_BATCH = 8
_MOST_PAIRS_IN_A_BATCH = 100_000
#: What a bail-out costs, in interpreted records: among many others, and alone.
_BATCHED_COST, _SINGLE_COST = 1.5, 30
_LONGEST_REST = 256
_USUAL_RECORD = 100
_CHANGED = Reason("the mapper changed data that the kernel reads")


class NativeMapper:
    """Every pair of the task must go through its `collector`."""

    def __init__(
        self, plan: StepPlan, context: Context, interpreter: Interpreter, writer: Writer
    ) -> None:
        self._plan = plan
        self._context = context
        self._interpreter = interpreter
        self._encodings = encodings_of(writer)
        self.collector = Collector(plan, context, writer)
        self._space = self.collector.space
        self._syntax: Any = None
        self._source: str | None = None
        self._choice: Choice | None = None
        #: Blocks to interpret before the kernel gets another try, and the length of the next rest.
        self._resting, self._rest = 0, 1
        self._batching = False
        self._bytes = {"compiled": 0, "interpreted": 0}
        self._reason: Reason | None = None
        self._given_up = self._tried_again = False
        self._misses = Misses()

    @property
    def records_in(self) -> int:
        return int(self._space.records)

    @property
    def reason(self) -> Reason | None:
        """Why most of the input was interpreted, if it was."""
        mostly_compiled = self._bytes["compiled"] > self._bytes["interpreted"]
        return None if mostly_compiled else self._reason or NOT_TEXT

    @property
    def is_trying(self) -> bool:
        return self._reason is None or self.reason is None

    def map(self, block: Block, source: str) -> None:
        if self._plan.source and source != self._source:
            self._name_source(source)
        done = 0
        self._learn()
        self._try_again()
        if self.collector.overwhelmed and self._choice:
            self._give_up(Reason("bail-outs keep yielding types that the kernel does not"))
        if self._resting:
            self._resting -= 1
            self._misses.cost += block.size / _USUAL_RECORD
        elif not self._given_up and (lines := self._survey(block)) >= 0:
            first_line = self._interpreter.line
            done = self._run(block, lines)
            self._interpreter.line = first_line + (
                lines if done == block.size else count_breaks(bytes(block.buffer.view[:done]))
            )
        self._bytes["compiled"] += done
        self._bytes["interpreted"] += block.size - done
        if done < block.size:
            self._interpret(block, done, block.size)

    # Choosing the kernel

    def _survey(self, block: Block) -> int:
        """Get ready for `block`, and return its number of lines. Negative if no kernel fits."""
        buffer, size, space = block.buffer, block.size, self._space
        if block.syntax is not self._syntax:
            self._adopt(block, bool(self._choice) or bytes(buffer.view[:size]).isascii())
        while self._choice and self._still_holds():
            space.at, space.end = buffer.address, buffer.address + size
            if not self._choice.kernel.reads_text:
                return len(self._syntax)
            if buffer.view[size - 1] not in b"\r\n":  # Only at the end of a file: nothing follows.
                buffer.map[buffer.start + size] = ord("\n")
                space.end += 1
            lines = self._survey_lines()
            if lines >= 0 or not self._choice.ascii:
                return lines
            self._adopt(block, ascii=False)
        return -1

    def _still_holds(self) -> bool:
        if self._choice and self._choice.guarded and not self._choice.kernel.guards.unchanged():
            self._give_up(_CHANGED)
        return not self._given_up

    def _adopt(self, block: Block, ascii: bool) -> None:
        same = self._choice and block.syntax == self._syntax and ascii
        self._syntax = block.syntax
        if same:
            return
        sample = bytes(block.buffer.view[: min(block.size, SAMPLE_SIZE)])
        choice = choose(self._plan, block.syntax, sample, ascii, self._encodings)
        if isinstance(choice, Reason):
            self._choice, self._reason = None, choice
        else:
            self._use(choice)

    def _learn(self) -> None:
        if self._choice and (more := self._misses.lesson(urgent=self.collector.overwhelmed)):
            choice = choose_again(self._plan, self._syntax, self._choice, more, self._encodings)
            if choice:
                self._use(choice)
                self._resting, self._rest = 0, 1

    def _try_again(self) -> None:
        """A mapper that keeps a header from its first record may be constant ever after."""
        reason = self._reason
        if self._tried_again or not reason:
            return
        if reason is _CHANGED or reason.text.startswith(SETS_ATTRIBUTE):
            forget_choices()
            self._syntax = self._choice = self._reason = None
            self._tried_again, self._given_up, self._resting = True, False, 0

    def _use(self, choice: Choice) -> None:
        self._choice, self._batching = choice, not choice.guarded
        self.collector.use(choice.kernel)
        if choice.kernel.reads_text:
            self._survey_lines = self._space.entry(choice.kernel, "survey")

    def _name_source(self, source: str) -> None:
        name, self._source = source.encode(errors="ignore"), source
        self._space.fill("source", name)
        self._space.source_size = len(name)
        if name.decode() != source:
            self._give_up(Reason("a file's name is not valid text"))

    def _give_up(self, reason: Reason) -> None:
        self._given_up, self._reason = True, reason

    # Running it

    def _run(self, block: Block, lines: int) -> int:
        """Returns how many bytes of the block are done."""
        space, runner, start = self._space, self.collector.runner, block.buffer.address
        self._line_mark = 0, self._interpreter.line
        cost = 0.0
        while space.at < space.end and cost <= lines / 2 + _SINGLE_COST and not self._given_up:
            self.collector.run(MOST_HELD if self._batching else 1)
            held = space.held
            if held and runner.kernel.learns:
                spans = self._holds(block, min(held, _FEWEST_IN_A_BATCH))
                self._misses.add(block.buffer.view[first:last] for first, last, _ in spans)
            if (
                held >= _FEWEST_IN_A_BATCH
                and self.collector.can_ingest
                and self._replay_together(block)
            ):
                cost += held * _BATCHED_COST
            elif held:
                cost += held * _SINGLE_COST
                self._replay_each(block)
            else:
                self.collector.drain()
            empty_stage(space)
        runner.collect_counters()
        self._misses.cost += cost
        self._context.meter.ticks += 1
        done = min(int(space.at) - start, block.size)
        if cost > lines + _SINGLE_COST or done < block.size:
            self._resting, self._rest = self._rest, min(self._rest * 4, _LONGEST_REST)
            if not self._given_up:
                self._reason = [*runner.kernel.refusals, Reason("most records bail out")][0]
            self._bytes["compiled"] -= done
            self._bytes["interpreted"] += done
        else:
            self._rest = 1
        return done

    def _holds(self, block: Block, count: int) -> Iterator[tuple[int, int, int]]:
        """Where each held record starts and ends in the block, and its place in the stage."""
        space, base = self._space, block.buffer.address
        holds = space.view("holds", space.holds, space.holds + HOLD * count).cast("q").tolist()
        for start, following, place in zip(holds[::3], holds[1::3], holds[2::3]):
            yield start - base, min(following - base, block.size), place

    def _replay_each(self, block: Block) -> None:
        space = self._space
        top = space.stage_top
        for start, end, place in self._holds(block, space.held):
            space.stage_top = place
            self.collector.drain()
            space.stage_top = top
            offset, line = self._line_mark
            line += count_breaks(bytes(block.buffer.view[offset:start]))
            self._line_mark, self._interpreter.line = (start, line), line
            self._interpret(block, start, end)
        self.collector.drain()
        self._still_holds()

    def _replay_together(self, block: Block) -> bool:
        """Interpret every held record in one go. False, with nothing done, if one is unusual."""
        space, interpreter, counters = self._space, self._interpreter, self._context.meter.counters
        space.at_least("work", block.size + MOST_HELD)
        size = space.entry(self.collector.runner.kernel.ingester, "gather_held")()
        batch, *others = block.syntax.parse(space.view("work", space.work, space.work + size))
        if others or not isinstance(batch, Records) or len(batch.records) != space.held:
            return False
        before = counters.copy()
        self._context.meter.cursor = cursor = iter(batch.records)
        marked = chain.from_iterable(zip(repeat([(MARK, None)]), interpreter.calls(cursor)))
        try:
            pairs = islice(chain.from_iterable(marked), _MOST_PAIRS_IN_A_BATCH)
            keys, values = take(chain(pairs, [(MARK, None)]), interpreter.check_key)
        except JOB_EXCEPTIONS:
            keys = values = []
        # One more hold brings in the entries after the last.
        last = space.holds + HOLD * space.held
        space.view("holds", last, last + HOLD).cast("q")[2] = space.stage_top
        whole = len(keys) <= _MOST_PAIRS_IN_A_BATCH and keys.count(MARK) == space.held + 1
        if whole and self.collector.ingest(keys, values, space.held + 1):
            interpreter.records_in += space.held
            return True
        counters.clear()
        counters.update(before)
        # Those records will now run twice. Do not let that become a habit.
        self._batching = False
        return False

    def _interpret(self, block: Block, start: int, end: int) -> None:
        for batch in block.syntax.parse(block.buffer.view[start:end]):
            for chunk in self._interpreter.map(batch):
                self._context.meter.ticks += 1
                self.collector.write(*chunk)
